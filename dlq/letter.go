package dlq

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

// The stages at which a record can fail, as Kafka Connect names them.
const (
	StageKey       = "KEY_CONVERTER"
	StageValue     = "VALUE_CONVERTER"
	StageTransform = "TRANSFORMATION"
	StageSink      = "TASK_PUT"
)

// The kinds of cause. They stand where Kafka Connect puts an exception's class.
const (
	KindUndecodable = "holdfast.Undecodable"
	KindTransform   = "holdfast.TransformFailed"
	KindMerge       = "holdfast.MergeFailed"
	KindRejected    = "holdfast.Rejected"
	KindCrashed     = "holdfast.CrashedPlugin"
	KindGaveUp      = "holdfast.GaveUp"
	KindSkipped     = "holdfast.Skipped"
)

const (
	headerTopic      = "__connect.errors.topic"
	headerPartition  = "__connect.errors.partition"
	headerOffset     = "__connect.errors.offset"
	headerConnector  = "__connect.errors.connector.name"
	headerTask       = "__connect.errors.task.id"
	headerStage      = "__connect.errors.stage"
	headerComponent  = "__connect.errors.class.name"
	headerKind       = "__connect.errors.exception.class.name"
	headerMessage    = "__connect.errors.exception.message"
	headerStackTrace = "__connect.errors.exception.stacktrace"
	headerVersion    = "__holdfast.errors.version"
	headerAttempts   = "__holdfast.errors.attempts"
	headerBatch      = "__holdfast.errors.batch.id"
	headerFailedAt   = "__holdfast.errors.failed.at"
	// Version 1 lacks this header, and has the record's timestamp as its own.
	headerTimestamp = "__holdfast.errors.timestamp"

	formatVersion = "2"
	// maxMessage keeps a sink's long answer from making a letter too large.
	maxMessage = 2048
)

// Cause says why a record became a dead letter.
type Cause struct {
	Stage    string
	Kind     string
	Message  string
	Attempts int
	// BatchID is empty if the record never reached a batch.
	BatchID string
}

// Letter is a dead letter.
type Letter struct {
	// Record is as it was in its source topic.
	Record connectors.Record
	Cause
	Connector string
	// Component is the plugin or format that failed.
	Component string
	// FailedAt is zero in a letter that Kafka Connect wrote.
	FailedAt time.Time
}

// Headers returns the record's own headers, followed by the error's. These
// hold the record's timestamp, so that the letter's own can be later: a
// topic's retention counts from that.
func (l *Letter) Headers() []connectors.Header {
	message := l.Message
	if len(message) > maxMessage {
		message = message[:maxMessage] + "…"
	}
	message = strings.ToValidUTF8(message, "\uFFFD")

	timestamp := ""
	if !l.Record.Timestamp.IsZero() {
		timestamp = strconv.FormatInt(l.Record.Timestamp.UnixMilli(), 10)
	}

	headers := slices.Clone(l.Record.Headers)
	for _, header := range [][2]string{
		{headerTopic, l.Record.SourceTopic},
		{headerPartition, strconv.Itoa(int(l.Record.Partition))},
		{headerOffset, strconv.FormatInt(l.Record.Offset, 10)},
		{headerConnector, l.Connector},
		{headerTask, "0"},
		{headerStage, l.Stage},
		{headerComponent, l.Component},
		{headerKind, l.Kind},
		{headerMessage, message},
		{headerStackTrace, l.Kind + ": " + message},
		{headerVersion, formatVersion},
		{headerAttempts, strconv.Itoa(l.Attempts)},
		{headerBatch, l.BatchID},
		{headerFailedAt, l.FailedAt.UTC().Format("2006-01-02T15:04:05.000Z07:00")},
		{headerTimestamp, timestamp},
	} {
		headers = append(headers, connectors.Header{Key: header[0], Value: append([]byte{}, header[1]...)})
	}
	return headers
}

// Parse reads a record of a DLQ topic, whether Holdfast or Kafka Connect wrote
// it. Connect adds error headers only if told to; without them, the letter's
// record keeps its place in the DLQ and known is false.
func Parse(stored connectors.Record) (letter Letter, known bool) {
	// Both writers start with the topic. The original may be an older letter
	// with error headers of its own, so the last such header is the one.
	start := -1
	for index, header := range stored.Headers {
		if header.Key == headerTopic {
			start = index
		}
	}
	if start < 0 {
		return Letter{Record: stored}, false
	}
	values := map[string]string{}
	for _, header := range stored.Headers[start:] {
		values[header.Key] = string(header.Value)
	}
	partition, partitionErr := strconv.ParseInt(values[headerPartition], 10, 32)
	offset, offsetErr := strconv.ParseInt(values[headerOffset], 10, 64)
	topic := values[headerTopic]
	if partitionErr != nil || offsetErr != nil || topic == "" || len(topic) > maxTopicLen {
		return Letter{Record: stored}, false
	}

	letter = Letter{
		Record:    stored,
		Cause:     Cause{Stage: values[headerStage], Kind: values[headerKind], Message: values[headerMessage], BatchID: values[headerBatch]},
		Connector: values[headerConnector],
		Component: values[headerComponent],
	}
	letter.Attempts, _ = strconv.Atoi(values[headerAttempts])
	letter.FailedAt, _ = time.Parse(time.RFC3339, values[headerFailedAt])
	if text, present := values[headerTimestamp]; present {
		letter.Record.Timestamp = time.Time{}
		if millis, err := strconv.ParseInt(text, 10, 64); err == nil {
			letter.Record.Timestamp = time.UnixMilli(millis)
		}
	}
	letter.Record.Topic, letter.Record.SourceTopic = topic, topic
	letter.Record.Partition, letter.Record.Offset = int32(partition), offset
	letter.Record.Headers = stored.Headers[:start:start]
	return letter, true
}

// maxTopicLen is Kafka's limit.
const maxTopicLen = 249
