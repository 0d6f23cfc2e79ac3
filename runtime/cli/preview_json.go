package cli

import (
	"encoding/base64"
	"encoding/json"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime/internal/preview"
)

func previewJSON(connector string, result preview.Result, warnings config.Errors) object {
	records, writes := []object{}, []object{}
	for _, p := range result.Passages {
		records = append(records, passageJSON(p))
	}
	for _, w := range result.Writes {
		var outputs []object
		for _, out := range w.Outputs {
			var sources []string
			for _, p := range out.Sources {
				sources = append(sources, p.Origin())
			}
			outputs = append(outputs, object{"record": recordJSON(&out.Record), "closed_by": out.ClosedBy, "sources": sources})
		}
		writes = append(writes, object{"after_seconds": w.After.Seconds(), "outputs": outputs})
	}
	return object{"connector": connector, "records": records, "writes": writes, "warnings": listProblems(warnings)}
}

func passageJSON(p *preview.Passage) object {
	passage := object{"origin": p.Origin(), "read": recordJSON(&p.Record), "fate": p.Fate}
	if p.Journey != nil {
		steps := []object{}
		for _, step := range p.Journey.Steps {
			steps = append(steps, object{"step": step.Label, "outcome": step.Outcome, "record": recordJSON(&step.Record)})
		}
		passage["decoded"], passage["steps"] = recordJSON(&p.Journey.Input), steps
	}
	if p.Group > 0 {
		passage["group"], passage["closes"] = p.Group, p.Closes
	}
	switch {
	case p.Output != nil:
		passage["write"] = p.Output.Write.Number
	case p.Fate == preview.Repeat:
		passage["repeat_of"] = p.RepeatOf.Origin()
	case p.Fate == preview.DeadLetter:
		passage["cause"] = object{"stage": p.Cause.Stage, "kind": p.Cause.Kind, "message": p.Cause.Message}
	}
	return passage
}

// recordJSON writes a record as a file of samples or cases does, so that it can be pasted there.
func recordJSON(r *connectors.Record) object {
	record, headers := object{"topic": r.Topic, "partition": r.Partition, "offset": r.Offset, "timestamp": nil}, []object{}
	if !r.Timestamp.IsZero() {
		record["timestamp"] = r.Timestamp.UnixMilli()
	}
	for _, header := range r.Headers {
		headers = append(headers, object{header.Key: exactBytes(header.Value)})
	}
	record["headers"] = headers
	setPayload(record, "key", r.Key, r.KeyJSON)
	setPayload(record, "value", r.Value, r.ValueJSON)
	return record
}

func setPayload(record object, side string, data []byte, isJSON bool) {
	switch {
	case data == nil:
		record[side] = nil
	case isJSON && string(data) != "null":
		record[side] = json.RawMessage(data)
	case utf8.Valid(data):
		record[side+"_text"] = string(data)
	default:
		record[side+"_base64"] = base64.StdEncoding.EncodeToString(data)
	}
}
