package buffering

import (
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// touch is told of each record that a buffer gets.
func (bs *Buffers) touch(b *batch.Batch, from *batch.Partition) {
	if bs.cfg.MaxIdle > 0 {
		now := bs.store.Now()
		b.Idle.Since, b.Idle.Paused, b.Idle.From = now, from.PausedFor(now), from
	}
}

// closeIdle closes the buffers that have reached max_idle. The time for which a
// partition was paused does not count, since the next record may have been waiting in Kafka.
func (bs *Buffers) closeIdle() {
	now := bs.store.Now()
	for b, due := bs.idle.Soonest(); due <= now; b, due = bs.idle.Soonest() {
		idle, from := &b.Idle, b.Idle.From
		paused := from.PausedFor(now) - idle.Paused
		switch maxWait, _ := b.Timer.Due(); {
		case maxWait < due:
			bs.Close(b, status.ClosedMaxWait)
		case from.Phase != batch.Reading || now-idle.Since-paused >= bs.cfg.MaxIdle:
			bs.Close(b, status.ClosedMaxIdle)
		default:
			// The least step keeps a buffer that was nearly idle from waking the engine all through a pause.
			bs.idle.Set(&idle.Timer, b, max(idle.Since+paused+bs.cfg.MaxIdle, now+bs.cfg.MaxIdle/8))
		}
	}
}
