package opensearch

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
)

// answer is what the cluster says of one action.
type answer struct {
	Status int      `json:"status"`
	Error  *failure `json:"error"`
}

// item holds an answer under its action's verb.
type item struct {
	Index  answer `json:"index"`
	Create answer `json:"create"`
	Delete answer `json:"delete"`
}

func (i *item) answer() answer {
	switch {
	case i.Index.Status != 0:
		return i.Index
	case i.Create.Status != 0:
		return i.Create
	}
	return i.Delete
}

type failure struct {
	Type     string   `json:"type"`
	Reason   string   `json:"reason"`
	CausedBy *failure `json:"caused_by"`
	Header   struct {
		Processor json.RawMessage `json:"processor_type"`
	} `json:"header"`
}

func (f *failure) Error() string {
	text := fmt.Sprintf("%.100s: %.500s", f.Type, f.Reason)
	if cause := f.CausedBy; cause != nil {
		text += fmt.Sprintf(": %.100s: %.300s", cause.Type, cause.Reason)
	}
	return text
}

// A 400 can mean a bad document, an outage or a bad setup, so the status alone
// never rejects a record.
var (
	documentFaults = []string{
		"mapper_parsing_exception", "document_parsing_exception", "strict_dynamic_mapping_exception",
		"mapper_exception", "routing_missing_exception",
		"json_parse_exception", "x_content_parse_exception", "not_x_content_exception",
	}
	// documentFaultReasons pick out the illegal_argument_exceptions that a document causes.
	documentFaultReasons = []string{
		"Limit of total fields", "Limit of mapping depth", "Limit of nested fields", "immense term",
		"cannot be changed from type", "can't merge a non", "DocValuesField", "startOffset must be",
		"object field starting or ending with", "field name cannot", "Field name [",
	}
	setupFaultReasons = []string{"pipeline with id", "write index", "data stream", "ingest node", "index template", "setting ["}
	outages           = []string{"cluster_block_exception", "index_create_block_exception", "index_closed_exception", "validation_exception"}
)

func (f *failure) blamesDocument(pipelined bool) bool {
	mentions := func(phrase string) bool { return strings.Contains(f.Reason, phrase) }
	switch {
	case f.Header.Processor != nil || f.Type == "script_exception" && f.Reason == "runtime error":
		return true
	case f.Type != "illegal_argument_exception":
		return slices.Contains(documentFaults, f.Type)
	case pipelined:
		// OpenSearch does not say that a failure is a processor's, and each has its own words.
		return !slices.ContainsFunc(setupFaultReasons, mentions)
	}
	return slices.ContainsFunc(documentFaultReasons, mentions)
}

// isOutage reports whether a failure may pass with nobody's help.
func isOutage(status int, f *failure) bool {
	return status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status >= 500 ||
		f != nil && slices.Contains(outages, f.Type)
}

// outcome is nil if the action took effect, or a newer one already has.
func (a answer) outcome(sent action, config *Config) error {
	f := a.Error
	switch {
	case f == nil && (a.Status/100 == 2 || a.Status == http.StatusNotFound && sent.isDelete):
		return nil
	case f == nil:
		return fmt.Errorf("the cluster answered status %d for a document, with no reason", a.Status)
	case f.Type == "index_not_found_exception" && sent.isDelete && sent.version == 0:
		// Only a delete with a version makes the cluster create the index.
		return nil
	case f.Type == "version_conflict_engine_exception":
		return conflictOutcome(f, sent, config.DataStream)
	case f.Type == "fail_processor_exception" || a.Status == http.StatusBadRequest && f.blamesDocument(config.Pipeline != ""):
		return connectors.Reject(f)
	case isOutage(a.Status, f):
		return f
	}
	return connectors.Fatal(fmt.Errorf("%w; check the index, its pipeline and the user's rights", f))
}

func conflictOutcome(f *failure, sent action, dataStream bool) error {
	switch {
	case dataStream:
		return nil
	case sent.version == 0:
		return f
	case isSuperseded(sent.version, f.Reason):
		return nil
	}
	return connectors.Reject(fmt.Errorf("the document was written from another partition or by another program, so its version cannot be compared; set versioning to none, or fill a new index: %w", f))
}

func classOf(err error) connectors.Class {
	class, _ := connectors.Classify(err)
	return class
}
