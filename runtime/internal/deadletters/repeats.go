package deadletters

import (
	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// repeatWindow is how far apart two letters of the same record can be and still be recognised.
const repeatWindow = 200_000

// fingerprint identifies a record by its content as well as its coordinates. A topic that was
// deleted and created again reuses the same coordinates for other records.
type fingerprint = xxh3.Uint128

type fingerprinter struct{ packed []byte }

func (f *fingerprinter) of(r *connectors.Record) fingerprint {
	f.packed = wire.Append(f.packed[:0], r, 0, 0)
	return xxh3.Hash128(f.packed)
}

// recent is a map that keeps at least its last repeatWindow keys, and at most
// twice that. The zero value is empty.
type recent struct{ newer, older map[fingerprint]Fate }

func (r *recent) has(f fingerprint) bool {
	_, inNewer := r.newer[f]
	_, inOlder := r.older[f]
	return inNewer || inOlder
}

func (r *recent) fate(f fingerprint) Fate { return max(r.newer[f], r.older[f]) }

func (r *recent) add(f fingerprint) { r.raise(f, Pending) }

// raise keeps a fate that is higher already.
func (r *recent) raise(f fingerprint, fate Fate) {
	fate = max(fate, r.fate(f))
	if len(r.newer) >= repeatWindow {
		r.newer, r.older = r.older, r.newer
		clear(r.newer)
	}
	if r.newer == nil {
		r.newer = map[fingerprint]Fate{}
	}
	r.newer[f] = fate
}
