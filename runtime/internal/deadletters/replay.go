package deadletters

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/decode"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
	"github.com/holdfast-sink/holdfast/runtime/internal/prepare"
	"github.com/holdfast-sink/holdfast/runtime/internal/sinks"
)

// Request says what to replay.
type Request struct {
	Filter Filter
	// DryRun does all but write to the sink, and changes nothing.
	DryRun bool
	// Again first forgets that the selected letters were replayed. It leaves corrected ones
	// alone, whose own values could overwrite the corrections.
	Again bool
	// Correction, if set, replaces the value of the one letter that Filter must select.
	Correction *Correction
	Source     plugins.Source
	Parts      parts.Set
	Memory     int64
}

// Report is what came of a replay. Each letter that was selected, and reached,
// is in one of its counts.
type Report struct {
	Connector string `json:"connector"`
	Topic     string `json:"topic"`
	DryRun    bool   `json:"dry_run"`
	// Complete says that the replay reached the DLQ's end.
	Complete bool `json:"complete"`
	// Forgot says that Again has cleared the old receipts, so a replay without Again would resume
	// this one.
	Forgot bool `json:"-"`

	// Replayed letters were confirmed by the sink, or replaced by one that was.
	// In a dry run, they would have been sent.
	Replayed int64 `json:"replayed"`
	// Dropped letters were dropped by a transform, and are not replayed again.
	Dropped int64 `json:"dropped"`
	// Deduplicated letters had the id of one that was delivered, and are not replayed again.
	Deduplicated    int64 `json:"deduplicated"`
	FailedAgain     int64 `json:"failed_again"`
	AlreadyReplayed int64 `json:"already_replayed"`
	Repeats         int64 `json:"repeats"`
	// Dismissed letters were left out.
	Dismissed int64 `json:"dismissed"`
	// Corrected says that a value was given in place of the letter's.
	Corrected bool `json:"corrected"`
	// KeptCorrected counts those of AlreadyReplayed that Again left alone.
	KeptCorrected int64 `json:"kept_corrected,omitempty"`

	// Failures are the new causes of the letters that failed again.
	Failures []*Group `json:"failures"`
	Others   Others   `json:"other_connectors"`
}

// replay is one run. It gathers letters into rounds, which bound its memory.
type replay struct {
	*Queue
	request  Request
	plan     *prepare.Plan
	preparer *prepare.Preparer
	lock     *lock
	sinks    *sinks.Set // nil until there is something to write
	plugin   plugins.Info
	// engine serves all the rounds, so that dedupe's ids outlast each. It is nil before the first.
	engine *delivery.Engine
	// cohorts is nil unless the connector merges.
	cohorts *cohorts
	// corrected is the letter that the request's Correction is for.
	corrected *Place

	round *round
	// unrecorded are the letters that have been replayed and have no receipt yet.
	unrecorded []Place
	report     Report
	failures   groups
	outage     outage
	// sending counts the letters that have joined a round.
	sending          int64
	warnedOfNoOrigin bool
	lastRetryNote    time.Time
}

// Replay sends letters through the connector's decoding, transforms, strategy
// and sink. When ctx ends it waits for the writes in flight, and records them.
// The report is valid after an error too.
func (q *Queue) Replay(ctx context.Context, request Request) (Report, error) {
	r := &replay{
		Queue: q, request: request, round: newRound(), failures: groups{},
		report: Report{Connector: q.spec.Connector.Name, Topic: q.Topic(), DryRun: request.DryRun, Corrected: request.Correction != nil, Others: Others{}},
	}
	err := r.run(ctx)
	r.report.Complete, r.report.Failures = err == nil, r.failures.largestFirst()
	return r.report, err
}

func (r *replay) run(ctx context.Context) (err error) {
	if err := r.compile(); err != nil {
		return err
	}
	if r.ranges == nil && r.request.Correction == nil {
		return nil
	}
	if !r.request.DryRun && r.ranges != nil {
		if r.lock, err = r.beginWriting(ctx); err != nil {
			return err
		}
		defer r.lock.release()
		defer func() { r.sinks.Close() }()
	}
	known, err := r.readReceipts(ctx)
	switch {
	case err != nil:
	case r.request.Correction != nil:
		err = r.aimCorrection(ctx, known) // nothing is forgotten, so a value that fails changes nothing
	case r.request.Again:
		err = r.forget(ctx, known)
	}
	if err != nil {
		return err
	}
	if r.plan.EngineConfig(r.spec.Connector).Merger != nil {
		if err := r.countCohorts(ctx, known); err != nil {
			return err
		}
	}
	r.report.Others, err = r.walk(ctx, "reading", r.request.Filter, known, func(e *Entry) error { return r.take(ctx, e) })
	if err != nil {
		return errors.Join(err, r.saveReceipts(ctx))
	}
	return r.flush(ctx)
}

func (r *replay) compile() error {
	// A letter that fails again stays where it is, so there is nothing to hold it back from.
	r.spec.Connector.DLQ.HoldFor = 0
	plan, problems := prepare.Compile(r.spec.Connector, r.request.Parts)
	if len(problems) > 0 {
		return errors.New(problems[0].Message)
	}
	registry, err := decode.NewRegistry(r.spec.Kafka.SchemaRegistry)
	if err != nil {
		return err
	}
	r.plan = plan
	r.preparer, err = plan.NewPreparer(registry)
	return err
}

// forget records the selected letters as not replayed. It runs before any write, so that if this
// replay is interrupted, one without Again resumes it.
func (r *replay) forget(ctx context.Context, known fates) error {
	if len(known) > 0 {
		forgetting := marker{queue: r.Queue, fate: Pending, lock: r.lock}
		_, err := r.walk(ctx, "forgetting", r.request.Filter, known, func(e *Entry) error {
			if e.Fate != Replayed || known.of(e.Place) == Pending {
				return nil
			}
			known.set(e.Place, Pending)
			return forgetting.add(ctx, e.Place)
		})
		if err == nil {
			err = forgetting.flush(ctx)
		}
		if err != nil {
			return err
		}
	}
	delete(known, Replayed) // or a repeat that the filter leaves out would still vouch for its record
	r.report.Forgot = true
	return nil
}

// wants reports whether a selected letter's fate lets it be sent.
func (r *replay) wants(e *Entry) bool {
	return e.Fate == Pending || r.request.Filter.Dismissed || r.corrected != nil
}

func (r *replay) take(ctx context.Context, e *Entry) error {
	if !r.wants(e) || e.Repeat {
		r.countLeftOut(e)
		return nil
	}
	prepared, err := r.prepare(ctx, e)
	switch {
	case err != nil:
		return err
	case prepared.Refused != nil:
		r.failAgain(e.Origin(), prepared.Cause)
		return nil
	case prepared.Dropped > 0:
		r.report.Dropped++
		if r.unrecorded = append(r.unrecorded, e.Place); len(r.unrecorded) < placesPerReceipt {
			return nil
		}
		return r.saveReceipts(ctx)
	}
	if err := r.makeRoom(ctx, e.Origin()); err != nil {
		return err
	}
	letter := &outgoing{origin: e.Origin(), place: e.Place, record: prepared.Frame, labels: prepared.Labels}
	if r.cohorts != nil {
		letter.cohort = r.cohorts.open(e, &prepared)
		letter.cohort.unread--
	}
	r.round.add(letter)
	r.sending++
	return nil
}

func (r *replay) countLeftOut(e *Entry) {
	switch {
	case r.wants(e):
		r.report.Repeats++
	case e.Fate == Dismissed:
		r.report.Dismissed++
	default:
		if r.report.AlreadyReplayed++; r.request.Again {
			r.report.KeptCorrected++
		}
	}
}

// makeRoom sends the round if it cannot take another letter. Groups that have more letters to come
// wait for the next round, unless they would fill over half of it.
func (r *replay) makeRoom(ctx context.Context, next Origin) error {
	limit := r.request.Memory / 4
	switch {
	case r.round.letters[next] != nil: // two records share coordinates if their topic was made again
		return r.flush(ctx)
	case r.round.bytes < limit:
		return nil
	}
	whole, unfinished := r.round.splitByGroup()
	if unfinished.bytes > limit/2 {
		return r.flush(ctx)
	}
	r.round = whole
	r.sending -= int64(unfinished.unsettled)
	err := r.flush(ctx)
	r.round = unfinished
	r.sending += int64(unfinished.unsettled)
	return err
}

// adopt prepares a letter that does not name its origin. If the connector has one topic, the record
// is routed as that topic. It keeps the DLQ's topic, partition and offset as its coordinates, so
// they cannot clash with those of a source record.
func (r *replay) adopt(record *connectors.Record) {
	if topics := r.spec.Connector.Topics; len(topics) == 1 {
		record.Topic = topics[0]
	}
	if !r.warnedOfNoOrigin {
		r.warnedOfNoOrigin = true
		r.spec.Note(fmt.Sprintf("some letters name neither their connector nor their origin; they are taken as this connector's, "+
			"routed as the topic %s, with their place in the DLQ for coordinates", record.Topic))
	}
}

func (r *replay) prepare(ctx context.Context, e *Entry) (prepared delivery.Intake, err error) {
	if !e.HasContext {
		r.adopt(&e.Record)
	}
	if r.corrected != nil && *r.corrected == e.Place {
		err = r.prepareCorrected(ctx, e, &prepared)
	} else {
		err = r.preparer.AddWithin(ctx, r.spec.Patience, &e.Record, &prepared)
	}
	if err != nil {
		err = fmt.Errorf("prepare the record %s: %w", e.Origin(), err)
	}
	return prepared, err
}

func (r *replay) failAgain(origin Origin, cause dlq.Cause) {
	r.report.FailedAgain++
	r.failures.count(cause, origin, time.Time{}, Pending)
}

// saveReceipts writes the receipts of r.unrecorded. It does so even after ctx has ended, or the
// next replay would repeat those letters.
func (r *replay) saveReceipts(ctx context.Context) error {
	unrecorded := r.unrecorded
	if r.unrecorded = nil; r.request.DryRun {
		return nil
	}
	fate := Replayed
	if r.corrected != nil {
		fate = Corrected
	}
	if err := r.writeReceipts(context.WithoutCancel(ctx), r.receiptsFor(unrecorded, fate)); err != nil {
		return fmt.Errorf("%w; the next replay may repeat up to %d letters", err, len(unrecorded))
	}
	return nil
}
