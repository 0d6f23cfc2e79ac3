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
		return s.large.next(out)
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
	// Concatenated streams each have their own header.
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

func (s *snappyCodec) footprint() int { return s.large.footprint() }
func (s *snappyCodec) close()         { *s = snappyCodec{} }
