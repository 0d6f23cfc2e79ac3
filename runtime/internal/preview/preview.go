// Package preview tries a connector on a few records, with no sink, group or DLQ. It runs
// the worker's own preparer and engine, on a made-up clock. docs/preview.md is the manual.
package preview

import (
	"errors"
	"regexp"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime/internal/decode"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
	"github.com/holdfast-sink/holdfast/runtime/internal/prepare"
	"github.com/holdfast-sink/holdfast/runtime/internal/transform"
)

// The limits on a sample. A preview keeps a copy of each record after each step.
const (
	MaxRecords = 10_000
	maxBytes   = 16 << 20
)

// Subject is the connector that is tried. Its settings have been checked.
type Subject struct {
	Connector config.Connector
	Parts     parts.Set
	// Registry is nil if none may be asked.
	Registry *config.SchemaRegistry
	// Memory is the budget that the connector's engine has in a worker.
	Memory int64
	// Patience is how long Kafka or the registry may keep failing.
	Patience time.Duration

	regex *regexp.Regexp
}

// builtIn returns a format's name, or "" if it is the program's own.
func (s *Subject) builtIn(format config.Format) string {
	if s.Parts.Formats.Find(format.Format) != nil {
		return ""
	}
	return format.Format
}

func isRegistered(format string) bool {
	return format == "avro" || format == "protobuf" || format == "json_schema"
}

// Sample is records in the order of their arrival.
type Sample struct {
	Inputs []Input
	// Encoded says which sides are as in Kafka. It matters only for a registry's format,
	// whose keys or values are otherwise JSON, and stand for what the decoder would give.
	Encoded Sides
}

// Sides says something of keys and of values.
type Sides struct{ Key, Value bool }

// Input is one record of a sample.
type Input struct {
	Record  connectors.Record
	Arrives time.Time
	// Line is 0 unless the record is from a file.
	Line int

	expect      Fate
	expectError string
}

// Trial runs samples through a connector, and notes what its settings matched in any of them.
type Trial struct {
	connector config.Connector
	memory    int64
	patience  time.Duration
	plan      *prepare.Plan
	preparer  *prepare.Preparer
	trace     *transform.Trace
	watch     *watch
	templates templateWatch
	// read and letters count the records of all the runs.
	read, letters int
}

// NewTrial returns a trial for samples that are encoded so.
func (s *Subject) NewTrial(encoded Sides) (*Trial, error) {
	c := s.Connector
	c.DLQ.HoldFor = 0 // nobody will mend the registry meanwhile
	if !encoded.Key && isRegistered(s.builtIn(c.Key)) {
		c.Key.Format = "json"
	}
	if !encoded.Value && isRegistered(s.builtIn(c.Value)) {
		c.Value.Format = "json"
	}
	plan, problems := prepare.Compile(c, s.Parts)
	if len(problems) > 0 {
		return nil, errors.New(problems[0].String())
	}
	t := &Trial{connector: c, memory: s.Memory, patience: s.Patience, plan: plan, watch: newWatch(c.Aggregation), templates: newTemplateWatch(c.Sink)}
	var registry *decode.Registry
	var err error
	if isRegistered(s.builtIn(c.Key)) || isRegistered(s.builtIn(c.Value)) {
		if registry, err = decode.NewRegistry(s.Registry); err != nil {
			return nil, err
		}
	}
	if t.preparer, err = plan.NewPreparer(registry); err != nil {
		return nil, err
	}
	t.trace = t.preparer.Trace()
	return t, nil
}
