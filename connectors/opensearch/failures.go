package opensearch

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// failure is an error as the cluster reports it. A reason often quotes the
// document, so only the words that it starts with may decide anything.
type failure struct {
	Type     string   `json:"type"`
	Reason   string   `json:"reason"`
	CausedBy *failure `json:"caused_by"`
	// Elasticsearch names the ingest processor that failed. OpenSearch does not.
	Header struct {
		Processor json.RawMessage `json:"processor_type"`
	} `json:"header"`
	// Trace is Java's stack trace, if the request asked for it.
	Trace string `json:"stack_trace"`
}

func (f *failure) Error() string {
	text := fmt.Sprintf("%.100s: %.500s", f.Type, f.Reason)
	if cause := f.CausedBy; cause != nil {
		text += fmt.Sprintf(": %.100s: %.300s", cause.Type, cause.Reason)
	}
	return text
}

const (
	illegalArgument = "illegal_argument_exception"
	versionConflict = "version_conflict_engine_exception"
)

// A 400 or a 500 can mean a bad document, an outage or a bad setup, so the
// status alone never rejects a record.
var (
	documentFaults = []string{
		"mapper_parsing_exception", "document_parsing_exception", "strict_dynamic_mapping_exception", "mapper_exception",
		"json_parse_exception", "x_content_parse_exception", "not_x_content_exception", "timestamp_error",
		"fail_processor_exception", "find_match",
	}
	// documentFaultReasons start the illegal_argument_exceptions that a document causes in its shard.
	documentFaultReasons = []string{
		"Limit of total ", "Limit of mapping depth", "Limit of nested fields", "mapper [", "can't merge a non",
		"object field starting or ending with", "field name cannot", "Field name [",
		"Document contains at least one immense term", "DocValuesField ", "startOffset must be",
		"Inconsistency of field data structures", "cannot change field ",
	}
	// routingFaults would meet every document alike, unless a pipeline routes each by its fields.
	routingFaults = []string{"routing_missing_exception", "invalid_index_name_exception"}
	// processorCrashes are what a processor throws, under status 500, at a value that it did not expect.
	processorCrashes = []string{
		"class_cast_exception", "null_pointer_exception", "arithmetic_exception", "unsupported_operation_exception",
		"index_out_of_bounds_exception", "array_index_out_of_bounds_exception", "string_index_out_of_bounds_exception",
		"date_time_exception", "date_time_parse_exception", "zone_rules_exception",
	}
	// setupFaultReasons start failures that have a document's type or come from a pipeline, yet meet every document.
	setupFaultReasons = []string{"pipeline with id [", "Failed to parse mapping", "compile error"}
	outages           = []string{"cluster_block_exception", "index_create_block_exception", "index_closed_exception", "validation_exception"}
)

// isOutage reports whether a failure may pass with nobody's help.
func isOutage(status int, f *failure) bool {
	return status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status >= 500 || f != nil && f.isBlock()
}

// isBlock includes two failures with a document's types: the shard limit, which
// loses its own type between two nodes, and a mapping that is slow to reach a node.
func (f *failure) isBlock() bool {
	return slices.Contains(outages, f.Type) || f.Type == illegalArgument && f.startsWith("Validation Failed: ") ||
		f.Type == "mapper_exception" && f.startsWith("timed out while waiting for a dynamic mapping update")
}

func (f *failure) startsWith(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.HasPrefix(f.Reason, phrase) })
}

// blamesDocument reports whether the document is at fault. pipelined says that
// the settings name a pipeline, which is all there is to go by without a trace.
func (f *failure) blamesDocument(status int, pipelined bool) bool {
	switch {
	case f.needsTrace(status):
		return f.Trace == "" && pipelined || strings.HasPrefix(f.thrower(), "ingest")
	case f.Type == "fail_processor_exception":
		return true // its whole reason may be the document's text
	case slices.Contains(routingFaults, f.Type):
		return pipelined
	case f.isBlock() || f.startsWith(setupFaultReasons...):
		return false
	}
	return f.isDocumentFault() || f.Header.Processor != nil && f.mayBeOfValue(status)
}

func (f *failure) isDocumentFault() bool {
	return slices.Contains(documentFaults, f.Type) || f.Type == "script_exception" && f.Reason == "runtime error" ||
		f.Type == illegalArgument && f.startsWith(documentFaultReasons...)
}

// mayBeOfValue rules out a processor's failure to reach a model, an index or another pipeline.
func (f *failure) mayBeOfValue(status int) bool {
	return status == http.StatusBadRequest || slices.Contains(processorCrashes, f.Type)
}

// needsTrace reports whether the document is at fault if, and only if, an ingest pipeline threw this.
func (f *failure) needsTrace(status int) bool {
	known := f.Header.Processor != nil || f.isDocumentFault() || f.isBlock() || f.startsWith(setupFaultReasons...) || slices.Contains(routingFaults, f.Type)
	return !known && f.mayBeOfValue(status)
}

// mayBeOfNeighbour reports whether another document of the request may have
// caused this. When OpenSearch cannot convert one document for its pipeline,
// or back, it gives that failure to all of them.
func (f *failure) mayBeOfNeighbour(status int, pipelined bool) bool {
	return f.needsTrace(status) && f.blamesDocument(status, pipelined) && f.thrower() != "ingest"
}

var stageFrame = regexp.MustCompile(`\n\tat \S*?\.(ingest\.IngestService|ingest|action\.bulk)[.$]`)

// thrower returns "ingest" for a processor, "ingest.IngestService" for the code
// around the processors, and "action.bulk" or "" for anything else. It goes by
// the innermost such frame, since each of these stages calls the others.
func (f *failure) thrower() string {
	frames := f.Trace
	for cause := f; cause != nil; cause = cause.CausedBy {
		if strings.Contains(cause.Reason, "\n") { // a document may hold a stack trace of its own
			frames = strings.ReplaceAll(frames, cause.Reason, "")
		}
	}
	if match := stageFrame.FindStringSubmatch(frames); match != nil {
		return match[1]
	}
	return ""
}
