package sim

import (
	"errors"
	"slices"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
)

var errDLQ = errors.New("the DLQ is down")

type posted struct {
	post    *delivery.Post
	entries []*entry
	errs    []error
}

// post writes one round of dead letters.
func (k *worker) post() {
	var round []posted
	for post := k.engine.NextPost(k.now()); post != nil; post = k.engine.NextPost(k.now()) {
		if err := post.Load(); err != nil {
			k.after(k.upTo(5*ms), func() { k.engine.Posted(k.now(), post, nil) })
			continue
		}
		p := posted{post, k.entriesIn(post.Frame, true), make([]error, post.Count)}
		k.log("w%d posts %v as %s", k.id, p.entries, post.Cause.Kind)
		k.checkLetters(p)
		round = append(round, p)
	}
	k.after(k.upTo(pick(k.random, 5*ms, 100*ms)), func() {
		for _, p := range round {
			k.storeLetters(p)
		}
		k.after(k.upTo(5*ms), func() {
			k.posting = false
			for _, p := range round {
				k.reportLetters(p)
			}
		})
	})
}

func (k *worker) storeLetters(p posted) {
	for i, e := range p.entries {
		if k.fault(k.DLQFails) {
			p.errs[i] = errDLQ
		}
		if p.errs[i] == nil || k.chance(.2) {
			e.letters++
		}
	}
	if slices.Contains(p.errs, errDLQ) {
		k.saw("DLQ failed")
		if slices.Contains(p.errs, nil) {
			k.saw("DLQ failed in part")
		}
	}
}

func (k *worker) reportLetters(p posted) {
	k.log("w%d posted %v: %v", k.id, p.entries, p.errs)
	for i, e := range p.entries {
		if p.errs[i] == nil {
			e.settle()
		}
	}
	k.engine.Posted(k.now(), p.post, p.errs)
	if k.fault(k.Doubled) {
		k.saw("doubled DLQ answer")
		k.after(k.upTo(50*ms), func() { k.engine.Posted(k.now(), p.post, make([]error, p.post.Count)) })
	}
}

func (k *worker) checkLetters(p posted) {
	kind := p.post.Cause.Kind
	k.saw(kind)
	if len(p.entries) != p.post.Count || !k.hasDLQ {
		k.violate("exact bytes", "a post of %d records says %d, with a DLQ: %v", len(p.entries), p.post.Count, k.hasDLQ)
	}
	for _, e := range p.entries {
		justified := e.blamed
		switch kind {
		case dlq.KindRejected:
			justified = justified || e.metSpell && k.mayDrain(e)
		case dlq.KindMerge:
			justified = e.nature == unmergeable
		case dlq.KindSkipped:
			justified = e.skipped
		case dlq.KindGaveUp:
			justified = k.Policy.GiveUpAfter > 0 && e.failures > 0 && k.elapsed-e.firstFailed >= k.Policy.GiveUpAfter
		}
		if e.followsALetter() {
			k.saw("repeat in the DLQ")
			justified = true
		}
		if !e.pending || !justified {
			k.violate("only records at fault reach the DLQ", "%v was posted as %s", e.record, kind)
		}
		if !e.lettered && e.survivor != nil && e.survivor != e {
			k.saw("replaced record in the DLQ")
			if !slices.Contains(p.entries, e.survivor) && (!k.Merging || !e.survivor.tenure.halted) && !k.mayCutHalves() {
				k.violate("one fate", "%v was posted without %v, which replaced it", e.record, e.survivor.record)
			}
		}
		e.lettered = true
	}
}

// mayBeLetter says that the engine may have condemned the record, although it
// has not been asked for its posts yet.
func (e *entry) mayBeLetter() bool {
	return e.pending && (e.blamed || e.metSpell || e.skipped || e.failures > 0 && e.tenure.worker.Policy.GiveUpAfter > 0)
}

func (k *worker) holdsRecordAtFault() bool {
	return slices.ContainsFunc(k.owned(), func(t *tenure) bool {
		return slices.ContainsFunc(t.entries, func(e entry) bool { return e.pending && (e.blamed || e.metSpell) })
	})
}
