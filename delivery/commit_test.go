package delivery_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

func TestBufferedRecordsHoldTheCommit(t *testing.T) {
	r := newRig(t, batchesOf(5))
	p := r.assign(0, 10)
	r.admitMany(p, 4)
	r.expect("")
	r.expectCommit(p, 10)

	r.admitMany(p, 1)
	w := r.expect("[10 11 12 13 14]")[0]
	r.expectCommit(p, 10)
	r.answer(w, wire.Delivered)
	r.expectCommit(p, 15)
	equal(t, "checkpoints with nothing new", len(r.Checkpoints(r.now)), 0)
}

func TestWithBatchesOfOneCommitsFollowDelivery(t *testing.T) {
	r := newRig(t, batchesOf(1))
	p := r.assign(0, 0)
	r.admitMany(p, 3)
	for offset := range int64(3) {
		r.answer(r.expect(fmt.Sprintf("[%d]", offset))[0], wire.Delivered)
		r.expectCommit(p, offset+1)
	}
}

func TestABufferClosesAtItsAge(t *testing.T) {
	r := newRig(t)
	p := r.assign(0, 0)
	r.admit(p, "a")
	r.wait(maxWait - ms)
	r.admit(p, "b")
	r.expect("")
	r.wait(ms)
	r.expect("[0 1]")
}

func TestGapsAndDroppedRecordsLeaveNoLag(t *testing.T) {
	r := newRig(t)
	p := r.assign(0, 0)
	r.Admit(r.now, p.Partition, &delivery.Intake{Dropped: 3, Position: 40, Fetched: r.now})
	r.expectCommit(p, 40)
}

func TestADeadLetterHoldsTheCommitUntilTheDLQHasIt(t *testing.T) {
	r := newRig(t)
	p := r.assign(0, 0)
	refused := r.pack(nil, p, "a")
	r.Admit(r.now, p.Partition, &delivery.Intake{Refused: refused, Cause: dlq.Cause{Kind: dlq.KindUndecodable}, Position: 1, Fetched: r.now})
	r.Posted(r.now, r.NextPost(r.now), []error{errors.New("no such topic")})
	r.expectCommit(p, 0)

	r.wait(backoff)
	r.post()
	r.expectCommit(p, 1)
}

func TestARevokeLeavesOtherPartitionsTheirBuffers(t *testing.T) {
	r := newRig(t)
	stays, leaves := r.assign(0, 0), r.assign(1, 100)
	r.admit(stays, "a b")
	r.admit(leaves, "c d")

	r.Drain(r.now, leaves.Partition)
	r.answer(r.expect("[100 101]")[0], wire.Delivered)
	equal(t, "drained", r.Drained(leaves.Partition), true)
	r.expectCommit(leaves, 102)
	r.Drop(r.now, leaves.Partition)

	r.admit(stays, "e f g")
	r.expect("[0 1 2 3 4]")
}

func TestAFormerOwnersResultChangesNothing(t *testing.T) {
	r := newRig(t, batchesOf(2), ordered(delivery.Unordered))
	old := r.assign(0, 0)
	r.admit(old, "a b c")
	stale := r.expect("[0 1]")[0]
	r.Drop(r.now, old.Partition)

	p := r.assign(0, 0)
	r.admit(p, "a b")
	r.expect("[0 1]")
	r.answer(stale, wire.Delivered)
	r.expectCommit(p, 0)
	r.wait(maxWait)
	r.expect("")
}

// stuckAtThree delivers all of offsets 0 to 1999 but 3, and commits.
func stuckAtThree(t *testing.T) (*rig, *part) {
	r := newRig(t, ordered(delivery.ByKey), batchesOf(1))
	p := r.assign(0, 0)
	r.admitMany(p, 2000)
	equal(t, "delivered", len(r.run(time.Minute, answersFor(wire.Retry, 3))), 1999)
	r.expectCommit(p, 3)
	return r, p
}

func TestRecordsSettledBeyondTheHeldOffsetAreRemembered(t *testing.T) {
	r, p := stuckAtThree(t)
	p = r.crash(p)
	r.admitMany(p, 1997)
	equal(t, "delivered again", fmt.Sprint(r.run(time.Minute, takesAll)), "[3]")
	equal(t, "remembered", r.totals.Remembered, 1996)
	r.expectCommit(p, 2000)
}

func TestWhatIsRememberedSurvivesASecondCrash(t *testing.T) {
	r, p := stuckAtThree(t)
	p = r.crash(p)
	r.admitMany(p, 10)
	r.commit()
	p = r.crash(p)
	r.admitMany(p, 1997)
	equal(t, "delivered again", fmt.Sprint(r.run(time.Minute, takesAll)), "[3]")
}

func TestMetadataThatDoesNotBelongIsIgnored(t *testing.T) {
	for name, change := range map[string]func(*delivery.Assignment){
		"foreign":              func(a *delivery.Assignment) { a.Metadata = `{"owner":"another tool"}` },
		"cut short":            func(a *delivery.Assignment) { a.Metadata = a.Metadata[:len(a.Metadata)-3] },
		"damaged":              func(a *delivery.Assignment) { a.Metadata = a.Metadata[:14] + "x" + a.Metadata[15:] },
		"of a later version":   func(a *delivery.Assignment) { a.Metadata = strings.Replace(a.Metadata, "hf1", "hf2", 1) },
		"from before a reset":  func(a *delivery.Assignment) { a.Offset = 0 },
		"of another partition": func(a *delivery.Assignment) { a.Partition = 1 },
		"of an earlier topic":  func(a *delivery.Assignment) { a.TopicID = [16]byte{2} },
	} {
		t.Run(name, func(t *testing.T) {
			r, p := stuckAtThree(t)
			change(&p.Assignment)
			equal(t, "of another topic", p.OfAnotherTopic(), name == "of an earlier topic")
			p = r.crash(p)
			r.admitMany(p, 100)
			equal(t, "delivered", len(r.run(time.Minute, takesAll)), 100)
		})
	}
}

func everyTenthIsStuck(offsets []int64) wire.Verdict {
	if offsets[0]%10 == 0 {
		return wire.Retry
	}
	return wire.Delivered
}

func TestALowerLimitCutsTheMapTowardsRepeats(t *testing.T) {
	r := newRig(t, ordered(delivery.ByKey), batchesOf(1))
	p := r.assign(0, 0)
	r.admitMany(p, 1000)
	r.run(time.Second, everyTenthIsStuck)
	r.limit = 100
	r.expectCommit(p, 0)
	equal(t, "wants more", r.Wants(p.Partition), false)
	equal(t, "paused for", r.status(p).Paused, "metadata")

	p = r.crash(p)
	r.admitMany(p, 1000)
	stuck := 0
	for _, offset := range r.run(time.Minute, takesAll) {
		if offset%10 == 0 {
			stuck++
		}
	}
	equal(t, "stuck records delivered", stuck, 100)
	atLeast(t, "remembered", r.totals.Remembered, 300)
}

func TestIntakeSlowsBeforeTheMapMustBeCut(t *testing.T) {
	r := newRig(t, ordered(delivery.ByKey), batchesOf(1), inFlight(1000))
	p := r.assign(0, 0)
	for r.Wants(p.Partition) {
		r.admitMany(p, 500)
		r.run(0, everyTenthIsStuck)
	}
	equal(t, "paused for", r.status(p).Paused, "metadata")
	r.expectCommit(p, 0)

	read := p.next
	p = r.crash(p)
	r.admitMany(p, int(read))
	equal(t, "remembered", r.totals.Remembered, read*9/10)
}

func TestACommitReachesPastWhatItHasAsSettledOrSealed(t *testing.T) {
	reach := func(a delivery.Assignment) string { return fmt.Sprint(a.Reach()) }
	for want, guarantee := range map[string]option{"12 true": atLeastOnce, "13 true": exactlyOnce} {
		r := newRig(t, guarantee, ordered(delivery.Unordered), batchesOf(1))
		p := r.assign(0, 10)
		r.commit()
		equal(t, "at first", reach(p.Assignment), "10 true")
		r.admitMany(p, 3)
		r.commit()
		r.answer(r.expect("[10] [11] [12]")[1], wire.Delivered)
		r.commit()
		equal(t, "reach", reach(p.Assignment), want)

		reset, damaged := p.Assignment, p.Assignment
		reset.Offset, damaged.Metadata = 3, p.Metadata[:12]
		equal(t, "after a reset", reach(reset), "3 false")
		equal(t, "damaged", reach(damaged), "10 false")
	}
}

func TestAnEmptyConfigDelivers(t *testing.T) {
	r := newRig(t)
	r.Engine = delivery.New(delivery.Config{}, r.now)
	p := r.assign(0, 0)
	r.admit(p, "a b c")
	equal(t, "wants more", r.Wants(p.Partition), true)
	r.answer(r.expect("[0 1 2]")[0], wire.Retry)
	equal(t, "delivered", len(r.run(time.Second, takesAll)), 3)
	r.expectCommit(p, 3)
}

func TestAnIntakeWithoutAPositionStillMovesTheCommit(t *testing.T) {
	r := newRig(t, batchesOf(1))
	p := r.assign(0, 0)
	r.Admit(r.now, p.Partition, &delivery.Intake{Frame: r.pack(nil, p, "a"), Fetched: r.now})
	r.run(time.Second, takesAll)
	r.expectCommit(p, 1)
}

func TestAnUnknownOrderingStopsTheEngine(t *testing.T) {
	newRig(t, ordered("keys")).expectFailure("not an ordering")
}

type dropsTheFirst struct{ into []int }

func (d dropsTheFirst) Fold(sources []byte) ([]byte, []int) {
	_, rest := wire.Next(sources)
	return rest, d.into
}

func TestAStrategyThatLosesTrackOfRecordsSendsNothing(t *testing.T) {
	for _, into := range [][]int{nil, {0}} {
		func() {
			defer func() { mentions(t, fmt.Sprint(recover()), "an index for each source record") }()
			r := newRig(t, batchesOf(2), func(c *delivery.Config) { c.Strategy = dropsTheFirst{into} })
			r.admit(r.assign(0, 0), "a b")
			r.writes()
		}()
	}
}
