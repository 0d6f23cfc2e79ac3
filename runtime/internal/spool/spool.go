// Package spool keeps on local disk the bytes that a worker's connectors have no memory for.
//
// It is scratch space. Kafka has every record too, so nothing is synced, and a file loses its
// name as soon as it is made: however the worker ends, the system takes the space back.
package spool

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/bits-and-blooms/bitset"
	"github.com/dustin/go-humanize"
)

const (
	blockSize = 4 << 10
	// segmentBlocks makes a file of 256 MiB, which is the unit in which space is given back.
	segmentBlocks = 1 << 16
	// longRun is the fewest neighbouring blocks that a large extent takes while it has the choice.
	// Without it, extents would be cut finer each time that their space is used again.
	longRun = 16
)

// ErrUnreadable matches the errors of [Extent.Read].
var ErrUnreadable = errors.New("cannot read from spool.dir")

var errClosed = errors.New("the spool is closed")

// Disk is one worker's spool. It is safe for concurrent use.
type Disk struct {
	dir   string
	limit int64

	// mu is never held during I/O. It also guards the blocks of each segment and handle.
	mu sync.Mutex
	// segments are made as they are needed. All told, they have no more blocks than fit in limit.
	segments []*segment
	// free counts the blocks that no extent has, in segments that are made or not.
	free int64
}

// New returns a spool whose files never have more than limit bytes. It does no I/O.
func New(dir string, limit int64) *Disk {
	return &Disk{dir: dir, limit: limit, free: limit / blockSize}
}

// Usage returns the bytes that all handles have taken, in whole blocks, and the limit.
func (d *Disk) Usage() (used, limit int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return (d.limit/blockSize - d.free) * blockSize, d.limit
}

// Handle is one user's part of a spool.
type Handle struct {
	disk *Disk
	// owned has the blocks of its extents, and is nil once it is closed.
	owned map[*segment]*bitset.BitSet
}

// Open returns a handle that has nothing yet.
func (d *Disk) Open() *Handle { return &Handle{disk: d, owned: map[*segment]*bitset.BitSet{}} }

// Put stores a copy of data. After an error, it may be tried again.
func (h *Handle) Put(data []byte) (*Extent, error) {
	extent, err := h.take(max((len(data)+blockSize-1)/blockSize, 1))
	if err != nil {
		return nil, err
	}
	if err := extent.write(data); err != nil {
		extent.Free()
		return nil, explain(h.disk.dir, err)
	}
	return extent, nil
}

// take hands out the lowest blocks first, so that the last files empty and the first are used again.
func (h *Handle) take(blocks int) (*Extent, error) {
	d := h.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	if h.owned == nil {
		return nil, errClosed
	}
	if int64(blocks) > d.free {
		return nil, fmt.Errorf("spool.limit (%s) is reached; raise it, or make batches smaller", humanize.IBytes(uint64(d.limit)))
	}
	var first *Extent
	for link := &first; blocks > 0; link = &(*link).next {
		s, start, count := d.takeRun(blocks)
		if h.owned[s] == nil {
			h.owned[s] = new(bitset.BitSet)
		}
		h.owned[s].SetRange(start, start+count)
		*link = &Extent{handle: h, segment: s, first: uint16(start), last: uint16(start + count - 1)}
		blocks -= int(count)
	}
	return first, nil
}

// takeRun takes up to that many neighbouring blocks. The disk must have a free one.
func (d *Disk) takeRun(blocks int) (s *segment, start, count uint) {
	for long := blocks >= longRun; ; long = false {
		for i := 0; int64(i)*segmentBlocks < d.limit/blockSize; i++ {
			if i == len(d.segments) {
				d.segments = append(d.segments, newSegment(uint(min(d.limit/blockSize-int64(i)*segmentBlocks, segmentBlocks))))
			}
			if start, count = d.segments[i].take(uint(blocks), long); count > 0 {
				d.free -= int64(count)
				return d.segments[i], start, count
			}
		}
	}
}

// Close frees the extents that the handle still has, and closes the files that this leaves empty.
// No Put may be under way.
func (h *Handle) Close() {
	d := h.disk
	d.mu.Lock()
	owned := h.owned
	h.owned = nil
	for s, blocks := range owned {
		s.taken.InPlaceDifference(blocks)
		d.freed(s, blocks.Count())
	}
	d.mu.Unlock()
	for s := range owned {
		d.closeIfEmpty(s)
	}
}

func (d *Disk) freed(s *segment, blocks uint) {
	d.free += int64(blocks)
	s.free += blocks
	s.longFrom = 0
}

// closeIfEmpty gives a segment's space back to the system. Its next use makes a new file, which
// also gets past a disk that was mended or replaced.
func (d *Disk) closeIfEmpty(s *segment) {
	s.changing.Lock()
	defer s.changing.Unlock()
	var file *os.File
	d.mu.Lock()
	if s.empty() {
		file = s.file.Swap(nil)
	}
	d.mu.Unlock()
	if file != nil {
		_ = file.Close() // nothing in it is wanted
	}
}
