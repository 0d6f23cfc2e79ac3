package decode

import (
	"context"
	"errors"

	"github.com/zeebo/xxh3"
)

// ErrForgotten says that the registry no longer gives a schema that it gave before.
var ErrForgotten = errors.New("the registry no longer has a schema that it gave before")

// witness is the schema that the registry gave last. Asking for it again tells
// a wrong or restored registry from records that name a wrong schema.
type witness struct {
	ref schemaRef
	// text is a hash, as another registry may have another schema under the same id.
	text uint64
}

func witnessOf(ref schemaRef, src *source) *witness {
	return &witness{ref, xxh3.HashString(src.Schema.Schema)}
}

// HasWitness reports whether the registry has given any schema yet.
func (r *Registry) HasWitness() bool { return r.witness.Load() != nil }

// AskWitness looks up the schema that the registry gave last, past the cache. It returns nil if
// that is still there, and ErrForgotten if not. Any other error says nothing either way.
func (r *Registry) AskWitness(ctx context.Context) error {
	if err := r.takeTurn(ctx); err != nil {
		return err
	}
	defer r.endTurn()
	known := r.witness.Load()
	src, err := r.client.fetch(ctx, known.ref)
	switch {
	case errors.Is(err, errNotRegistered), err == nil && *witnessOf(known.ref, src) != *known:
		r.forgot = true
		return ErrForgotten
	case err == nil && r.forgot:
		r.forgot = false
		r.forgetAbsences()
	case err == nil:
		r.RecheckMissing()
	}
	return err
}

// RecheckMissing has every missing schema asked for again when it is next needed, since the
// registry may just have been mended.
func (r *Registry) RecheckMissing() { r.generation.Add(1) }
