package delivery

import (
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/sealer"
)

// Checkpoint is what to commit for one partition.
type Checkpoint struct {
	Partition *Partition
	Offset    int64
	Metadata  string

	serial uint64
}

// WantsCommit says that batches are waiting for a commit, which should
// therefore not wait for the interval.
func (e *Engine) WantsCommit() bool { return e.sealer.WantsCommit() }

// Checkpoints returns what has changed since Kafka's last acknowledgement.
// Commit one call's checkpoints before asking for more.
func (e *Engine) Checkpoints(now time.Time) (checkpoints []Checkpoint) {
	e.setTime(now)
	e.sealer.BeginCommit()
	for _, p := range e.partitions {
		if c, due := p.stream.Checkpoint(); due {
			checkpoints = append(checkpoints, Checkpoint{Partition: p, Offset: c.Offset, Metadata: c.Metadata, serial: c.Serial})
		}
	}
	e.release()
	return checkpoints
}

// Committed takes Kafka's acknowledgement of a checkpoint. After any other
// answer, or none, the next call to [Engine.Checkpoints] makes a new one.
func (e *Engine) Committed(now time.Time, c Checkpoint) {
	e.setTime(now)
	c.Partition.stream.Committed(sealer.Commit{Offset: c.Offset, Metadata: c.Metadata, Serial: c.serial})
}

// TooLarge takes Kafka's refusal of a checkpoint's metadata for its size.
func (e *Engine) TooLarge(c Checkpoint) { c.Partition.stream.TooLarge(len(c.Metadata)) }
