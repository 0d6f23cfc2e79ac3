package plugins

import (
	"errors"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/meter"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// These name the types in this package's signatures, for programs outside this
// module. Package delivery names a write's Request and Result.
type (
	// Option describes one of a plugin's settings.
	Option = options.Option
	// Problem is one thing wrong with a plugin's settings.
	Problem = options.Problem
	// Schemas holds the schemas that requests refer to. The zero value is ready.
	Schemas = wire.Schemas
	// Metrics adds up what the instances of one connector publish. The zero value is ready.
	Metrics = meter.Table
)

// NewRequest packs a batch for [Instance.Write]. It adds the records' schemas to
// schemas, which is that of the [Launch], and may be nil if they have none.
func NewRequest(batch *connectors.Batch, schemas *Schemas) (wire.Request, error) {
	request := wire.Request{ID: batch.ID, Attempt: batch.Attempt, Seal: batch.Seal, Logs: batch.Logs, Witness: batch.Witness, Count: len(batch.Records)}
	for i := range batch.Records {
		record := &batch.Records[i]
		if schemas == nil && (record.KeySchema != nil || record.ValueSchema != nil) {
			return wire.Request{}, errors.New("a record has a schema; give Launch and NewRequest the same Schemas")
		}
		key, keyErr := schemas.Register(record.KeySchema)
		value, valueErr := schemas.Register(record.ValueSchema)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return wire.Request{}, err
		}
		request.Frame = wire.Append(request.Frame, record, key, value)
	}
	return request, nil
}
