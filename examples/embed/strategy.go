package main

import (
	"encoding/json"
	"fmt"

	"github.com/holdfast-sink/holdfast/connectors"
)

type tally struct {
	Count string   `yaml:"count" required:"true" doc:"The field of text whose values are counted."`
	Keep  []string `yaml:"keep" doc:"Fields that are copied from the last record."`
}

var tallyStrategy = connectors.StrategyPlugin[tally]{
	Name:          "tally",
	Summary:       "Counts the values that a field has in a group.",
	Deterministic: true, // json.Marshal sorts a map's keys
	New:           func(t tally) (connectors.Strategy, error) { return t, nil },
}

// Merge need not say which record is at fault. The runtime finds it, and merges the rest.
func (t tally) Merge(group connectors.Group) (connectors.Record, error) {
	counts := map[string]int{}
	result := map[string]any{"counts": counts, "partial": group.Partial}
	for _, record := range group.Records {
		var fields map[string]json.RawMessage
		var text string
		if json.Unmarshal(record.Value, &fields) != nil || json.Unmarshal(fields[t.Count], &text) != nil || text == "" {
			return connectors.Record{}, fmt.Errorf("the value has no text in %s", t.Count)
		}
		counts[text]++
		for _, name := range t.Keep {
			result[name] = fields[name]
		}
	}
	value, err := json.Marshal(result)
	return connectors.Record{Value: value, ValueJSON: true}, err
}
