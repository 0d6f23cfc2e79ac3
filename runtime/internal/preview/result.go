package preview

import (
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/runtime/internal/transform"
)

// Fate is what becomes of a record.
type Fate string

// The fates. With the first three, the sink gets the record or one that stands for it.
const (
	Sent       Fate = "sent"
	Replaced   Fate = "replaced"
	Merged     Fate = "merged"
	Dropped    Fate = "dropped"
	Repeat     Fate = "repeat"
	DeadLetter Fate = "dead_letter"
)

// Result is what a connector does with a sample.
type Result struct {
	Passages []*Passage
	Writes   []*Write
}

// MergesPartitions says that some merged record has sources in several partitions.
func (r Result) MergesPartitions() bool {
	return slices.ContainsFunc(r.Passages, func(p *Passage) bool {
		return p.Fate == Merged && (p.Record.Partition != p.Output.Record.Partition || p.Record.SourceTopic != p.Output.Record.SourceTopic)
	})
}

// Passage is one record's way through the connector.
type Passage struct {
	Input
	// Journey is nil if the record could not be decoded, or if the connector passes bytes on untouched.
	Journey *transform.Journey
	// ID is the JSON of dedupe's id, if the connector has one and the record got that far.
	ID string
	// Group counts groups from 1, and is 0 for a record that reached none. GroupBy says what sets it apart.
	Group   int
	GroupBy []string
	Closes  bool

	Fate Fate
	// Output is set for the first three fates, RepeatOf for a repeat, and Cause for a dead letter.
	Output   *Output
	RepeatOf *Passage
	Cause    dlq.Cause

	id [16]byte
}

// Origin returns the record's place in Kafka, as topic/partition@offset.
func (p *Passage) Origin() string {
	return fmt.Sprintf("%s/%d@%d", p.Record.SourceTopic, p.Record.Partition, p.Record.Offset)
}

// Write is one batch for the sink.
type Write struct {
	// Number counts from 1.
	Number int
	// After is the time since the first record arrived.
	After   time.Duration
	Outputs []*Output
}

// Output is one record for the sink.
type Output struct {
	Record connectors.Record
	Write  *Write
	// ClosedBy is why its buffer closed.
	ClosedBy string
	Sources  []*Passage
}

// afterTransforms returns the record as the last transform left it, and false if one dropped or failed it.
func (p *Passage) afterTransforms() (record connectors.Record, passed bool) {
	if p.Journey == nil {
		return p.Record, true
	}
	record = p.Journey.Input
	for _, step := range p.Journey.Steps {
		if record = step.Record; step.Outcome == transform.Dropped || step.Outcome == transform.Failed {
			return record, false
		}
	}
	return record, true
}
