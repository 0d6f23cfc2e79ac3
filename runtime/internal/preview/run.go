package preview

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

const closedByHeader = "holdfast.closed_by"

type origin struct {
	connectors.TopicPartition
	offset int64
}

// run plays the worker's part for an engine. The sink, the DLQ and Kafka all acknowledge at once.
type run struct {
	*Trial
	cfg        delivery.Config
	engine     *delivery.Engine
	start, now time.Time
	partitions map[connectors.TopicPartition]*delivery.Partition
	passages   map[origin]*Passage
	groups     map[string]int
	result     Result
}

// Run gives the records to a new engine as they arrive, and then lets time pass until all have settled.
func (t *Trial) Run(ctx context.Context, inputs []Input) (Result, error) {
	if len(inputs) == 0 {
		return Result{}, nil
	}
	r := &run{
		Trial: t, cfg: t.plan.EngineConfig(t.connector), start: inputs[0].Arrives, now: inputs[0].Arrives,
		partitions: map[connectors.TopicPartition]*delivery.Partition{}, passages: map[origin]*Passage{}, groups: map[string]int{},
	}
	// Without a DLQ the engine would stop at the first record at fault, and hide the others.
	r.cfg.HasDLQ, r.cfg.Memory = true, t.memory
	r.cfg.Adaptive, r.cfg.RateLimit = false, delivery.RateLimit{} // it writes nothing
	r.engine = delivery.New(r.cfg, r.now)
	for _, input := range inputs {
		if err := r.waitUntil(ctx, input.Arrives); err != nil {
			return Result{}, err
		}
		p := &Passage{Input: input}
		if err := r.admit(ctx, p); err != nil {
			return Result{}, fmt.Errorf("%s: %w", p.Origin(), err)
		}
	}
	if err := r.finish(ctx); err != nil {
		return Result{}, err
	}
	r.findRepeats()
	return r.result, nil
}

// waitUntil moves the clock on, and stops at each of the engine's deadlines on the way.
func (r *run) waitUntil(ctx context.Context, end time.Time) error {
	for ctx.Err() == nil {
		if err := r.serve(); err != nil {
			return err
		}
		due, waiting := r.engine.Deadline()
		if !waiting || due.After(end) {
			r.now = end
			return nil
		}
		if due.After(r.now) {
			r.now = due
		}
	}
	return ctx.Err()
}

func (r *run) finish(ctx context.Context) error {
	for due, waiting := r.now, true; waiting; due, waiting = r.engine.Deadline() {
		if err := r.waitUntil(ctx, due); err != nil {
			return err
		}
	}
	for _, part := range r.partitions {
		if !r.engine.Drained(part) {
			return errors.New("the engine left records of " + part.String() + " unsettled")
		}
	}
	return nil
}

func (r *run) admit(ctx context.Context, p *Passage) error {
	record := p.Record
	in := delivery.Intake{Position: record.Offset + 1, Fetched: r.now}
	if err := r.preparer.AddWithin(ctx, r.patience, &record, &in); err != nil {
		return err
	}
	if p.Journey = r.trace.Take(); in.Dropped > 0 {
		p.Fate = Dropped
	}
	if err := r.describe(p, &in); err != nil {
		return err
	}
	name := connectors.TopicPartition{Topic: record.SourceTopic, Partition: record.Partition}
	if r.partitions[name] == nil {
		r.partitions[name] = r.engine.Assign(r.now, delivery.Assignment{TopicPartition: name, Offset: record.Offset})
	}
	r.passages[origin{name, record.Offset}], r.result.Passages = p, append(r.result.Passages, p)
	r.read++
	r.engine.Admit(r.now, r.partitions[name], &in)
	return nil
}

// describe notes what the aggregation's settings say of a record.
func (r *run) describe(p *Passage, in *delivery.Intake) error {
	if len(in.Frame) == 0 {
		if last, passed := p.afterTransforms(); passed && in.Cause.Stage == dlq.StageTransform { // so an expression of the aggregation failed
			r.watch.See(&last)
		}
		return nil
	}
	records, err := r.unpack(in.Frame)
	if err != nil {
		return err
	}
	var label aggregation.Label
	if len(in.Labels) > 0 {
		label = in.Labels[0]
	}
	key := label.Group[:]
	for _, dimension := range r.cfg.GroupBy {
		key = dimension(key, in.Frame)
	}
	if r.cfg.ExactlyOnce {
		key = aggregation.ByPartition(key, in.Frame)
	}
	if r.groups[string(key)] == 0 {
		r.groups[string(key)] = len(r.groups) + 1
	}
	p.Group, p.Closes, p.id = r.groups[string(key)], label.Closes, label.ID
	r.watch.See(&records[0])
	r.watch.describe(p, &records[0])
	return nil
}

// unpack returns records that share no bytes with the frame.
func (r *run) unpack(frame []byte) ([]connectors.Record, error) {
	return (&wire.Decoder{Schemas: r.plan.Schemas}).Decode(bytes.Clone(frame))
}

func (r *run) passageOf(record wire.Record) *Passage {
	return r.passages[origin{connectors.TopicPartition{Topic: string(record.SourceTopic()), Partition: record.Partition()}, record.Offset()}]
}

// serve does all that the engine asks for at this moment.
func (r *run) serve() error {
	for r.engine.Err() == nil {
		if w := r.engine.NextWrite(r.now); w != nil {
			if err := r.deliver(w); err != nil {
				return err
			}
		} else if post := r.engine.NextPost(r.now); post != nil {
			r.post(post)
		} else if !r.commit() {
			return nil
		}
	}
	return r.engine.Err()
}

func (r *run) deliver(w *delivery.Write) error {
	records, err := r.unpack(w.Frame)
	if err != nil {
		return err
	}
	write := &Write{Number: len(r.result.Writes) + 1, After: r.now.Sub(r.start)}
	for _, record := range records {
		r.templates.see(record)
		write.Outputs = append(write.Outputs, &Output{Record: record, Write: write, ClosedBy: w.ClosedBy()})
	}
	for i, source := range w.Sources() {
		p, out := r.passageOf(source), write.Outputs[i]
		switch p.Output, out.Sources = out, append(out.Sources, p); {
		case r.cfg.Merger != nil:
			closedBy, _ := lastHeader(&out.Record, closedByHeader)
			p.Fate, out.ClosedBy = Merged, string(closedBy)
		case source.Offset() == out.Record.Offset:
			p.Fate = Sent
		default:
			p.Fate = Replaced
		}
	}
	r.result.Writes = append(r.result.Writes, write)
	r.engine.Finish(r.now, w, wire.Result{Outcome: wire.Outcome{Verdict: wire.Delivered}})
	return nil
}

func (r *run) post(post *delivery.Post) {
	for rest := post.Frame; len(rest) > 0; r.letters++ {
		var record wire.Record
		record, rest = wire.Next(rest)
		p := r.passageOf(record)
		p.Fate, p.Cause = DeadLetter, post.Cause
	}
	r.engine.Posted(r.now, post, make([]error, post.Count))
}

// commit says whether there was anything to commit.
func (r *run) commit() bool {
	if !r.cfg.ExactlyOnce { // only a sealed batch waits for a commit
		return false
	}
	checkpoints := r.engine.Checkpoints(r.now)
	for _, c := range checkpoints {
		r.engine.Committed(r.now, c)
	}
	return len(checkpoints) > 0
}

// findRepeats names the records that the engine has settled with neither a write nor a post.
func (r *run) findRepeats() {
	firsts := map[[16]byte]*Passage{}
	for _, p := range r.result.Passages {
		if p.Fate == "" {
			p.Fate, p.RepeatOf, p.Group, p.GroupBy, p.Closes = Repeat, firsts[p.id], 0, nil, false
		} else if p.Output != nil {
			firsts[p.id] = p
		}
	}
}

func lastHeader(record *connectors.Record, name string) (value []byte, found bool) {
	for _, header := range record.Headers {
		if header.Key == name {
			value, found = header.Value, true
		}
	}
	return value, found
}
