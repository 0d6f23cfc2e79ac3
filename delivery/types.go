package delivery

import (
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/hold"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// These name the types in the engine's signatures, for programs outside this module.
type (
	// Request is what a [Write] sends to the sink: its ID, Attempt, Seal and Logs as in a
	// [connectors.Batch], and a Frame of Count records, which [Records] unpacks.
	Request = wire.Request
	// Result is the sink's answer. [ResultOf] makes one.
	Result = wire.Result
	// Totals are a connector's counters, such as Read, Delivered and DeadLettered.
	Totals = status.Totals
	// PartitionStatus is what [Engine.Status] returns. It has the Committed, Held and
	// Position offsets, and a Hold that says what the oldest record is WaitingFor.
	PartitionStatus = status.Partition
	// HotKey is what [Engine.HotKeys] returns.
	HotKey = status.HotKey
	// Outage is what [Engine.Outage] returns.
	Outage = status.Outage
	// Pace is what [Engine.Pace] returns.
	Pace = status.Pace
	// Skipped is what [Engine.Skip] returns.
	Skipped = status.Skipped
)

// Rejections is what an engine knows of a run of rejections. The zero value knows of none.
type Rejections struct{ gate hold.Gate }

// NewTotals returns counters at zero.
func NewTotals() *Totals { return status.NewTotals() }

// AppendRecord packs a record onto a frame, without its schemas.
func AppendRecord(frame []byte, record *connectors.Record) []byte {
	return wire.Append(frame, record, 0, 0)
}

// Records unpacks a frame without schemas. The records share its bytes.
func Records(frame []byte) ([]connectors.Record, error) { return new(wire.Decoder).Decode(frame) }

// ResultOf turns what a sink returned for a batch, and what it marked, into a [Result].
func ResultOf(batch *connectors.Batch, err error) Result { return wire.ResultOf(batch, err) }
