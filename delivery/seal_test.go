package delivery_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// sealedByTheClock writes offsets 0 to 2, which max_wait cut, and gets no answer.
func sealedByTheClock(t *testing.T) (*rig, *part, *delivery.Write) {
	r := newRig(t, exactlyOnce)
	p := r.assign(0, 0)
	r.admit(p, "a b a")
	r.wait(maxWait)
	r.expect("")
	equal(t, "wants a commit", r.WantsCommit(), true)
	r.commit()
	return r, p, r.expect("[0 1 2]")[0]
}

func TestTheNextOwnerSendsTheSameBatch(t *testing.T) {
	for name, change := range map[string]option{
		"the same config": exactlyOnce, "smaller batches": batchesOf(2), "other groups": groupedByKey, "another ordering": ordered(delivery.ByKey),
	} {
		t.Run(name, func(t *testing.T) {
			r, p, first := sealedByTheClock(t)
			p = r.crash(p, change)
			r.admit(p, "a b")
			r.expect("")
			r.admit(p, "a c d e f g")
			again := r.expect("[0 1 2]")[0]
			equal(t, "id", again.ID, first.ID)
			first.Seal.InDoubt = true
			equal(t, "seal", *again.Seal, *first.Seal)
		})
	}
}

func TestSealsOutlastABrokerThatGivesNoTopicID(t *testing.T) {
	r, p, first := sealedByTheClock(t)
	p.TopicID = [16]byte{}
	r.admit(r.crash(p), "a b a")
	equal(t, "id", r.expect("[0 1 2]")[0].ID, first.ID)
}

func TestOneCommitSealsEveryPartition(t *testing.T) {
	r := newRig(t, exactlyOnce, batchesOf(2))
	r.admit(r.assign(0, 0), "a b")
	r.admit(r.assign(1, 100), "a b")
	r.commit()
	r.expect("[0 1] [100 101]")
}

func TestASealWhoseAnswerIsLost(t *testing.T) {
	r := newRig(t, exactlyOnce, batchesOf(2))
	p := r.assign(0, 0)
	r.admit(p, "a b")
	r.store(r.Checkpoints(r.now)[0])
	r.expect("")
	landed := p.Assignment

	r.commit()
	first := r.expect("[0 1]")[0]

	r.restart(batchesOf(5))
	r.admit(r.takeOver(landed), "a b c")
	equal(t, "id", r.expect("[0 1]")[0].ID, first.ID)
}

func TestHalvesAreSealedToo(t *testing.T) {
	r := newRig(t, exactlyOnce, batchesOf(4))
	p := r.assign(0, 0)
	r.admit(p, "a b c d")
	r.commit()
	r.answer(r.expect("[0 1 2 3]")[0], wire.Rejected)
	r.expect("")
	r.commit()
	half := r.expect("[0 1]")[0]

	r.admit(r.crash(p), "a b c d")
	equal(t, "id", r.expect("[0 1]")[0].ID, half.ID)
}

func TestAMarkedRetryResendsTheWholeSealedBatch(t *testing.T) {
	r, _, first := sealedByTheClock(t)
	r.answer(first, wire.Delivered, mark(2, wire.Retry))
	r.wait(backoff)
	equal(t, "id", r.expect("[0 1 2]")[0].ID, first.ID)
}

func TestABatchIsInDoubtOnceAnAttemptMayHaveStoredIt(t *testing.T) {
	r, _, w := sealedByTheClock(t)
	for i, step := range []struct{ unwritten, inDoubt bool }{{true, false}, {false, true}, {true, true}} {
		r.Finish(r.now, w, wire.Result{Outcome: wire.Outcome{Verdict: wire.Retry, Unwritten: step.unwritten}})
		r.wait(backoff)
		w = r.expect("[0 1 2]")[0]
		equal(t, fmt.Sprint("in doubt after failure ", i+1), w.Seal.InDoubt, step.inDoubt)
	}
	r.answer(w, wire.Rejected)
	r.commit()
	equal(t, "a half is in doubt", r.expect("[0]")[0].Seal.InDoubt, false)
}

func TestAStopUnsealsABatchOnlyIfNothingWasStored(t *testing.T) {
	for _, unwritten := range []bool{false, true} {
		r, p, w := sealedByTheClock(t)
		r.Finish(r.now, w, wire.Result{Outcome: wire.Outcome{Verdict: wire.Fatal, Unwritten: unwritten}})
		r.Halt(r.now, p.Partition)
		r.commit()
		p, r.value = r.crash(p), []byte("mended")
		r.admitMany(p, 3)
		equal(t, "a changed config is taken", r.Err() == nil, unwritten)
	}
}

func TestASealStaysUntilItsDeadLettersAreWritten(t *testing.T) {
	r, p, first := sealedByTheClock(t)
	r.answer(first, wire.Delivered, mark(1, wire.Rejected))
	r.expectCommit(p, 0)
	r.admit(r.crash(p), "a b a")
	equal(t, "id", r.expect("[0 1 2]")[0].ID, first.ID)
}

func TestNothingOvertakesABatchThatASuccessorWouldSendAgain(t *testing.T) {
	r := newRig(t, exactlyOnce, batchesOf(1))
	p := r.assign(0, 0)
	r.admit(p, "a a")
	r.commit()
	r.answer(r.expect("[0]")[0], wire.Rejected)
	r.commit()
	r.expect("")

	r.post()
	equal(t, "wants a commit", r.WantsCommit(), true)
	r.expectCommit(p, 1)
	r.expect("[1]")
}

func TestABatchThatCannotBeRebuiltStopsTheConnector(t *testing.T) {
	for name, replay := range map[string]func(*rig, *part){
		"another strategy": func(r *rig, p *part) { r.admit(r.crash(p, latestPerKey), "a b a") },
		"a transform that changed or read the clock": func(r *rig, p *part) {
			r.value = []byte("other")
			r.admit(r.crash(p), "a b a")
		},
		"compaction of one record": func(r *rig, p *part) {
			p = r.crash(p)
			p.next++
			r.admit(p, "b a")
		},
		"compaction of them all": func(r *rig, p *part) {
			p = r.crash(p)
			p.next += 3
			r.admit(p, "a b")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, p, _ := sealedByTheClock(t)
			replay(r, p)
			r.expectFailure("offsets 0 to 2 no longer comes out the same")
			equal(t, "checkpoints", len(r.Checkpoints(r.now)), 0)
		})
	}
}

func TestDamagedSealsStopTheConnector(t *testing.T) {
	r, p, _ := sealedByTheClock(t)
	p.Metadata = p.Metadata[:len(p.Metadata)-2]
	r.crash(p)
	r.expectFailure("damaged or from a newer Holdfast")
	equal(t, "checkpoints", len(r.Checkpoints(r.now)), 0)
}

func TestRecordsReadAgainOnPurposeAreNew(t *testing.T) {
	for name, change := range map[string]func(*delivery.Assignment){
		"a reset that clears the metadata": func(a *delivery.Assignment) { a.Offset, a.Metadata = 0, "" },
		"a reset that keeps the metadata":  func(a *delivery.Assignment) { a.Offset = 0 },
		"a topic made again":               func(a *delivery.Assignment) { a.Offset, a.Committed, a.TopicID = 0, false, [16]byte{2} },
	} {
		t.Run(name, func(t *testing.T) {
			r, p, first := sealedByTheClock(t)
			r.answer(first, wire.Delivered)
			r.expectCommit(p, 3)
			change(&p.Assignment)
			r.admit(r.crash(p, batchesOf(3)), "a b a")
			r.commit()
			if again := r.expect("[0 1 2]")[0]; again.ID == first.ID || again.Seal.Stream == first.Seal.Stream {
				t.Fatalf("the sink would take %s of %s for a repeat", again.ID, again.Seal.Stream)
			}
		})
	}
}

func TestSwitchingTheGuaranteeOffLosesNothing(t *testing.T) {
	r, p, _ := sealedByTheClock(t)
	p = r.crash(p, atLeastOnce)
	r.admit(p, "a b a c d")
	equal(t, "delivered", len(r.run(0, takesAll)), 5)
	r.expectCommit(p, 5)
}

func TestSwitchingTheGuaranteeOnKeepsWhatIsRemembered(t *testing.T) {
	r, p := stuckAtThree(t)
	p = r.crash(p, exactlyOnce)
	r.admitMany(p, 1997)
	equal(t, "delivered", fmt.Sprint(r.run(0, takesAll)), "[3]")
	r.expectCommit(p, 2000)
}

func TestSealsWaitForRoomInTheMetadata(t *testing.T) {
	for name, c := range map[string]struct {
		limit int
		shape option
	}{
		"many batches":                   {4096, batchesOf(1)},
		"batches of scattered offsets":   {4096, groupedByKey},
		"many batches, a low limit":      {80, batchesOf(1)},
		"scattered offsets, a low limit": {200, groupedByKey},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, exactlyOnce, ordered(delivery.Unordered), batchesOf(100_000), c.shape)
			r.limit = c.limit
			p, records := r.assign(0, 0), 8*c.limit
			if r.cfg.GroupBy == nil {
				records = 1000
			}
			r.admit(p, strings.Repeat("a b c d ", records/4))
			equal(t, "delivered", len(r.run(time.Hour, takesAll)), records)
			r.expectCommit(p, int64(records))
		})
	}
}

func TestALimitWithNoRoomForASealStopsTheConnector(t *testing.T) {
	for _, records := range []int{0, 5} {
		r := newRig(t, exactlyOnce)
		r.limit = 20
		r.admitMany(r.assign(0, 0), records)
		r.commit()
		r.run(time.Minute, takesAll)
		r.expectFailure("offset.metadata.max.bytes")
	}
}

func TestASealedBatchThatCrashesThePluginIsNeverCut(t *testing.T) {
	r := newRig(t, exactlyOnce)
	p := r.assign(0, 0)
	r.admitMany(p, 10)
	equal(t, "delivered", len(r.run(time.Minute, answersFor(wire.Crashed, 2))), 0)

	_, err := r.Skip(r.now, p.Partition, 0, false)
	mentions(t, fmt.Sprint(err), "skip the whole batch")
	r.skip(p, 0, true)
	equal(t, "delivered", fmt.Sprint(r.run(time.Minute, answersFor(wire.Crashed, 2))), "[5 6 7 8 9]")
	equal(t, "dead letters", fmt.Sprint(r.letters), "[0 1 2 3 4]")
}

func TestAHandOverLeavesNoSealOnABatchThatWasNeverSent(t *testing.T) {
	r := newRig(t, exactlyOnce, batchesOf(2))
	p := r.assign(0, 0)
	r.admit(p, "a b c d e f")
	r.commit()
	first := r.expect("[0 1]")[0]
	r.Halt(r.now, p.Partition)
	r.answer(first, wire.Delivered)
	r.commit()

	r.admit(r.crash(p, batchesOf(3)), "x y z")
	r.commit()
	r.expect("[2 3 4]")
}

func TestMovingOnKeepsWhatIsSettledAndSealedBeyondTheLogsStart(t *testing.T) {
	r := newRig(t, exactlyOnce, batchesOf(2), ordered(delivery.Unordered))
	p := r.assign(0, 0)
	r.admit(p, "a b c d e f")
	r.commit()
	sent := r.expect("[0 1] [2 3] [4 5]")
	r.answer(sent[1], wire.Delivered)
	r.commit()

	p = r.crash(p)
	p.next = 2
	r.MoveOn(r.now, p.Partition, p.next)
	r.admit(p, "c d e f")
	again := r.expect("[4 5]")[0]
	equal(t, "id", again.ID, sent[2].ID)
	r.answer(again, wire.Delivered)
	r.expectCommit(p, 6)
}

func TestRestoredHalvesKeepTheirOrderThoughTheirOffsetsInterleave(t *testing.T) {
	const keys = "a b c b d" // 3 replaces 1, so the halves are 0 and 2, and then 1, 3 and 4
	r := newRig(t, exactlyOnce, latestPerKey)
	p := r.assign(0, 0)
	r.admit(p, keys)
	r.commit()
	r.answer(r.expect("[0 2 3 4]")[0], wire.Rejected)
	r.commit()
	r.expect("[0 2]")

	p = r.crash(p, batchesOf(3))
	r.admit(p, keys)
	r.commit()
	r.answer(r.expect("[0 2]")[0], wire.Rejected)
	r.commit()
	r.answer(r.expect("[0]")[0], wire.Delivered)
	r.commit()
	r.expect("[2]")

	p = r.crash(p)
	r.admit(p, keys[2:])
	equal(t, "delivered", fmt.Sprint(r.run(maxWait, takesAll)), "[1 2 3 4]")
}

func TestEnginesWithoutASeedHaveLineagesOfTheirOwn(t *testing.T) {
	ids := map[string]bool{}
	for range 2 {
		r := newRig(t)
		r.Engine = delivery.New(delivery.Config{ExactlyOnce: true}, r.now)
		r.admit(r.assign(0, 0), "a")
		r.expect("")
		r.commit()
		ids[r.expect("[0]")[0].ID] = true
	}
	equal(t, "ids", len(ids), 2)
}
