package pipeline

import (
	"errors"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

const (
	buffered    = "aggregation: {max_wait: 1h}"
	singly      = "aggregation: {max_records: 1}"
	exactlyOnce = ", delivery: {guarantee: exactly_once}"
)

func sinkIsDown(w *world) { w.verdict = wire.Retry }
func sinkIsUp(w *world)   { w.verdict = wire.Delivered }

func TestARevocationFlushesAndCommitsOnlyItsPartition(t *testing.T) {
	scenario(t, buffered, func(r *rig) {
		r.assign(0, 1)
		r.fetch(0, 2)
		r.fetch(1, 2)
		took := r.revoke(0)
		r.expect(2, 0, 1)
		if w := r.after(0); took != 0 || w.committed[1] != 100 || len(w.fetching) != 1 {
			r.Errorf("it took %v, and left %+v", took, w)
		}
	})
}

func TestARevocationStopsWritingInTimeForTheLastWriteToCount(t *testing.T) {
	scenario(t, singly, func(r *rig) {
		r.set(func(w *world) { w.latency = 10 * time.Second })
		r.assign(0)
		r.fetch(0, 5)
		// No write starts after 18 of the 30 seconds.
		if took := r.revoke(0); took != 20*time.Second {
			r.Errorf("it took %v", took)
		}
		r.after(time.Minute)
		r.expect(2, 0, 1)
	})
}

func TestALostPartitionsLateResultCommitsNothing(t *testing.T) {
	scenario(t, singly, func(r *rig) {
		r.set(func(w *world) { w.latency = time.Second })
		r.assign(0)
		r.fetch(0, 3)
		r.listener.Lost([]connectors.TopicPartition{name(0)})
		r.assign(0)
		r.after(time.Minute)
		r.expect(0, 0)
	})
}

func TestNothingIsWrittenWhileTheWorkerIsOutOfItsGroup(t *testing.T) {
	scenario(t, singly, func(r *rig) {
		r.assign(0)
		r.set(func(w *world) { w.joined = false })
		r.fetch(0, 1)
		r.after(time.Minute)
		r.expect(0)
		r.set(func(w *world) { w.joined = true })
		r.after(2 * time.Second)
		r.expect(1, 0)
	})
}

func TestAStopFlushesCommitsAndCloses(t *testing.T) {
	for _, guarantee := range []string{"", exactlyOnce} {
		scenario(t, buffered+guarantee, func(r *rig) {
			r.assign(0)
			r.fetch(0, 2)
			if took, err := r.shutDown(); took != 0 || err != nil || !r.after(0).sinkClosed || r.pipeline.Status().State != status.Stopped {
				r.Errorf("it took %v, with the error %v", took, err)
			}
			r.expect(2, 0, 1)
		})
	}
}

func TestAStopKeepsItsDeadlineAndHoldsTheOffset(t *testing.T) {
	for want, trouble := range map[time.Duration]func(*world){
		15 * time.Second:         sinkIsDown,
		22500 * time.Millisecond: func(w *world) { w.latency = time.Hour },
		25 * time.Second:         func(w *world) { w.commitErr = errors.New("no coordinator") },
	} {
		scenario(t, buffered, func(r *rig) {
			r.assign(0)
			r.set(trouble)
			r.fetch(0, 2)
			if took, err := r.shutDown(); took != want || err != nil || r.after(0).committed[0] != 0 {
				r.Errorf("it took %v, not %v, with the error %v, and left %+v", took, want, err, r.after(0))
			}
		})
	}
}

func TestAFailureCommitsWhatWasDeliveredAndKeepsItsHoldOnShow(t *testing.T) {
	for words, verdict := range map[string]wire.Verdict{"the sink cannot go on": wire.Fatal, "there is no DLQ": wire.Rejected} {
		scenario(t, singly, func(r *rig) {
			r.assign(0)
			r.fetch(0, 2)
			r.set(func(w *world) { w.verdict = verdict })
			r.fetch(0, 1)
			r.expectFailure(<-r.ended, words)
			r.expect(2, 0, 1)
			if shown := r.pipeline.Status(); len(shown.Partitions) != 0 || len(shown.HeldAtFailure) != 1 || shown.HeldAtFailure[0].Hold.Offset != 2 {
				r.Errorf("it shows %+v", shown)
			}
		})
	}
}

func TestAFailureOfTheGroupStillFlushes(t *testing.T) {
	scenario(t, buffered, func(r *rig) {
		r.assign(0)
		r.fetch(0, 1)
		r.fatal <- errors.New("not authorised")
		r.expectFailure(<-r.ended, "not authorised")
		r.expect(1, 0)
	})
}

func TestARejectedRecordSettlesThroughTheDLQ(t *testing.T) {
	scenario(t, singly+", dlq: {topic: dead}", func(r *rig) {
		r.set(func(w *world) { w.verdict = wire.Rejected })
		r.assign(0)
		r.fetch(0, 2)
		if w := r.after(time.Second); w.letters != 2 || len(r.pipeline.Status().RecentDeadLetters) != 2 {
			r.Errorf("the DLQ has %d letters", w.letters)
		}
		r.expect(2)
	})
}

func TestCommitsThatKeepFailingStallTheConnectorUntilOneSucceeds(t *testing.T) {
	scenario(t, singly, func(r *rig) {
		r.assign(0)
		r.set(func(w *world) { w.commitErr = errors.New("no coordinator") })
		r.fetch(0, 1)
		if r.after(time.Minute); !r.pipeline.Status().Stalled {
			r.Error("it is not stalled")
		}
		r.set(func(w *world) { w.commitErr = nil })
		if r.after(time.Second); !r.pipeline.Status().Ready {
			r.Error("it is not ready again")
		}
		r.expect(1, 0)
	})
}

func TestAPauseKeepsAFetchedChunkForTheResume(t *testing.T) {
	scenario(t, singly, func(r *rig) {
		r.assign(0)
		r.pipeline.SetPaused(true)
		r.fetch(0, 2)
		r.after(time.Minute)
		r.expect(0)
		r.pipeline.SetPaused(false)
		r.after(time.Second)
		r.expect(2, 0, 1)
	})
}

var retentionPassed = kafka.LogGone{Reason: "retention", Start: 10, End: 20, Resume: 10, TopicID: [16]byte{1}}

func TestALostLogFailsOnlyAfterItsLastCopiesAreDelivered(t *testing.T) {
	scenario(t, buffered, func(r *rig) {
		r.set(sinkIsDown)
		r.assign(0)
		r.fetch(0, 2)
		r.loseLog(retentionPassed)
		if r.after(time.Hour); r.pipeline.Status().State != status.Running {
			r.Fatal("it did not wait for the sink")
		}
		r.set(sinkIsUp)
		r.expectFailure(<-r.ended, "retention")
		r.expect(2, 0, 1)
	})
}

func TestALostLogIsReadOnFromWhereThePolicySays(t *testing.T) {
	madeAgain := kafka.LogGone{Reason: "made again", End: 20, TopicID: [16]byte{2}}
	for _, c := range []struct {
		policy string
		gone   kafka.LogGone
		next   int64
	}{{"earliest", retentionPassed, 10}, {"latest", retentionPassed, 20}, {"earliest", madeAgain, 0}, {"latest", madeAgain, 20}} {
		scenario(t, buffered+", offset_out_of_range: "+c.policy, func(r *rig) {
			r.assign(0)
			r.fetch(0, 2)
			r.loseLog(c.gone)
			r.fetch(0, 1)
			r.after(2 * time.Hour)
			r.expect(c.next+1, 0, 1, c.next)
		})
	}
}

func TestADeletedTopicsRecordsNeedNoCommit(t *testing.T) {
	scenario(t, buffered+exactlyOnce, func(r *rig) {
		r.assign(0)
		r.fetch(0, 2)
		r.set(func(w *world) { w.commitErr = kafka.ErrUnknownTopic })
		r.pipeline.deleted([]connectors.TopicPartition{name(0)})
		r.expect(0, 0, 1)
		if _, err := r.shutDown(); err != nil {
			r.Error(err)
		}
	})
}

func TestGivingUpTheLastCopiesOfRecordsIsAFailure(t *testing.T) {
	for _, giveUp := range []func(*rig){func(r *rig) { r.stop() }, func(r *rig) { r.revoke(0) }} {
		scenario(t, buffered, func(r *rig) {
			r.set(sinkIsDown)
			r.assign(0)
			r.fetch(0, 2)
			r.loseLog(retentionPassed)
			giveUp(r)
			r.expectFailure(<-r.ended, "2 records of t/0, from offset 0, are lost")
		})
	}
}
