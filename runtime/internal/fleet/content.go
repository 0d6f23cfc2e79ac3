package fleet

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// The topic may be read by people who may not read the records, and it outlives them. A sink's or a
// decoder's error can quote a record anywhere in its text, so none is published. In its place go the
// phrases of a fixed list that it contains.

var (
	phrases = []string{
		"connection refused", "connection reset", "no such host", "no route to host", "network is unreachable", "broken pipe", "unexpected EOF",
		"timeout", "timed out", "deadline exceeded", "certificate", "permission denied", "authentication failed", "AccessDenied", "NoSuchBucket", "SlowDown",
		"does not exist", "no space left on device", "read-only", "too many open files", "out of memory", "too many clients", "too large",
		"violates", "duplicate key", "invalid input", "not valid JSON", "schema registry", "panic", "signal: killed",
		"missing ACL", "log is gone", "offset_out_of_range", "instance_id", "sealed batch", "commit's metadata", "spool", "no DLQ", "dlq.topic",
	}
	codes      = regexp.MustCompile(`\b(?:SQLSTATE [0-9A-Z]{5}|Kafka error \d{1,3}|exit status \d{1,3})\b`)
	httpStatus = regexp.MustCompile(`\b[345]\d\d `)

	// kafkaParts are the sources of troubles whose errors come from brokers or the disk, which never look inside a record.
	kafkaParts = []string{"commit", "dlq", "fetch", "fleet", "group", "lag", "spool"}
)

// maxCodes bounds what a text made of codes could pass on.
const maxCodes = 2

// gist stands in for a text that may quote a record.
func gist(text, worker string) string {
	if text == "" {
		return ""
	}
	found := codes.FindAllString(text, maxCodes)
	for _, at := range httpStatus.FindAllStringIndex(text, -1) {
		code, _ := strconv.Atoi(text[at[0] : at[1]-1])
		if name := http.StatusText(code); name != "" && strings.HasPrefix(text[at[1]:], name) {
			found = append(found, strconv.Itoa(code)+" "+name)
			break
		}
	}
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			found = append(found, phrase)
		}
	}
	if len(found) == 0 {
		return "an error whose text is on worker " + worker
	}
	return strings.Join(found, ", ") + " (the full text is on worker " + worker + ")"
}

// gistOfCause is for the worker's own sentences, in which any error follows the first colon.
func gistOfCause(text, worker string) string {
	if own, cause, has := strings.Cut(text, ": "); has {
		return own + ": " + gist(cause, worker)
	}
	return text
}

// withoutContent returns a status that is fit for the topic. It may change the one that it is given.
func withoutContent(w status.Worker, worker string) status.Worker {
	for i := range w.Connectors {
		cutTexts(&w.Connectors[i], worker)
	}
	return w
}

func cutTexts(c *status.Connector, worker string) {
	cut := func(text string) string { return gist(text, worker) }
	// Until a record has been read, nothing can quote one. That covers a wrong password or table.
	if c.Totals.Read == 0 && len(c.Partitions) == 0 && len(c.HeldAtFailure) == 0 {
		cut = func(text string) string { return text }
	}
	c.Error = cut(c.Error)
	c.Troubles = changed(c.Troubles, func(text *string) {
		if part, _, _ := strings.Cut(*text, ": "); !slices.Contains(kafkaParts, part) {
			*text = gistOfCause(*text, worker)
		}
	})
	c.Outages = changed(c.Outages, func(o *status.Outage) { o.Cause = gist(o.Cause, worker) })
	c.Instances = changed(c.Instances, func(i *status.Instance) { i.Error, i.LastExit, i.Stderr = cut(i.Error), cut(i.LastExit), nil })
	c.RecentDeadLetters = changed(c.RecentDeadLetters, func(l *status.DeadLetter) { l.Message = gist(l.Message, worker) })
	c.HeldAtFailure = changed(c.HeldAtFailure, func(p *status.PartitionHold) { p.Hold.WaitingFor = gistOfCause(p.Hold.WaitingFor, worker) })
	c.Partitions = changed(c.Partitions, func(p *status.Partition) {
		if p.Hold != nil {
			p.Hold = new(*p.Hold)
			p.Hold.WaitingFor = gistOfCause(p.Hold.WaitingFor, worker)
		}
	})
}

// outcomeWithoutContent cuts the one message that can quote an error: a skip's refusal, which says what a batch waits for.
func outcomeWithoutContent(o status.Outcome) status.Outcome {
	const lead = "it waits for "
	if before, waitingFor, has := strings.Cut(o.Message, lead); has {
		o.Message = before + lead + gistOfCause(waitingFor, o.Worker)
	}
	return o
}

// changed returns a copy of items with each one changed. A status shares its slices with others.
func changed[T any](items []T, change func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		change(&items[i])
	}
	return items
}
