package deadletters

// Place is where a letter is in the DLQ.
type Place struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

const pageBits = 1024

// places is a set of DLQ offsets, stored as a sparse bitmap.
type places map[Place]*[pageBits / 64]uint64

func (p Place) locate() (page Place, word int64, bit uint64) {
	return Place{p.Partition, p.Offset / pageBits}, p.Offset % pageBits / 64, 1 << (p.Offset % 64)
}

func (s places) has(p Place) bool {
	page, word, bit := p.locate()
	bits := s[page]
	return bits != nil && bits[word]&bit != 0
}

func (s places) set(p Place, member bool) {
	page, word, bit := p.locate()
	switch bits := s[page]; {
	case member && bits == nil:
		s[page] = new([pageBits / 64]uint64)
		s[page][word] = bit
	case member:
		bits[word] |= bit
	case bits != nil:
		bits[word] &^= bit
	}
}
