package recordbatch

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/pierrec/lz4/v4"
)

const (
	lz4Magic = 0x184d2204

	lz4VersionMask   = 0xc0
	lz4Version       = 0x40
	lz4Independent   = 0x20
	lz4BlockChecksum = 0x10
	lz4ContentSize   = 0x08
	lz4Dictionary    = 0x01

	lz4Stored  = 1 << 31 // in a block's size: the block is not compressed
	lz4History = 64 << 10
)

var le = binary.LittleEndian

// lz4Codec walks a frame's blocks itself. The library's reader would copy each
// block twice, and hold two buffers of the declared block size, often 4 MiB,
// however small the batch. The frame's checksums are skipped: the batch's CRC
// covers the same bytes.
type lz4Codec struct {
	input    []byte
	flags    byte
	maxBlock int
	history  []byte // for blocks that refer to earlier ones
}

func (z *lz4Codec) open(compressed []byte) error {
	size := 7 // magic, flags, block size, header checksum
	if len(compressed) < size || le.Uint32(compressed) != lz4Magic {
		return errors.New("no frame header")
	}
	z.flags = compressed[4]
	sizeCode := compressed[5] >> 4 & 7
	if z.flags&lz4ContentSize != 0 {
		size += 8
	}
	if z.flags&(lz4VersionMask|lz4Dictionary) != lz4Version || sizeCode < 4 || len(compressed) < size {
		return errors.New("invalid frame header")
	}
	z.input, z.maxBlock, z.history = compressed[size:], 1<<(8+2*sizeCode), z.history[:0]
	return nil
}

func (z *lz4Codec) next(out *buffer) error {
	if len(z.input) < 4 {
		return io.ErrUnexpectedEOF
	}
	header := le.Uint32(z.input)
	if header == 0 {
		return io.EOF
	}
	size := int(header &^ lz4Stored)
	if size > z.maxBlock {
		return errors.New("a block is larger than its frame allows")
	}
	end := 4 + size
	if z.flags&lz4BlockChecksum != 0 {
		end += 4
	}
	if end > len(z.input) {
		return io.ErrUnexpectedEOF
	}
	block := z.input[4 : 4+size]
	z.input = z.input[end:]

	start := len(out.bytes)
	if header&lz4Stored != 0 {
		out.wrote(copy(out.room(size), block))
	} else if err := z.decompress(block, out); err != nil {
		return err
	}
	if z.flags&lz4Independent == 0 {
		z.remember(out.bytes[start:])
	}
	return nil
}

// decompress guesses at the room needed, since a block does not say.
func (z *lz4Codec) decompress(block []byte, out *buffer) error {
	for guess := max(4*len(block), stepSize); ; {
		room := out.room(min(guess, z.maxBlock))
		room = room[:min(len(room), z.maxBlock)]
		n, err := lz4.UncompressBlockWithDict(block, room, z.history)
		if err == nil || len(room) == z.maxBlock {
			out.wrote(n)
			return err
		}
		guess = 4 * len(room)
	}
}

func (z *lz4Codec) remember(block []byte) {
	block = tail(block, lz4History)
	kept := copy(z.history, tail(z.history, lz4History-len(block)))
	z.history = append(z.history[:kept], block...)
}

func (z *lz4Codec) footprint() int { return cap(z.history) }
func (z *lz4Codec) close()         { z.input = nil }

// tail returns the last n bytes of b, or all of it.
func tail(b []byte, n int) []byte { return b[max(0, len(b)-n):] }
