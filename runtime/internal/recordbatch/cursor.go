package recordbatch

import (
	"encoding/binary"
	"fmt"
	"time"
	"unsafe"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/runtime/internal/scratch"
)

// keptHeaders is the most header slots that a cursor keeps between fetches.
const keptHeaders = 256

// Cursor yields the records that a consumer should see in one partition of a fetch response. The
// zero value is ready, and a cursor can be reused. It runs no goroutine, so the caller may pause
// between records for any length of time.
type Cursor struct {
	// Claim, if set, is asked before a large record is read.
	Claim *scratch.Claim

	data     []byte // the batches after the current one
	position int64
	aborted  abortedSet
	err      error
	epoch    int32
	hasEpoch bool

	batch    batch
	open     bool      // the batch's records are being read
	left     int32     // how many of them are unread
	floor    int64     // the lowest offset that the next record or batch may have
	unread   []byte    // their bytes; if compressed, the part decompressed so far
	inflater *inflater // decompresses the rest

	headers []connectors.Header
	names   wire.Names
	// Neighbours often share a timestamp, so the last conversion is kept.
	millis int64
	time   time.Time
}

// Reset points the cursor at data, which was fetched from the given offset and
// must not change while it is read. It copies aborted.
func (c *Cursor) Reset(data []byte, from int64, aborted []Aborted, readCommitted bool) {
	c.Close()
	c.data, c.position, c.floor, c.err, c.hasEpoch = data, from, 0, nil, false
	c.millis, c.time = wire.NoTimestamp, time.Time{}
	if !readCommitted {
		aborted = nil
	}
	c.aborted.reset(aborted)
}

// Next sets the Offset, Timestamp, Key, Value and Headers of r to those of the next record. The
// slices are valid until the next call, but header keys stay valid. Once Next returns false, the
// cursor has released its memory and r must not be used.
func (c *Cursor) Next(r *connectors.Record) bool {
	for {
		if c.left == 0 {
			if more, err := c.nextBatch(r); !more {
				return c.stop(err)
			}
		}
		if err := c.readRecord(r); err != nil {
			return c.stop(err)
		}
		if r.Offset >= c.position {
			c.position = r.Offset + 1
			return true
		}
	}
}

// Err returns what made Next stop early, if anything did.
func (c *Cursor) Err() error { return c.err }

// Position returns the next offset to fetch: the one after the last record returned. Once Next has
// returned false, it is also past the offsets that hold nothing for a consumer, which are
// transaction markers, aborted and empty batches, and records compacted from the end of a batch. It
// is never past an unread or damaged record.
func (c *Cursor) Position() int64 { return c.position }

// LeaderEpoch returns the leader epoch of the last batch read, or -1.
func (c *Cursor) LeaderEpoch() int32 {
	if !c.hasEpoch {
		return -1
	}
	return c.epoch
}

// Footprint returns how many bytes the cursor now holds for decompression, and
// for the headers of a record that has very many.
func (c *Cursor) Footprint() int {
	size := 0
	if c.inflater != nil {
		size = c.inflater.footprint()
	}
	if cap(c.headers) > keptHeaders {
		size += cap(c.headers) * int(unsafe.Sizeof(connectors.Header{}))
	}
	return size
}

// Trim ends the life of the last record, and lets go of the memory that a large one took.
func (c *Cursor) Trim() {
	if c.inflater != nil {
		c.unread = c.inflater.trim(c.unread)
	}
}

// Close gives back pooled memory and lets go of the data. Position,
// LeaderEpoch and Err keep their values until the next Reset.
func (c *Cursor) Close() {
	c.leaveBatch()
	c.data, c.batch.body = nil, nil
	if cap(c.headers) > keptHeaders {
		c.headers = nil
	}
	clear(c.headers[:cap(c.headers)])
}

func (c *Cursor) stop(err error) bool {
	if err != nil {
		c.err = fmt.Errorf("the record batch at offset %d %w", c.batch.baseOffset, err)
	}
	c.Close()
	return false
}

// nextBatch opens the next batch that has records for a consumer.
func (c *Cursor) nextBatch(scratch *connectors.Record) (bool, error) {
	b := &c.batch
	if c.open {
		if err := c.fill(1); err != nil {
			return false, err
		}
		if len(c.unread) > 0 {
			return false, damaged("it holds more than the %d records that it claims", b.count)
		}
		c.passBatch()
	}
	for {
		size, err := b.parse(c.data)
		if size == 0 {
			return false, err
		}
		if b.baseOffset < c.floor {
			return false, damaged("it follows a batch that ends at offset %d", c.floor-1)
		}
		c.data, c.floor = c.data[size:], b.baseOffset
		c.epoch, c.hasEpoch = b.leaderEpoch, true

		switch aborted := c.aborted.covers(b); {
		case b.count == 0:
		case b.is(flagControl):
			if aborted {
				if err := c.readMarker(scratch); err != nil {
					return false, err
				}
			}
		case aborted && b.is(flagTransactional):
		case b.lastOffset >= c.position:
			err := c.enterBatch()
			return err == nil, err
		}
		c.passBatch()
	}
}

// readMarker reads a control batch, and ends the producer's aborted transaction if it is an abort
// marker. A marker's key is a version and then a type, which is 0 for an abort.
func (c *Cursor) readMarker(marker *connectors.Record) error {
	if err := c.enterBatch(); err != nil {
		return err
	}
	if err := c.readRecord(marker); err != nil {
		return err
	}
	if len(marker.Key) < 4 {
		return damaged("its transaction marker has a key of %d bytes", len(marker.Key))
	}
	if be.Uint16(marker.Key[2:]) == 0 {
		c.aborted.end(c.batch.producerID)
	}
	return nil
}

func (c *Cursor) enterBatch() error {
	c.open, c.left = true, c.batch.count
	codec := c.batch.attributes & codecMask
	if codec == codecNone {
		c.unread = c.batch.body
		return nil
	}
	c.inflater = inflaters.Get().(*inflater)
	return c.inflater.open(codec, c.batch.body)
}

func (c *Cursor) passBatch() {
	c.floor = c.batch.lastOffset + 1
	c.position = max(c.position, c.floor)
	c.leaveBatch()
}

func (c *Cursor) leaveBatch() {
	c.open, c.left, c.unread = false, 0, nil
	if c.inflater != nil {
		c.inflater.release()
		c.inflater = nil
	}
}

// fill makes unread at least n bytes long, if the batch has that many left.
func (c *Cursor) fill(n int) (err error) {
	if c.inflater != nil && len(c.unread) < n {
		c.unread, err = c.inflater.fill(c.unread, n)
	}
	return err
}

// gather is the slow path, for a record that is large or not yet all in unread. It
// decompresses more, and returns the size of the record and where it starts.
func (c *Cursor) gather() (size int64, at int, err error) {
	if size, at = varint(c.unread, 0); at < 0 {
		if err := c.fill(binary.MaxVarintLen64); err != nil {
			return 0, 0, err
		}
		size, at = varint(c.unread, 0)
	}
	if at < 0 || size < 0 {
		return 0, 0, damaged("%d of its %d records are missing", c.left, c.batch.count)
	}
	if c.inflater != nil && size > maxRecordSize {
		return 0, 0, unsupported("it has a record of %d bytes, and the limit is 1 GiB; move the group's offset past it", size)
	}
	if err := c.Claim.Need(int(size)); err != nil {
		return 0, 0, err
	}
	if c.inflater != nil {
		if err := c.fill(at + int(size)); err != nil {
			return 0, 0, err
		}
	}
	if size > int64(len(c.unread)-at) {
		return 0, 0, damaged("it ends inside a record of %d bytes", size)
	}
	return size, at, nil
}
