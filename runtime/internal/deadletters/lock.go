package deadletters

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

const lockGroupSuffix = "-dlq-replay"

var errLockLost = errors.New("the command lost touch with Kafka for too long, so another may have taken over; run it again")

// lock lets one replay of a connector run at a time. Replays join a consumer group on the receipts
// topic, and the member that owns partition 0 holds the lock. The sticky assignor never moves that
// partition to a member that joins later. The group commits nothing.
type lock struct {
	group   *kafka.Group
	taken   chan struct{}
	once    sync.Once
	lost    atomic.Bool
	trouble atomic.Pointer[error]
	release func()
}

func (l *lock) Assigned(assignments []kafka.Assignment) {
	if slices.ContainsFunc(assignments, func(a kafka.Assignment) bool { return a.Partition == 0 }) {
		l.once.Do(func() { close(l.taken) })
	}
}

func (l *lock) Revoked(_ context.Context, parts []kafka.TopicPartition) { l.Lost(parts) }

func (l *lock) Lost(parts []kafka.TopicPartition) {
	if slices.ContainsFunc(parts, func(tp kafka.TopicPartition) bool { return tp.Partition == 0 }) {
		l.lost.Store(true)
	}
}

func (l *lock) held() bool { return !l.lost.Load() && l.group.Joined() }

// takeLock waits for as long as another replay runs. The lock is held until release is called, even
// after ctx ends, because writes may still be in flight then.
func (q *Queue) takeLock(ctx context.Context) (*lock, error) {
	name := q.spec.Connector.Group + lockGroupSuffix
	l := &lock{taken: make(chan struct{})}
	l.group = q.client.NewGroup(kafka.GroupConfig{
		Name: name, Topics: []string{q.receiptsTopic()}, OnTrouble: func(err error) { l.trouble.Store(&err) },
	}, l)
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	var fatal error
	go func() {
		defer close(stopped)
		fatal = l.group.Run(running)
	}()
	l.release = func() {
		stop()
		<-stopped
	}

	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var err error
	for healthy, told := time.Now(), false; err == nil; {
		select {
		case <-l.taken:
			return l, nil
		case <-stopped:
			err = fatal
		case <-ctx.Done():
			err = ctx.Err()
		case <-ticker.C:
			if trouble := l.trouble.Load(); trouble != nil && *trouble != nil {
				if time.Since(healthy) >= q.spec.Patience {
					err = *trouble
				}
				continue
			}
			if healthy = time.Now(); !told && q.hasOtherMembers(ctx, name) {
				told = true
				q.spec.Note(fmt.Sprintf("waiting for another replay or dismissal of this connector's letters to end; one that was killed counts for up to %v more", q.spec.Kafka.SessionTimeout))
			}
		}
	}
	l.release()
	return nil, fmt.Errorf("join the group %s, which keeps two replays apart: %w", name, err)
}

func (q *Queue) hasOtherMembers(ctx context.Context, group string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	members, _ := q.client.GroupMembers(ctx, group) // on failure, the note is just not shown
	return len(members) > 1
}
