package decode

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
)

const (
	maxCachedSchemas = 4096
	maxCachedText    = 32 << 20
	maxParserMessage = 500

	// lagGrace is how long a registry's replica may take to learn of a new schema.
	lagGrace = 5 * time.Second
	// A missing schema is asked for this often, during the grace and after it.
	recheckLagging = 250 * time.Millisecond
	recheckMissing = 10 * time.Second
	// failurePause is the wait after a failed look-up.
	failurePause = 20 * time.Millisecond

	// Once floodMisses schemas have proved missing, less than floodMemory apart, an unknown id is more
	// likely corrupt than new. Waiting lagGrace for each would stall the topic, so only the freshIDs
	// ids above the highest known one still get that wait.
	floodMisses = 3
	floodMemory = 5 * time.Minute
	freshIDs    = 16
)

// Registry fetches, compiles and caches a registry's schemas. It is safe for concurrent use.
type Registry struct {
	client *registryClient
	now    func() time.Time

	mu      sync.RWMutex
	schemas cache[schemaRef, *registered]

	witness atomic.Pointer[witness]
	// generation outdates the absences that were noted before it last changed.
	generation atomic.Int64

	// turn lets one look-up run at a time, and guards the fields below it.
	turn       chan struct{}
	notBefore  time.Time
	missing    cache[schemaRef, *absence]
	highestID  int32
	misses     int
	forgot     bool // the witness was last found missing
	lastMissAt time.Time
	stockedAt  time.Time // when the registry was last seen to have schemas
}

// registered is a schema that the registry has, ready for use unless err is set.
type registered struct {
	format string
	codec  codec
	err    error
}

// codec decodes the records of one schema. It is shared, and keeps its state in the Decoder.
type codec interface {
	decode(d *Decoder, f frame) ([]byte, *connectors.Schema, error)
}

// absence is a schema that the registry said it does not have.
type absence struct {
	since, recheckAt time.Time
	generation       int64
	confirmed        bool
	err              error
}

// NewRegistry returns a registry without contacting it, or nil if cfg is nil.
func NewRegistry(cfg *config.SchemaRegistry) (*Registry, error) {
	if cfg == nil {
		return nil, nil
	}
	client, err := newRegistryClient(cfg)
	if err != nil {
		return nil, err
	}
	return &Registry{
		client:  client,
		now:     time.Now,
		schemas: cache[schemaRef, *registered]{maxEntries: maxCachedSchemas, maxWeight: maxCachedText},
		turn:    make(chan struct{}, 1),
		missing: cache[schemaRef, *absence]{maxEntries: maxCachedSchemas},
	}, nil
}

func (r *Registry) cached(ref schemaRef) (*registered, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.schemas.get(ref)
}

func (r *Registry) takeTurn(ctx context.Context) error {
	select {
	case r.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return outageError{ctx.Err()}
	}
}

func (r *Registry) endTurn() { <-r.turn }

func (r *Registry) lookup(ctx context.Context, ref schemaRef) (*registered, error) {
	if schema, ok := r.cached(ref); ok {
		return schema, nil
	}
	if err := r.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer r.endTurn()
	if schema, ok := r.cached(ref); ok {
		return schema, nil
	}
	generation := r.generation.Load()
	if absent, ok := r.missing.get(ref); ok && absent.generation == generation && r.now().Before(absent.recheckAt) {
		return nil, absent.err
	}
	select {
	case <-time.After(r.notBefore.Sub(r.now())):
	case <-ctx.Done():
		return nil, outageError{ctx.Err()}
	}

	source, err := r.client.fetch(ctx, ref)
	if err != nil {
		r.notBefore = r.now().Add(failurePause)
	}
	switch {
	case errors.Is(err, errNotRegistered):
		return nil, r.noteAbsence(ctx, ref, generation, err)
	case IsOutage(err), IsFatal(err):
		return nil, err
	}
	schema := &registered{format: formatOf(source.Type), err: err}
	if err == nil {
		r.witness.Store(witnessOf(ref, source))
		if schema.codec, err = compile(source); err != nil {
			schema.err = errors.New(clipTo(err.Error(), maxParserMessage))
		}
	}
	r.notePresence(ref)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.schemas.put(ref, schema, source.size)
	return schema, nil
}

// notePresence doubts what the registry said before. Records of this schema are about to end any
// hold, and an outdated "not found" would then make dead letters of the others.
func (r *Registry) notePresence(ref schemaRef) {
	if absent, ok := r.missing.get(ref); ok && absent.confirmed {
		r.forgetAbsences()
	}
	r.missing.remove(ref)
	r.highestID = max(r.highestID, ref.id)
	r.RecheckMissing()
}

// forgetAbsences gives each missing schema the whole grace, in a registry that is being filled again.
func (r *Registry) forgetAbsences() {
	r.missing, r.misses = cache[schemaRef, *absence]{maxEntries: maxCachedSchemas}, 0
}

// noteAbsence classifies a "not found". It is an outage while a replica may be lagging, or while the
// registry itself may be at fault. After that it is the record's error.
func (r *Registry) noteAbsence(ctx context.Context, ref schemaRef, generation int64, cause error) error {
	now := r.now()
	absent, ok := r.missing.get(ref)
	if !ok {
		absent = &absence{since: now}
		r.missing.put(ref, absent, 0)
	}
	absent.generation = generation
	if now.Sub(r.lastMissAt) > floodMemory {
		r.misses = 0
	}
	fresh := ref.id > r.highestID && ref.id-r.highestID <= freshIDs
	if !absent.confirmed && now.Sub(absent.since) < lagGrace && (fresh || r.misses < floodMisses) {
		absent.recheckAt = now.Add(recheckLagging)
		absent.err = outageError{fmt.Errorf("%w; waiting up to %v in case it is new", cause, lagGrace)}
		return absent.err
	}
	if err := r.doubtAbsence(ctx, ref, now); err != nil {
		// A registry that is being filled again gets the whole grace.
		*absent = absence{since: now, generation: generation, recheckAt: now.Add(recheckLagging), err: outageError{fmt.Errorf("%w: %w", cause, err)}}
		return absent.err
	}
	if !absent.confirmed {
		absent.confirmed = true
		r.misses, r.lastMissAt = r.misses+1, now
	}
	absent.recheckAt = now.Add(recheckMissing)
	absent.err = fmt.Errorf("%w; check that the producer uses the same registry", cause)
	return absent.err
}

// doubtAbsence returns a reason to distrust the registry's "not found", or nil.
func (r *Registry) doubtAbsence(ctx context.Context, ref schemaRef, now time.Time) error {
	if now.Sub(r.stockedAt) >= recheckMissing {
		if err := r.client.checkStocked(ctx); err != nil {
			return err
		}
		r.stockedAt = now
	}
	return r.client.checkNotHidden(ctx, ref)
}

func formatOf(t sr.SchemaType) string {
	switch t {
	case sr.TypeProtobuf:
		return "protobuf"
	case sr.TypeJSON:
		return "json_schema"
	default:
		return "avro"
	}
}

func compile(src *source) (_ codec, err error) {
	// A schema is outside input, and must not take the other connectors down.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its parser failed: %v", cause)
		}
	}()
	switch src.Type {
	case sr.TypeProtobuf:
		return compileProtobuf(src)
	case sr.TypeJSON:
		return compileJSONSchema(src)
	default:
		return compileAvro(src)
	}
}
