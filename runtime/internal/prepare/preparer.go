package prepare

import (
	"context"
	"errors"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/runtime/internal/decode"
	"github.com/holdfast-sink/holdfast/runtime/internal/scratch"
	"github.com/holdfast-sink/holdfast/runtime/internal/transform"
)

// ErrOutage marks an error that is not the record's fault, and may clear on a retry.
var ErrOutage = errors.New("the schema registry is not available")

// Preparer is one goroutine's decoders and transforms.
type Preparer struct {
	schemas    *wire.Schemas
	key, value *decode.Decoder
	runner     *transform.Runner
	labeller   *labeller
	untouched  bool
	hold       *registryHold
	claim      *scratch.Claim
	// keepsOriginals is [Plan.KeepsOriginals].
	keepsOriginals bool
	// keyRegistered and valueRegistered say which formats take their schemas from the registry.
	keyRegistered, valueRegistered bool

	prepared               connectors.Record
	keySchema, valueSchema knownSchema
}

type knownSchema struct {
	schema *connectors.Schema
	id     wire.SchemaID
}

// Add prepares a record and appends it to in.Frame and in.Labels, counts it in in.Dropped, or stores it in
// in.Refused. On an error nothing is added. Any error but ErrOutage is fatal.
func (p *Preparer) Add(ctx context.Context, original *connectors.Record, in *delivery.Intake) error {
	if p.untouched {
		if p.label(original, original, in) {
			in.Frame = wire.Append(in.Frame, original, 0, 0)
		}
		return nil
	}

	keep, cause, err := p.changeOrHold(ctx, original)
	switch {
	case err == nil:
	case errors.Is(err, ErrHeld):
		return err
	case decode.IsOutage(err) || ctx.Err() != nil:
		return outage{err}
	case decode.IsFatal(err):
		return err
	default:
		cause.Message = err.Error()
		in.Refused, in.Cause = wire.Append(nil, original, 0, 0), cause
		return nil
	}
	if !keep {
		in.Dropped++
		return nil
	}

	if p.keySchema.schema != p.prepared.KeySchema || p.valueSchema.schema != p.prepared.ValueSchema {
		if err := errors.Join(p.register(&p.keySchema, p.prepared.KeySchema), p.register(&p.valueSchema, p.prepared.ValueSchema)); err != nil {
			return err
		}
	}
	if p.label(&p.prepared, original, in) {
		in.Frame = wire.Append(in.Frame, &p.prepared, p.keySchema.id, p.valueSchema.id)
		if p.keepsOriginals {
			in.Originals = wire.Append(in.Originals, original, 0, 0)
		}
	}
	return nil
}

// label adds a record's label to the intake, if the connector has labels. If it fails, it refuses the record.
func (p *Preparer) label(prepared, original *connectors.Record, in *delivery.Intake) bool {
	if p.labeller == nil {
		return true
	}
	label, err := p.labeller.label(prepared)
	if err != nil {
		in.Refused = wire.Append(nil, original, 0, 0)
		in.Cause = dlq.Cause{Stage: dlq.StageTransform, Kind: dlq.KindTransform, Message: err.Error()}
		return false
	}
	in.Labels = append(in.Labels, label)
	return true
}

// changeOrHold leaves the changed record in p.prepared.
func (p *Preparer) changeOrHold(ctx context.Context, original *connectors.Record) (keep bool, cause dlq.Cause, err error) {
	for {
		p.prepared = *original
		if keep, cause, err = p.change(ctx, &p.prepared); err == nil || !decode.IsUnknownSchema(err) {
			return keep, cause, err
		}
		switch p.hold.unknown(ctx, p.claim, err.Error()) {
		case refuse:
			return false, cause, err
		case keepHeld:
			return false, cause, held{err}
		case decodeAgain:
		}
	}
}

func (p *Preparer) change(ctx context.Context, r *connectors.Record) (keep bool, cause dlq.Cause, err error) {
	if p.key != nil {
		r.KeyJSON = true
		if r.Key, r.KeySchema, err = p.key.Decode(ctx, r.Key, r.Headers, true); err != nil {
			return false, dlq.Cause{Stage: dlq.StageKey, Kind: dlq.KindUndecodable}, err
		}
	}
	var places []rawjson.Place
	if p.value != nil {
		r.ValueJSON = true
		if r.Value, r.ValueSchema, err = p.value.Decode(ctx, r.Value, r.Headers, false); err != nil {
			return false, dlq.Cause{Stage: dlq.StageValue, Kind: dlq.KindUndecodable}, err
		}
		places = p.value.Places()
	}
	// A tombstone says nothing of the schemas that values name.
	if p.valueRegistered && r.Value != nil || !p.valueRegistered && p.keyRegistered && r.Key != nil {
		p.hold.decoded()
	}
	if p.runner == nil {
		return true, cause, nil
	}
	if keep, err = p.runner.ApplyScanned(r, places); err != nil {
		return false, dlq.Cause{Stage: dlq.StageTransform, Kind: dlq.KindTransform}, err
	}
	return keep, cause, nil
}

func (p *Preparer) register(known *knownSchema, schema *connectors.Schema) error {
	if known.schema == schema {
		return nil
	}
	id, err := p.schemas.Register(schema)
	if err == nil {
		*known = knownSchema{schema, id}
	}
	return err
}

// outage matches ErrOutage, and keeps the message of its cause.
type outage struct{ error }

func (outage) Is(target error) bool { return target == ErrOutage }
