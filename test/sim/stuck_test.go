package sim

import "time"

// patience is longer than a healthy batch can wait for its turn. That may come after
// one attempt of every other batch, with a round of other writes before each.
func (w *world) patience() time.Duration {
	return 4*time.Second + 20*time.Duration(w.Records)*w.SinkLatency
}

func (k *worker) isStuck(e *entry) bool {
	return !k.sink.unstuck && int(e.log.partition) < k.StuckPartitions
}

// watchHealthyPartitions demands that the partitions which are not stuck keep
// moving. Once they are done, the others work too.
func (w *world) watchHealthyPartitions(progressBefore int64, since time.Duration) {
	progress, done := int64(w.started), true
	for _, l := range w.logs[w.StuckPartitions:] {
		t := l.owner
		if t == nil {
			done = false
			continue
		}
		progress += 2*int64(t.next) - t.pending
		done = done && t.position == l.end && (t.pending == 0 || w.Limits.MaxWait == endlessWait)
	}
	if progress != progressBefore {
		since = w.elapsed
	}
	switch {
	case done:
		w.saw("healthy beside stuck")
		w.sink.unstuck = true
	case w.elapsed-since > min(w.patience(), time.Minute):
		w.violate("no starvation", "the healthy partitions wait for the stuck ones: %s", w.describe())
	default:
		w.after(time.Second, func() { w.watchHealthyPartitions(progress, since) })
	}
}
