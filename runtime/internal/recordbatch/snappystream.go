package recordbatch

import (
	"slices"
	"unsafe"
)

const pageSize = 16 << 10

type page struct {
	bytes *[pageSize]byte
	// lastUse is the last page that copies from this one.
	lastUse int
}

// snappyStream decodes one large block a page at a time, which the library
// cannot do. Some encoders copy from anywhere earlier in the block, so it
// looks ahead, and keeps each page for just as long as it is needed.
type snappyStream struct {
	input []byte // the elements not yet begun
	// What remains of the current element: a literal, or a copy.
	literal          []byte
	length, distance int

	pages []page
	done  int   // how many pages are decoded
	kept  []int // those of them that still have their bytes
	spare *[pageSize]byte
}

// open validates the whole block against its declared size, and works out each page's last use.
func (s *snappyStream) open(elements []byte, size uint64) error {
	*s = snappyStream{}
	var total int64
	var pages []page
	for rest := elements; len(rest) > 0; {
		header, length, distance := snappyElement(rest)
		if header == 0 || distance > total {
			return errSnappyBlock
		}
		from := total - distance
		total += length
		last := int((total - 1) / pageSize)
		for len(pages) <= last {
			pages = append(pages, page{})
		}
		if rest = rest[header:]; distance == 0 {
			rest = rest[length:]
		} else {
			pages[from/pageSize].lastUse, pages[(from+length-1)/pageSize].lastUse = last, last
		}
	}
	if uint64(total) != size {
		return errSnappyBlock
	}
	s.input, s.pages = elements, pages
	return nil
}

func (s *snappyStream) more() bool { return s.done < len(s.pages) }

func (s *snappyStream) next(out *buffer) error {
	if len(s.kept)*pageSize > maxHistory {
		return unsupported("its snappy data needs more history than the limit of 128 MiB; produce smaller batches, and move the group's offset past this one")
	}
	current := s.spare
	if s.spare = nil; current == nil {
		current = new([pageSize]byte)
	}
	s.pages[s.done].bytes = current
	n := s.decode(current[:])
	out.wrote(copy(out.room(n), current[:n]))

	s.kept = append(s.kept, s.done)
	s.done++
	s.kept = slices.DeleteFunc(s.kept, func(i int) bool {
		p := &s.pages[i]
		if p.lastUse < s.done {
			s.spare, p.bytes = p.bytes, nil
		}
		return p.bytes == nil
	})
	return nil
}

// decode fills the current page, unless the block ends first.
func (s *snappyStream) decode(current []byte) (n int) {
	for n < pageSize {
		switch {
		case len(s.literal) > 0:
			copied := copy(current[n:], s.literal)
			n, s.literal = n+copied, s.literal[copied:]
		case s.length > 0:
			from := int64(s.done)*pageSize + int64(n-s.distance)
			source := s.pages[from/pageSize].bytes[from%pageSize:]
			copied := copy(current[n:], source[:min(len(source), s.length, s.distance)])
			n, s.length = n+copied, s.length-copied
			if copied == s.distance {
				s.distance *= 2 // the copy overlaps its own output, so the pattern is now there twice
			}
		case len(s.input) > 0:
			header, length, distance := snappyElement(s.input)
			if s.input = s.input[header:]; distance == 0 {
				s.literal, s.input = s.input[:length], s.input[length:]
			} else {
				s.length, s.distance = int(length), int(distance)
			}
		default:
			return n
		}
	}
	return n
}

func (s *snappyStream) footprint() int {
	if s.pages == nil {
		return 0
	}
	return (len(s.kept)+1)*pageSize + cap(s.pages)*int(unsafe.Sizeof(page{}))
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
