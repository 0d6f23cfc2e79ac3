package spool

import (
	"fmt"
	"os"
)

// Extent is the blocks that one Put filled, as a list of runs. There may be a million, so it is small.
type Extent struct {
	handle      *Handle
	segment     *segment
	next        *Extent
	first, last uint16
	// freed is guarded by Disk.mu, and used only in the first run.
	freed bool
}

func (e *Extent) blocks() uint  { return uint(e.last-e.first) + 1 }
func (e *Extent) offset() int64 { return int64(e.first) * blockSize }

// cut parts data into what belongs in this run and what belongs in later ones.
func (e *Extent) cut(data []byte) (here, rest []byte) {
	size := min(len(data), int(e.blocks())*blockSize)
	return data[:size], data[size:]
}

func (e *Extent) write(data []byte) error {
	for run := e; run != nil; run = run.next {
		file, err := run.segment.open(e.handle.disk.dir)
		if err != nil {
			return err
		}
		var here []byte
		here, data = run.cut(data)
		if _, err := file.WriteAt(here, run.offset()); err != nil {
			return err
		}
	}
	return nil
}

// Read fills into, which has the length that was put. It does not check the bytes. Once the extent
// is freed, it fails or gives other bytes.
func (e *Extent) Read(into []byte) error {
	for run := e; run != nil; run = run.next {
		var here []byte
		here, into = run.cut(into)
		err := os.ErrClosed
		if file := run.segment.file.Load(); file != nil {
			_, err = file.ReadAt(here, run.offset())
		}
		if err != nil {
			return fmt.Errorf("%w (%s): %w", ErrUnreadable, e.handle.disk.dir, cause(err))
		}
	}
	return nil
}

// Free lets the blocks be used again. It does no I/O, and nothing if they are already free.
func (e *Extent) Free() {
	h, d := e.handle, e.handle.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	if e.freed || h.owned == nil {
		return
	}
	e.freed = true
	for run := e; run != nil; run = run.next {
		s, start, end := run.segment, uint(run.first), uint(run.last)+1
		h.owned[s].FlipRange(start, end)
		s.taken.FlipRange(start, end)
		if d.freed(s, run.blocks()); s.empty() {
			go d.closeIfEmpty(s)
		}
	}
}
