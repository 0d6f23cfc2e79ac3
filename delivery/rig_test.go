package delivery_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

const (
	ms      = time.Millisecond
	maxWait = 12 * time.Second
	backoff = time.Second
)

// rig is an engine with a clock, and a broker that keeps its commits.
type rig struct {
	*delivery.Engine
	t      testing.TB
	cfg    delivery.Config
	now    time.Time
	totals *status.Totals
	// value and stamp are every record's, and limit is the broker's for metadata.
	value []byte
	stamp time.Time
	limit int
	parts []*part
	// letters are the offsets that the DLQ has, and kinds their causes.
	letters []int64
	kinds   []string
}

// part is an assigned partition. Its Assignment follows the commits.
type part struct {
	*delivery.Partition
	delivery.Assignment
	next int64
}

type option func(*delivery.Config)

func batchesOf(n int) option              { return func(c *delivery.Config) { c.Limits.MaxRecords = n } }
func ordered(by delivery.Ordering) option { return func(c *delivery.Config) { c.Ordering = by } }
func inFlight(n int) option               { return func(c *delivery.Config) { c.MaxInFlight = n } }
func breakerAt(failures int) option {
	return func(c *delivery.Config) { c.BreakerThreshold = failures }
}
func memory(bytes int64) option { return func(c *delivery.Config) { c.Memory = bytes } }
func giveUpAfter(wait time.Duration) option {
	return func(c *delivery.Config) { c.Policy.GiveUpAfter = wait }
}
func exactlyOnce(c *delivery.Config)      { c.ExactlyOnce = true }
func atLeastOnce(c *delivery.Config)      { c.ExactlyOnce = false }
func withoutDLQ(c *delivery.Config)       { c.HasDLQ = false }
func withoutIsolation(c *delivery.Config) { c.Policy.Isolate = false }
func latestPerKey(c *delivery.Config)     { c.Strategy = aggregation.LatestPerKey{} }
func groupedByKey(c *delivery.Config)     { c.GroupBy = []aggregation.Dimension{aggregation.ByKey} }

func newRig(t testing.TB, options ...option) *rig {
	r := &rig{t: t, now: time.Unix(1_700_000_000, 0), value: []byte("value"), limit: 4096, cfg: delivery.Config{
		Group: "g", Limits: aggregation.Limits{MaxRecords: 5, MaxBytes: 4 << 20, MaxWait: maxWait}, Strategy: aggregation.KeepAll{},
		Ordering: delivery.ByPartition, MaxInFlight: 16, RetryInitial: backoff, RetryMax: backoff,
		HasDLQ: true, Policy: dlq.Policy{Isolate: true}, Memory: 192 << 20,
	}}
	r.restart(options...)
	return r
}

// restart kills the engine and starts another, which owns nothing.
func (r *rig) restart(options ...option) {
	for _, change := range options {
		change(&r.cfg)
	}
	r.totals, r.parts = status.NewTotals(), nil
	r.cfg.Totals = r.totals
	r.cfg.Seed++
	r.Engine = delivery.New(r.cfg, r.now)
}

func (r *rig) assign(partition int32, offset int64) *part {
	return r.takeOver(delivery.Assignment{TopicPartition: connectors.TopicPartition{Topic: "t", Partition: partition}, TopicID: [16]byte{1}, Offset: offset})
}

func (r *rig) takeOver(a delivery.Assignment) *part {
	p := &part{Partition: r.Assign(r.now, a), Assignment: a, next: a.Offset}
	r.parts = append(r.parts, p)
	return p
}

// crash kills the engine, and gives p to the next one.
func (r *rig) crash(p *part, options ...option) *part {
	r.restart(options...)
	return r.takeOver(p.Assignment)
}

// pack appends p's next record. The key "-" is null, and after a key, ? gives a value that cannot be merged.
func (r *rig) pack(frame []byte, p *part, key string) []byte {
	record := connectors.Record{Topic: "t", SourceTopic: "t", Partition: p.TopicPartition.Partition, Offset: p.next, Value: r.value, Timestamp: r.stamp}
	key, bad := strings.CutSuffix(key, "?")
	if bad {
		record.Value = nil
	}
	if p.next++; key != "-" {
		record.Key = []byte(key)
	}
	return wire.Append(frame, &record, 0, 0)
}

// admit reads a record for each of the keys, which spaces separate. After a
// key, ! closes the record's buffer, and #NAME is its id.
func (r *rig) admit(p *part, keys string) {
	in, labelled := delivery.Intake{Fetched: r.now}, strings.ContainsAny(keys, "!#")
	for key := range strings.FieldsSeq(keys) {
		key, closes := strings.CutSuffix(key, "!")
		key, id, _ := strings.Cut(key, "#")
		if in.Frame = r.pack(in.Frame, p, key); labelled {
			in.Labels = append(in.Labels, aggregation.Label{Closes: closes})
			copy(in.Labels[len(in.Labels)-1].ID[:], id)
		}
	}
	in.Position = p.next
	r.Admit(r.now, p.Partition, &in)
}

// admitMany reads n records, whose keys are their offsets.
func (r *rig) admitMany(p *part, n int) {
	var keys strings.Builder
	for i := range int64(n) {
		fmt.Fprint(&keys, p.next+i, " ")
	}
	r.admit(p, keys.String())
}

func (r *rig) wait(d time.Duration) { r.now = r.now.Add(d) }

func (r *rig) writes() (all []*delivery.Write) {
	for w := r.NextWrite(r.now); w != nil; w = r.NextWrite(r.now) {
		all = append(all, w)
	}
	return all
}

// expect returns the writes that are due, which must have these offsets.
func (r *rig) expect(want string) []*delivery.Write {
	r.t.Helper()
	writes := r.writes()
	equal(r.t, "writes", offsetsOf(writes), want)
	return writes
}

func offsetsOf(writes []*delivery.Write) string {
	var batches []string
	for _, w := range writes {
		batches = append(batches, fmt.Sprint(offsetsIn(w.Frame)))
	}
	return strings.Join(batches, " ")
}

func (r *rig) answer(w *delivery.Write, verdict wire.Verdict, marks ...wire.Mark) {
	r.Finish(r.now, w, wire.Result{Outcome: wire.Outcome{Verdict: verdict, Message: "HTTP 503"}, Marks: marks})
}

func mark(index int, verdict wire.Verdict) wire.Mark {
	return wire.Mark{Index: index, Outcome: wire.Outcome{Verdict: verdict}}
}

// post writes the dead letters that are due.
func (r *rig) post() {
	for post := r.NextPost(r.now); post != nil; post = r.NextPost(r.now) {
		equal(r.t, "loading", post.Load(), nil)
		r.letters, r.kinds = append(r.letters, offsetsIn(post.Frame)...), append(r.kinds, post.Cause.Kind)
		r.Posted(r.now, post, make([]error, post.Count))
	}
}

// commit stores every checkpoint, in smaller forms until the broker takes it.
func (r *rig) commit() {
	for again := true; again; {
		again = false
		for _, c := range r.Checkpoints(r.now) {
			if len(c.Metadata) > r.limit {
				r.TooLarge(c)
				again = true
			} else {
				r.store(c)
				r.Committed(r.now, c)
			}
		}
	}
}

func (r *rig) store(c delivery.Checkpoint) {
	p := r.parts[slices.IndexFunc(r.parts, func(p *part) bool { return p.Partition == c.Partition })]
	p.Offset, p.Metadata, p.Committed = c.Offset, c.Metadata, true
}

func (r *rig) expectCommit(p *part, want int64) {
	r.t.Helper()
	r.commit()
	equal(r.t, "commit", p.Offset, want)
}

// run answers writes for that long, and returns the offsets delivered.
func (r *rig) run(length time.Duration, sink func(offsets []int64) wire.Verdict) (delivered []int64) {
	for end := r.now.Add(length); ; {
		r.post()
		if r.WantsCommit() {
			r.commit()
		}
		writes := r.writes()
		for _, w := range writes {
			offsets := offsetsIn(w.Frame)
			verdict := sink(offsets)
			if verdict == wire.Delivered && !w.Probe {
				delivered = append(delivered, offsets...)
			}
			r.answer(w, verdict)
		}
		if len(writes) > 0 || r.WantsCommit() || r.HasPosts() {
			continue
		}
		due, ok := r.Deadline()
		if !ok || due.After(end) {
			return delivered
		}
		r.now = due
	}
}

func takesAll([]int64) wire.Verdict { return wire.Delivered }

// answersFor gives the verdict to any batch with one of the offsets.
func answersFor(verdict wire.Verdict, bad ...int64) func([]int64) wire.Verdict {
	return func(offsets []int64) wire.Verdict {
		if slices.ContainsFunc(offsets, func(offset int64) bool { return slices.Contains(bad, offset) }) {
			return verdict
		}
		return wire.Delivered
	}
}

func (r *rig) status(p *part) status.Partition { return r.Status(r.now, p.Partition, time.Minute) }

func (r *rig) expectFailure(words string) {
	r.t.Helper()
	mentions(r.t, fmt.Sprint(r.Err()), words)
	r.expect("")
}

func offsetsIn(frame []byte) (offsets []int64) {
	for len(frame) > 0 {
		var record wire.Record
		record, frame = wire.Next(frame)
		offsets = append(offsets, record.Offset())
	}
	return offsets
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func atLeast[T cmp.Ordered](t testing.TB, what string, got, least T) {
	t.Helper()
	if got < least {
		t.Fatalf("%s: got %v, want at least %v", what, got, least)
	}
}

func mentions(t testing.TB, text, words string) {
	t.Helper()
	if !strings.Contains(text, words) {
		t.Fatalf("%q does not say %q", text, words)
	}
}
