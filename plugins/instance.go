package plugins

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/meter"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

var errClosed = errors.New("the sink is closed")

// Instance is one supervised process of a plugin. It is safe for concurrent use.
type Instance struct {
	launcher *launcher
	metrics  *meter.Feed // nil if they are not wanted
	// current is the open session, or nil.
	current atomic.Pointer[session]

	// running is cancelled by Close. stopped is closed when the supervisor has returned.
	running context.Context
	stop    context.CancelFunc
	stopped chan struct{}

	owned      atomic.Pointer[sinkpb.AssignRequest]
	reassigned chan struct{}

	mu sync.Mutex
	// changed is closed and replaced when the sink opens.
	changed  chan struct{}
	info     *Info
	status   Status
	closeCtx context.Context
	closeErr error
}

// Status is the state of an [Instance].
type Status struct {
	// Up says that the sink is open.
	Up bool
	// PID is 0 with no process.
	PID      int
	Restarts int
	// LastExit is how the last process to end did so, and LastExitTime is when.
	LastExit     string
	LastExitTime time.Time
	// Stderr is the last lines of the plugin's standard error.
	Stderr []string
	// Error is why the sink is not up. If fatal is set, it will not be tried again.
	Error string
	fatal bool
}

// Start returns at once. In the background it starts the plugin, checks the
// config and opens the sink, and does so again after every crash or hang.
func Start(l Launch) *Instance {
	i := &Instance{
		launcher:   newLauncher(l),
		stopped:    make(chan struct{}),
		reassigned: make(chan struct{}, 1),
		changed:    make(chan struct{}),
	}
	if l.Metrics != nil {
		i.metrics = l.Metrics.Feed()
	}
	i.running, i.stop = context.WithCancel(context.Background())
	go i.supervise()
	return i
}

// Ready waits until the sink has opened for the first time. Any error but that of ctx means that
// the sink will never open.
func (i *Instance) Ready(ctx context.Context) (Info, error) {
	for {
		i.mu.Lock()
		info, status, changed := i.info, i.status, i.changed
		i.mu.Unlock()
		switch {
		case info != nil:
			return *info, nil
		case status.fatal:
			return Info{}, errors.New(status.Error)
		case i.running.Err() != nil:
			return Info{}, errClosed
		case ctx.Err() != nil && status.Error != "":
			return Info{}, fmt.Errorf("%w: %s", ctx.Err(), status.Error)
		case ctx.Err() != nil:
			return Info{}, ctx.Err()
		}
		select {
		case <-changed:
		case <-i.stopped:
		case <-ctx.Done():
		}
	}
}

// Write sends one batch, and does not touch req.Frame or req.Pieces after it returns.
//
// If the sink is not up, Write waits for it, within the timeout. The timeout
// ends the sink's context, but Write waits some seconds more for its answer, so
// that a retry never overlaps the attempt before it. After that the plugin is
// killed as hung. The end of ctx cancels the call at once.
//
// For a sink that takes pieces, the timeout counts from the latest that it took,
// and only a delivered batch has marks, which are all rejections. For any other
// the pieces are joined. If they cannot be read, the result is a retry.
func (i *Instance) Write(ctx context.Context, req wire.Request, timeout time.Duration) wire.Result {
	if len(req.Frame) > protocol.MaxFrame {
		return tooLarge(req, int64(len(req.Frame)))
	}
	deadline := time.Now().Add(timeout)
	for {
		s := i.open()
		if s == nil {
			if s = i.awaitOpen(ctx, deadline); s == nil {
				return i.down(ctx)
			}
			if req.Withdrawn != nil && req.Withdrawn() {
				return retry("the batch was withdrawn while the plugin restarted")
			}
		}
		result, sent := i.send(ctx, s, req, deadline, timeout)
		if result.Verdict == wire.Crashed && i.running.Err() != nil {
			result.Verdict = wire.Retry // the instance is closing, so the batch did not cause this
		}
		if sent {
			return result
		}
	}
}

func (i *Instance) send(ctx context.Context, s *session, req wire.Request, deadline time.Time, timeout time.Duration) (result wire.Result, sent bool) {
	if req.Pieces == nil {
		return s.write(ctx, req, deadline)
	}
	if s.takesPieces {
		return s.writePieces(ctx, req, deadline, timeout)
	}
	// The batch was cut for the sink as it first opened, and may be far too large to join.
	if first, _ := i.Ready(ctx); first.TakesPieces {
		return fatal("the plugin was replaced by one that does not take batches in pieces; restart the connector"), true
	}
	if result, ok := join(ctx, &req); !ok {
		return result, true
	}
	return s.write(ctx, req, time.Now().Add(timeout))
}

func tooLarge(req wire.Request, size int64) wire.Result {
	remedy := "lower aggregation.max_bytes"
	if req.Seal != nil && req.Seal.InDoubt {
		remedy = "it is sealed and cannot be cut, so give this worker a spool and a plugin that takes batches in pieces"
	}
	return fatal(fmt.Sprintf("the batch has %d bytes and a plugin takes at most %d at once; %s", size, protocol.MaxFrame, remedy))
}

func (i *Instance) open() *session {
	if s := i.current.Load(); s != nil && !s.ended() {
		return s
	}
	return nil
}

func (i *Instance) awaitOpen(ctx context.Context, deadline time.Time) *session {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for {
		i.mu.Lock()
		changed := i.changed
		i.mu.Unlock()
		if s := i.open(); s != nil {
			return s
		}
		select {
		case <-changed:
		case <-i.stopped:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// down returns the result of a write that found no open sink.
func (i *Instance) down(ctx context.Context) wire.Result {
	i.mu.Lock()
	defer i.mu.Unlock()
	switch {
	case i.status.fatal:
		return fatal(i.status.Error)
	case i.running.Err() != nil:
		return retry(errClosed.Error())
	case ctx.Err() != nil:
		return retry("the write was cancelled")
	case i.status.Error == "":
		return retry("the sink is still starting")
	}
	return retry("the sink is down: " + i.status.Error)
}

// Assigned tells the sink, now and after every restart, all the partitions
// that the worker owns. It does not block.
func (i *Instance) Assigned(owned []connectors.TopicPartition) {
	request := &sinkpb.AssignRequest{}
	for _, one := range owned {
		request.Owned = append(request.Owned, &sinkpb.TopicPartition{Topic: one.Topic, Partition: one.Partition})
	}
	i.owned.Store(request)
	select {
	case i.reassigned <- struct{}{}:
	default:
	}
}

// Up says whether the sink is open.
func (i *Instance) Up() bool { return i.open() != nil }

// Status returns the instance's state.
func (i *Instance) Status() Status {
	i.mu.Lock()
	defer i.mu.Unlock()
	status := i.status
	status.Up, status.Stderr = i.Up(), i.launcher.relay.Tail()
	return status
}

// Close waits for the writes in flight, closes the sink and ends its process.
// At the end of ctx it kills the process instead.
func (i *Instance) Close(ctx context.Context) error {
	i.mu.Lock()
	if i.closeCtx == nil {
		i.closeCtx = ctx
	}
	i.mu.Unlock()
	i.stop()
	<-i.stopped
	return i.closeErr
}
