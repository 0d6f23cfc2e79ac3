package spool

import (
	"os"
	"sync"
	"sync/atomic"

	"github.com/bits-and-blooms/bitset"
)

// segment is a range of blocks, which has a file while any of them is taken.
type segment struct {
	// Disk.mu guards these three.
	taken *bitset.BitSet
	free  uint
	// No free run of longRun blocks starts before longFrom.
	longFrom uint

	// changing is held while the file is made or closed, so that the old and the new never both take space.
	changing sync.Mutex
	file     atomic.Pointer[os.File]
}

func newSegment(blocks uint) *segment { return &segment{taken: bitset.New(blocks), free: blocks} }

func (s *segment) empty() bool { return s.free == s.taken.Len() }

// take takes up to that many blocks of the first free run, or of the first long one.
// The count is 0 if there is none.
func (s *segment) take(blocks uint, long bool) (start, count uint) {
	if s.free == 0 {
		return 0, 0
	}
	if long {
		for start, count = s.freeRun(s.longFrom); count > 0 && count < longRun; {
			start, count = s.freeRun(start + count)
		}
		s.longFrom = start
	} else {
		start, count = s.freeRun(0)
	}
	count = min(count, blocks)
	s.taken.SetRange(start, start+count)
	s.free -= count
	return start, count
}

// freeRun finds the next free blocks. With none, it returns the segment's end and 0.
func (s *segment) freeRun(from uint) (start, count uint) {
	start, found := s.taken.NextClear(from)
	if !found {
		return s.taken.Len(), 0
	}
	end, found := s.taken.NextSet(start)
	if !found {
		end = s.taken.Len()
	}
	return start, end - start
}

// open returns the file, and makes it if need be. The caller must have a block of the segment.
func (s *segment) open(dir string) (*os.File, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if file := s.file.Load(); file != nil {
		return file, nil
	}
	file, err := create(dir)
	s.file.Store(file)
	return file, err
}
