package merge

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/runtime/internal/expression"
)

// strategy applies a rule, for one engine.
type strategy struct {
	*Rule
	evaluator expression.Evaluator
	schemas   schemaCache

	// buf holds all the bytes made for one group.
	buf        []byte
	newHeaders []connectors.Header
}

// NewStrategy returns a strategy for one goroutine.
func (r *Rule) NewStrategy() connectors.Strategy { return &strategy{Rule: r} }

func (s *strategy) Merge(group connectors.Group) (connectors.Record, error) {
	if s.buf == nil || cap(s.buf) > maxKeptBytes {
		s.buf = []byte{} // not nil, as an empty value is not a tombstone
	}
	s.buf = s.buf[:0]
	s.evaluator.SetGroup(group.Records, group.ClosedBy, group.Partial)
	defer s.evaluator.EndGroup()

	merged := group.Records[len(group.Records)-1]
	err := s.setValue(&merged, group.Records)
	if err == nil && s.key != nil {
		err = s.setKey(&merged)
	}
	if err == nil && len(s.headers) > 0 {
		err = s.setHeaders(&merged)
	}
	if err == nil {
		err = s.setSchemas(&merged, group.Records)
	}
	if err != nil {
		return merged, fmt.Errorf("merge: %w", err)
	}
	return merged, nil
}

// claim stores extended, which is s.buf after an append, and returns the appended bytes.
func (s *strategy) claim(extended []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	start := len(s.buf)
	s.buf = extended
	return slices.Clip(extended[start:]), nil
}

// json returns what an expression gives, or Kafka's null for nil.
func (s *strategy) json(e *expression.Expression) ([]byte, error) {
	result, err := s.evaluator.Run(e)
	if err != nil || result.IsNull() {
		return nil, err
	}
	return s.claim(result.AppendJSON(s.buf))
}

func (s *strategy) setValue(merged *connectors.Record, records []connectors.Record) (err error) {
	merged.ValueJSON = true
	switch s.form {
	case "list":
		merged.Value, err = s.claim(appendList(s.buf, records))
	case "join":
		// Text stays as the sinks had it: raw bytes raw, and a decoded string a string.
		merged.ValueJSON = !slices.ContainsFunc(records, func(r connectors.Record) bool { return !r.ValueJSON })
		if merged.Value, err = s.claim(appendJoined(s.buf, records, s.separator)); err == nil && merged.ValueJSON {
			merged.Value, err = s.claim(rawjson.AppendString(s.buf, merged.Value), nil)
		}
	case "deep_merge":
		if merged.Value, err = s.claim(appendDeepMerge(s.buf, records)); len(merged.Value) == 0 {
			merged.Value = nil
		}
	default:
		merged.Value, err = s.json(s.value)
	}
	return err
}

func (s *strategy) setKey(merged *connectors.Record) (err error) {
	if merged.Key, err = s.json(s.key); err != nil {
		return fmt.Errorf("key: %w", err)
	}
	// A misspelt field is nil in every group. They would all get one key, and replace each other in an upsert.
	if rawjson.HasNull(merged.Key) {
		return errors.New("a part of the key is nil; check the fields' names, or give it a default with ??")
	}
	merged.KeyJSON = true
	return nil
}

func (s *strategy) setHeaders(merged *connectors.Record) error {
	s.newHeaders = slices.DeleteFunc(append(s.newHeaders[:0], merged.Headers...), func(old connectors.Header) bool {
		return slices.ContainsFunc(s.headers, func(h header) bool { return h.name == old.Key })
	})
	for _, h := range s.headers {
		var text []byte
		result, err := s.evaluator.Run(h.value)
		if err == nil && !result.IsNull() {
			text, err = s.claim(result.AppendText(s.buf))
		}
		if err != nil {
			return fmt.Errorf("header %s: %w", h.name, err)
		}
		s.newHeaders = append(s.newHeaders, connectors.Header{Key: h.name, Value: text})
	}
	merged.Headers = s.newHeaders
	return nil
}
