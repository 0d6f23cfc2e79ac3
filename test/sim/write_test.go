package sim

import (
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// call is one write, from its start to the engine's hearing of its result.
type call struct {
	write         *delivery.Write
	hash          uint64
	sent, sources []*entry
	// killed says that another write crashed the plugin meanwhile.
	killed, answered bool
	result           wire.Result
	// inSpell says that it was rejected along with everything else.
	inSpell    bool
	answeredAt time.Duration
}

func (k *worker) entriesIn(frame []byte, originals bool) (entries []*entry) {
	for _, r := range k.recordsIn(frame, originals) {
		entries = append(entries, k.entryOf(r))
	}
	return entries
}

func (k *worker) entryOf(r *record) *entry {
	t := k.tenures[r.log.partition]
	if t == nil {
		k.violate("a former owner changes nothing", "w%d sent %v after dropping its partition", k.id, r)
	}
	return &t.entries[r.index]
}

func (k *worker) startWrite(write *delivery.Write) {
	var sources []byte
	if write.Pieces != nil {
		sources = k.peek(write)
	} else if k.SpoolLimit > 0 {
		for _, record := range write.Sources() {
			sources = append(sources, record...)
		}
	}
	c := &call{write: write, hash: xxh3.Hash(write.Frame)}
	if k.Merging {
		k.readMerged(c)
	} else {
		c.sent = k.entriesIn(write.Frame, false)
	}
	switch {
	case write.Probe:
		k.saw("probe")
	case k.Merging:
	case k.SpoolLimit > 0:
		c.sources = k.entriesIn(sources, false)
	case k.LatestPerKey:
		c.sources = k.entriesIn(k.sources[&write.Frame[0]], false)
	default:
		c.sources = c.sent
	}
	if k.trace != nil {
		k.log("w%d writes %.6s %v of %v, attempt %d", k.id, write.ID, c.sent, c.sources, write.Attempt)
	}
	k.checkBatch(c)
	if k.checkClosed(c); !k.Merging {
		k.checkSurvivors(c)
	}
	k.checkOrder(c)
	if k.calls = append(k.calls, c); len(k.calls) > k.MaxInFlight {
		k.violate("max_in_flight", "%d writes at once", len(k.calls))
	} else if len(k.calls) == k.MaxInFlight {
		k.saw("every slot in use")
	}

	k.checkPace(write)
	k.after(k.upTo(k.SinkLatency), func() {
		if write.Pieces == nil {
			k.answer(c)
		} else if _, err := readPieces(write); err == nil {
			if k.answer(c); k.Records%2 == 0 {
				k.engine.DoneReading(write)
			}
		} else {
			c.answered, c.result = true, wire.Result{}
		}
		c.result.Stored = int64(len(write.Frame) / 3)
		latency := k.SinkLatency / 4
		if k.fault(.05) {
			latency = faultyTime / 2
		}
		k.after(k.upTo(latency), func() { k.finish(c) })
	})
}

func (k *worker) finish(c *call) {
	if k.trace != nil {
		k.log("w%d hears of %.6s %v: %v", k.id, c.write.ID, c.sent, c.result)
	}
	k.calls = slices.DeleteFunc(k.calls, func(other *call) bool { return other == c })
	k.sawFatal = k.sawFatal || c.result.Verdict == wire.Fatal
	splits, delivered := k.totals.Splits, k.totals.Delivered
	k.engine.Finish(k.now(), c.write, c.result)
	k.learn(c, k.totals.Delivered-delivered)
	k.learnOfHold(c)
	if k.totals.Splits > splits {
		k.saw("batch split")
	}
	if k.fault(k.Doubled) {
		k.saw("doubled result")
		k.after(k.upTo(100*ms), func() {
			k.engine.Finish(k.now(), c.write, wire.Result{Outcome: wire.Outcome{Verdict: wire.Delivered}})
		})
	}
	if c.result.Verdict == wire.Crashed && len(c.sources) > 0 {
		k.callOperator(c)
	}
}

// verdictsOf reads a result by the table of what a sink may say. With doubted,
// rejected records go again.
func (k *worker) verdictsOf(c *call, doubted bool) (verdicts map[*entry]wire.Verdict, delivered int64, retried bool) {
	verdicts = make(map[*entry]wire.Verdict, len(c.sent))
	marks, again := c.result.Marks, map[int]bool{}
	for i, e := range c.sent {
		verdict, marked := c.result.Verdict, len(marks) > 0 && marks[0].Index == i
		if marked {
			verdict, marks = marks[0].Verdict, marks[1:]
		}
		resent := verdict != wire.Delivered && (verdict != wire.Rejected || !marked && k.Policy.Isolate || doubted)
		if retried = retried || resent; again[e.domain] && !resent {
			k.saw("went again for order")
			verdict = wire.Retry
		}
		if verdicts[e] = verdict; resent && e.domain != unordered && !k.ExactlyOnce {
			again[e.domain] = true
		}
		if verdict == wire.Delivered {
			delivered++
		}
	}
	return verdicts, delivered, retried
}

// learn applies a result to the model. counted is how many records the engine took as delivered.
func (k *worker) learn(c *call, counted int64) {
	if c.write.Probe {
		return
	}
	verdicts, delivered, retried := k.verdictsOf(c, false)
	// A batch that begins with a rejection may have met the end of an outage, and the engine may choose.
	if marks := c.result.Marks; counted < delivered && k.Policy.HoldFor > 0 && !k.ExactlyOnce && len(marks) > 0 && marks[0] == markAs(0, wire.Rejected) {
		verdicts, _, retried = k.verdictsOf(c, true)
	}

	poisoned := slices.ContainsFunc(c.sent, func(e *entry) bool { return e.nature != healthy })
	for _, e := range c.sources {
		if e.tenure.dropped {
			k.saw("result for a dropped partition")
		}
		verdict := verdicts[e.survivor]
		if verdict == wire.Delivered && (!retried || !k.ExactlyOnce) {
			e.settle()
			k.learnOfDelivery(e)
			k.witness = e.tenure
			continue
		}
		if e.failures++; e.failures == 1 {
			e.firstFailed = k.elapsed
		}
		if verdict == wire.Rejected || verdict == wire.Crashed {
			e.blamed = e.blamed || e.survivor.nature != healthy || poisoned && !k.Policy.Isolate
		}
	}
}

// callOperator skips a batch that crashes the plugin, in the two cases where the
// engine must not isolate it: it is sealed, or there is no other record with
// which to see that the plugin works at all.
func (k *worker) callOperator(c *call) {
	head := c.sources[0]
	for _, e := range c.sources {
		if e.tenure == head.tenure && e.offset < head.offset || e == e.tenure.head() {
			head = e
		}
	}
	t := head.tenure
	if !k.healed || t.leaving || head.failures < 5 || !c.has(crashes) {
		return
	}
	if !k.ExactlyOnce {
		if k.witness != nil && !k.witness.leaving {
			return
		}
		for i := range t.entries {
			// Neither a repeat nor a part of a merged group can be a probe.
			if e := &t.entries[i]; e.pending && e.nature == healthy && !k.Merging && e.behind == nil && !e.blamed && e.call != head.call {
				return
			}
		}
	}
	if !k.hasDLQ {
		k.HasDLQ = true
		k.shutDown()
	}
	t.skip(head, true)
}
