package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/holdfast-sink/holdfast/connectors"
)

type pseudonymize struct {
	Field string            `yaml:"field" required:"true" doc:"The field of text to replace."`
	Key   connectors.Secret `yaml:"key" required:"true" doc:"The key of the hash."`
}

var pseudonymizeTransform = connectors.TransformPlugin[pseudonymize]{
	Name:          "pseudonymize",
	Summary:       "Replaces a field with its keyed hash.",
	Deterministic: true,
	New:           func(p pseudonymize) (connectors.Transform, error) { return p, nil },
}

// Apply puts text in the place of text, so the record's schema stays true.
func (p pseudonymize) Apply(record *connectors.Record) (keep bool, err error) {
	if record.Value == nil {
		return true, nil // a tombstone
	}
	var fields map[string]json.RawMessage
	var text string
	if json.Unmarshal(record.Value, &fields) != nil || json.Unmarshal(fields[p.Field], &text) != nil {
		return false, fmt.Errorf("the value has no text in %s", p.Field)
	}
	hash := hmac.New(sha256.New, []byte(p.Key))
	hash.Write([]byte(text))
	fields[p.Field] = fmt.Appendf(nil, `"%x"`, hash.Sum(nil)[:16])
	record.Value, err = json.Marshal(fields)
	return true, err
}
