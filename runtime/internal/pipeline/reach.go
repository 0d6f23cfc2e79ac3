package pipeline

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"strings"

	"github.com/holdfast-sink/holdfast/delivery"
)

// reach returns the offset after the last that a commit says is settled or
// sealed, and whether Holdfast made the commit. The metadata's layout is in
// delivery/metadata.go.
func reach(a delivery.Assignment) (end int64, ours bool) {
	text, current := strings.CutPrefix(a.Metadata, "hf1:")
	raw, err := base64.RawURLEncoding.DecodeString(text)
	size := len(raw) - crc32.Size
	if !current || err != nil || size < 0 {
		return a.Offset, false
	}
	sum := crc32.ChecksumIEEE(binary.BigEndian.AppendUint32([]byte(a.Topic), uint32(a.Partition)))
	r := skimmer(raw[:size])
	if crc32.Update(sum, crc32.IEEETable, r) != binary.BigEndian.Uint32(raw[size:]) || r.number() != a.Offset {
		return a.Offset, false
	}
	r.take(4) // the topic's tag
	end = r.setEnd(a.Offset)
	for seals := r.number() - 1; seals > 0 && len(r) > 0; seals-- {
		r.take(8) // the lineage, or the last seal's digest
		end = max(end, r.setEnd(a.Offset))
	}
	return end, true
}

// skimmer is the unread part of some metadata. It gives zeros once it runs out.
type skimmer []byte

func (r *skimmer) take(n int64) (taken []byte) {
	n = min(max(n, 0), int64(len(*r)))
	taken, *r = (*r)[:n], (*r)[n:]
	return taken
}

func (r *skimmer) number() int64 {
	value, size := binary.Uvarint(*r)
	r.take(int64(max(size, 1)))
	return int64(value)
}

// setEnd returns the offset after a set's last, or base if it is empty.
func (r *skimmer) setEnd(base int64) int64 {
	header, end := r.number(), base
	if header%2 == 1 {
		first := base + r.number()
		for i, b := range r.take(header / 2) {
			if b != 0 {
				end = first + int64(8*i+bits.Len8(b))
			}
		}
		return end
	}
	for n := header / 2; n > 0 && len(*r) > 0; n-- {
		end += r.number() + r.number() + 1
	}
	return end
}
