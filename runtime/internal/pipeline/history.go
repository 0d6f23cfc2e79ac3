package pipeline

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/backoff"
	"github.com/holdfast-sink/holdfast/internal/hold"
	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// History is what a connector must not forget when it restarts by itself. One pipeline at
// a time may use it.
type History struct {
	// topicIDs outlasts assignments, to tell a topic that was made again.
	topicIDs map[string][16]byte
	// unwatched has the partitions that an earlier pipeline ended with. Until they have an
	// owner again, no one is told if their topic is deleted.
	unwatched map[connectors.TopicPartition]lastSeen
	// A hold goes on, or each restart would let more good records through to the DLQ.
	sinkRejections     delivery.Rejections
	registryRejections hold.Gate
}

// lastSeen is a partition as a pipeline left it.
type lastSeen struct {
	topicID [16]byte
	// unsettled says that its log had records, read or not, that were still to be delivered.
	unsettled bool
}

// NewHistory returns the history of a connector that has not run.
func NewHistory() *History {
	return &History{topicIDs: map[string][16]byte{}, unwatched: map[connectors.TopicPartition]lastSeen{}}
}

var unwatchedBackoff = backoff.Policy{Initial: 20 * time.Millisecond, Max: time.Second}

// remember notes the partitions that the pipeline ends with, but for those whose loss is known.
func (p *Pipeline) remember(now time.Time, parts []*partition) {
	for _, part := range parts {
		if p.owns(part) && !part.logGone {
			s, end := p.engine.Status(now, part.handle, 0), p.logEnd(part)
			unsettled := end < 0 || s.Position < end || s.InFlight+s.Buffered > 0
			p.history.unwatched[part.TopicPartition] = lastSeen{part.TopicID, unsettled}
		}
	}
}

// checkUnwatched looks for topics that were deleted between two attempts. It ends once
// the group has given out the partitions, as their owners take over from there.
func (p *Pipeline) checkUnwatched(ctx context.Context) error {
	for looks := 1; ; looks++ {
		givenOut := p.group.Joined() && !p.group.AwaitsOffsets()
		var topics []string
		p.locked(func(time.Time) {
			for name := range p.history.unwatched {
				topics = append(topics, name.Topic)
			}
		})
		if len(topics) == 0 {
			return nil
		}
		ids, err := p.client.TopicIDs(ctx, topics)
		if err == nil {
			p.locked(func(now time.Time) { p.countUnwatchedLosses(now, ids, givenOut) })
		}
		if !sleep.For(ctx, unwatchedBackoff.Delay(looks)) {
			return nil
		}
	}
}

// countUnwatchedLosses takes the ids of the topics that exist. A topic that was made again
// waits until the partitions are given out, since assign reports those that come here.
func (p *Pipeline) countUnwatchedLosses(now time.Time, ids map[string][16]byte, givenOut bool) {
	if p.state != status.Running {
		return // remember may have added topics that were not looked up
	}
	for _, name := range slices.SortedFunc(maps.Keys(p.history.unwatched), compareNames) {
		was := p.history.unwatched[name]
		id, exists := ids[name.Topic]
		if exists && !givenOut {
			continue
		}
		delete(p.history.unwatched, name)
		if exists && !kafka.IsAnotherTopic(id, was.topicID) {
			continue
		}
		if failure := p.countLoss(name, "the topic was deleted while the connector was restarting"); was.unsettled {
			p.lossError = cmp.Or(p.lossError, failure)
		}
	}
	if p.rescuing == 0 && p.lossError != nil {
		p.failLocked(now, p.lossError)
	}
}
