package recordbatch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/snappy"
)

// Java frames its snappy blocks: this magic, two version numbers, and then each
// block after its size. Most other producers send one bare block.
var xerialMagic = []byte("\x82SNAPPY\x00")

const xerialHeaderSize = 16

var errSnappyBlock = errors.New("invalid block")

type snappyCodec struct {
	input  []byte
	framed bool
	large  snappyStream
}

func (s *snappyCodec) open(compressed []byte) error {
	s.input, s.framed = compressed, bytes.HasPrefix(compressed, xerialMagic)
	return nil
}

func (s *snappyCodec) next(out *buffer) error {
	if s.large.more() {
		s.large.next(out)
		return nil
	}
	block, err := s.nextBlock()
	if err != nil {
		return err
	}
	size, at := binary.Uvarint(block)
	if at <= 0 {
		return errSnappyBlock
	}
	if size > wholeSize {
		return s.large.open(block[at:], size)
	}
	decoded, err := snappy.Decode(out.room(int(size)), block)
	out.wrote(len(decoded))
	return err
}

func (s *snappyCodec) nextBlock() (block []byte, err error) {
	// The header comes again wherever streams were joined.
	for s.framed && len(s.input) >= xerialHeaderSize && bytes.HasPrefix(s.input, xerialMagic) {
		s.input = s.input[xerialHeaderSize:]
	}
	switch {
	case len(s.input) == 0:
		return nil, io.EOF
	case !s.framed:
		block, s.input = s.input, nil
	case len(s.input) < 4 || int64(be.Uint32(s.input)) > int64(len(s.input)-4):
		return nil, io.ErrUnexpectedEOF
	default:
		end := 4 + int(be.Uint32(s.input))
		block, s.input = s.input[4:end], s.input[end:]
	}
	return block, nil
}

func (s *snappyCodec) footprint() int { return cap(s.large.history) }
func (s *snappyCodec) close()         { *s = snappyCodec{} }

// snappyStream decodes one large block in steps, which the library cannot do.
// It keeps only as much history as the block's copies reach back for.
type snappyStream struct {
	input   []byte // the elements not yet begun
	literal []byte // the rest of the current one
	history []byte
	reach   int
}

// longestCopy is the most that one copy element yields.
const longestCopy = 64

// open checks the whole block, so that next cannot fail.
func (s *snappyStream) open(elements []byte, size uint64) error {
	var total, reach int64
	for rest := elements; len(rest) > 0; {
		header, length, distance := snappyElement(rest)
		if header == 0 || distance > total {
			return errSnappyBlock
		}
		if rest = rest[header:]; distance == 0 {
			rest = rest[length:]
		}
		total, reach = total+length, max(reach, distance)
	}
	if uint64(total) != size {
		return errSnappyBlock
	}
	if reach > maxHistory {
		return unsupported("its snappy data refers back more than the limit of 128 MiB; produce smaller batches, and move the group's offset past this one")
	}
	// The spare quarter keeps the cost of sliding in proportion to the output.
	s.input, s.reach = elements, int(reach)
	s.history = make([]byte, 0, min(total, reach+reach/4)+4*stepSize)
	return nil
}

func (s *snappyStream) more() bool { return len(s.input)+len(s.literal) > 0 }

func (s *snappyStream) next(out *buffer) {
	h := s.history
	if cap(h)-len(h) < stepSize+longestCopy {
		h = h[:copy(h, tail(h, s.reach))]
	}
	start := len(h)
	for len(h)-start < stepSize && s.more() {
		if len(s.literal) > 0 {
			n := min(len(s.literal), stepSize-(len(h)-start))
			h, s.literal = append(h, s.literal[:n]...), s.literal[n:]
			continue
		}
		header, length, distance := snappyElement(s.input)
		if s.input = s.input[header:]; distance == 0 {
			s.literal, s.input = s.input[:length], s.input[length:]
			continue
		}
		// A copy may overlap its own output, which repeats the pattern.
		for from, end := len(h)-int(distance), len(h)+int(length); len(h) < end; {
			h = append(h, h[from:min(len(h), from+end-len(h))]...)
		}
	}
	s.history = h
	out.wrote(copy(out.room(len(h)-start), h[start:]))
}

// snappyElement reads the element that starts b: a copy from distance bytes
// back or, if that is 0, a literal after the header. An invalid one has no header.
func snappyElement(b []byte) (header int, length, distance int64) {
	kind, high := b[0]&3, int64(b[0]>>2)
	header = [4]int{1, 2, 3, 5}[kind]
	if kind == 0 && high >= 60 {
		header += int(high) - 59
	}
	if header > len(b) {
		return 0, 0, 0
	}
	var operand int64
	for i := header - 1; i > 0; i-- {
		operand = operand<<8 | int64(b[i])
	}
	switch {
	case kind == 1:
		length, distance = high&7+4, high>>3<<8|operand
	case kind != 0:
		length, distance = high+1, operand
	case header > 1:
		length = operand + 1
	default:
		length = high + 1
	}
	if distance == 0 && (kind != 0 || length > int64(len(b)-header)) {
		return 0, 0, 0
	}
	return header, length, distance
}
