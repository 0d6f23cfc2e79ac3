package prepare

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/runtime/internal/decode"
)

// ValueText returns a record's value as a person can edit it: decoded to JSON if the format is
// binary, and otherwise as it is.
func (p *Preparer) ValueText(ctx context.Context, r *connectors.Record) ([]byte, error) {
	if p.value == nil || !p.value.IsBinary() {
		return r.Value, nil
	}
	json, _, err := p.value.Decode(ctx, r.Value, r.Headers, false)
	return json, err
}

// AddText is [Preparer.AddWithin] for a record with another value, in the form that ValueText gives.
func (p *Preparer) AddText(ctx context.Context, patience time.Duration, original *connectors.Record, text decode.Text, in *delivery.Intake) error {
	if text.SchemaID != 0 && !p.valueRegistered {
		return errors.New("--schema-id is only for the formats avro, protobuf and json_schema")
	}
	if decoder := p.value; decoder != nil && decoder.IsBinary() {
		defer func() { p.value = decoder }()
		p.value = decode.Custom(connectors.FormatFunc(func([]byte, []connectors.Header) ([]byte, *connectors.Schema, error) {
			return decoder.DecodeText(ctx, text, original.Value, original.Headers)
		}))
	}
	corrected := *original
	corrected.Value = text.Value
	return p.AddWithin(ctx, patience, &corrected, in)
}
