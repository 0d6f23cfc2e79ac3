package buffers

import (
	"slices"
	"sync"
	"time"
)

const (
	maxShelvedBytes = 24 << 20
	shelfLife       = 5 * time.Second
)

// Shelf is a free list of large items, with a limit on their total size and age. A sync.Pool has no
// such limit, and would keep an item of each size in every processor's private slot. The zero Shelf
// is ready.
type Shelf[T any] struct {
	mu       sync.Mutex
	items    []shelved[T] // oldest first
	bytes    int
	sweeping bool
}

type shelved[T any] struct {
	item  *T
	size  int
	since time.Time
}

// Take returns the smallest item whose size is from least to most, or nil.
func (s *Shelf[T]) Take(least, most int) *T {
	s.mu.Lock()
	defer s.mu.Unlock()
	best := -1
	for i, candidate := range s.items {
		if candidate.size >= least && candidate.size <= most {
			best, most = i, candidate.size
		}
	}
	if best < 0 {
		return nil
	}
	return s.remove(best)
}

// Put keeps an item that holds size bytes, for a few seconds.
func (s *Shelf[T]) Put(item *T, size int) {
	if size > MaxPooled {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.items, s.bytes = append(s.items, shelved[T]{item, size, time.Now()}), s.bytes+size
	for s.bytes > maxShelvedBytes {
		s.remove(0)
	}
	if !s.sweeping {
		s.sweeping = true
		time.AfterFunc(shelfLife, s.sweep)
	}
}

func (s *Shelf[T]) remove(i int) *T {
	removed := s.items[i]
	s.items, s.bytes = slices.Delete(s.items, i, i+1), s.bytes-removed.size
	return removed.item
}

func (s *Shelf[T]) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.items) > 0 && time.Since(s.items[0].since) >= shelfLife {
		s.remove(0)
	}
	if s.sweeping = len(s.items) > 0; s.sweeping {
		time.AfterFunc(shelfLife, s.sweep)
	}
}
