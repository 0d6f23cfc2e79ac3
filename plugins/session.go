package plugins

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/output"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

// grace is how long past its deadline a sink may take to answer, before it
// counts as hung. Tests shorten it.
var grace = 5 * time.Second

// runner is one run of a plugin, from launch to exit: a child process, or a sink inside the worker.
type runner interface {
	protocol.Client
	// Alive reports whether the plugin still runs, which a failed call does not show. Once it has
	// returned false, Done is closed.
	Alive(context.Context) bool
	Kill(reason string)
	Stop(context.Context)
	Done() <-chan struct{}
	Exit() string
	PID() int
	Release()
}

// session is the protocol state of one run of a plugin. Each has its own connection, so a response
// cannot come from an earlier run.
type session struct {
	runner
	relay       *output.Relay
	description Description
	takesPieces bool

	// Each write holds a read lock on busy, and the supervisor takes the write lock to wait for them.
	busy      sync.RWMutex
	delivered atomic.Bool

	schemas      *wire.Schemas
	defined      sync.Map // of wire.SchemaID
	definedCount atomic.Int64
	defining     chan struct{}
}

func newSession(running runner, l *launcher) *session {
	return &session{runner: running, relay: l.relay, schemas: l.Schemas, defining: make(chan struct{}, 1)}
}

func (s *session) end(ctx context.Context) {
	s.Stop(ctx)
	s.Release()
}

func (s *session) ended() bool {
	select {
	case <-s.Done():
		return true
	default:
		return false
	}
}

func (s *session) alive() bool {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	return s.Alive(ctx)
}

func (s *session) reason(err error) string { return s.relay.Clean(status.Convert(err).Message()) }

// startError explains the failure of Describe, Validate or Open. If the plugin is alive and
// returned the error itself, that is fatal: it would only do so again.
func (s *session) startError(call context.Context, task string, err error) error {
	switch {
	case call.Err() != nil || status.Code(err) == codes.DeadlineExceeded:
		s.Kill("it did not " + task + " in time")
		<-s.Done()
		return fmt.Errorf("the plugin did not %s: %w", task, cmp.Or(call.Err(), context.DeadlineExceeded))
	case !s.alive():
		return fmt.Errorf("the plugin died when asked to %s (%s)", task, s.Exit())
	}
	return connectors.Fatal(fmt.Errorf("the plugin could not %s: %s", task, s.reason(err)))
}

// write sends a batch. If the plugin is gone and saw none of it, sent is false.
func (s *session) write(ctx context.Context, req wire.Request, deadline time.Time) (result wire.Result, sent bool) {
	if !s.busy.TryRLock() {
		return retry("the sink is closing"), true
	}
	defer s.busy.RUnlock()
	defer s.watch(deadline)()

	var response *sinkpb.WriteResponse
	err := s.defineSchemas(ctx, req.Frame)
	if err == nil {
		response, err = s.Write(ctx, encodeRequest(req, deadline))
	}
	if err != nil {
		return s.failed(ctx, err)
	}
	return s.decode(response, req.Count), true
}

// failed is the result of a write that got no answer.
func (s *session) failed(ctx context.Context, err error) (result wire.Result, sent bool) {
	switch {
	case ctx.Err() != nil:
		return retry("the write was cancelled"), true
	case errors.Is(err, protocol.ErrNotSent) && errors.Is(err, context.DeadlineExceeded):
		return retry("timed out behind other batches on the way to the plugin"), true
	case errors.Is(err, protocol.ErrInterrupted):
		return retry("the sink was restarted during the write (" + s.Exit() + ")"), true
	case s.alive():
		result = retry("the plugin failed the call: " + s.reason(err))
		if status.Code(err) == codes.Unimplemented {
			result.Verdict = wire.Fatal
		}
		return result, true
	}
	crashed := wire.Outcome{Verdict: wire.Crashed, Message: "the plugin died (" + s.Exit() + ")"}
	return wire.Result{Outcome: crashed}, !errors.Is(err, protocol.ErrNotSent)
}

func retry(message string) wire.Result {
	return wire.Result{Outcome: wire.Outcome{Verdict: wire.Retry, Message: message}}
}

func fatal(message string) wire.Result {
	return wire.Result{Outcome: wire.Outcome{Verdict: wire.Fatal, Message: message}}
}

// watch kills a plugin that has not answered by the deadline plus the grace period. The grace
// period starts only when the timer fires. If the worker itself was frozen, it then has time to
// read a waiting answer, and does not blame the plugin.
func (s *session) watch(deadline time.Time) (answered func()) {
	done := make(chan struct{})
	timer := time.AfterFunc(time.Until(deadline), func() {
		select {
		case <-done:
		case <-time.After(grace):
			s.Kill(fmt.Sprintf("it hung: a write had no answer %s after its timeout", grace))
		}
	})
	return func() {
		timer.Stop()
		close(done)
	}
}

func encodeRequest(req wire.Request, deadline time.Time) *sinkpb.WriteRequest {
	request := &sinkpb.WriteRequest{
		BatchId: req.ID, Attempt: uint32(req.Attempt), RecordCount: uint32(req.Count), Frame: req.Frame,
		DeadlineUnixMillis: deadline.UnixMilli() + 1, Witness: req.Witness,
	}
	if seal := req.Seal; seal != nil {
		request.Seal = &sinkpb.Seal{Stream: seal.Stream, Last: seal.Last, Floor: seal.Floor, InDoubt: seal.InDoubt}
	}
	for _, log := range req.Logs {
		request.Logs = append(request.Logs, &sinkpb.Log{Topic: log.Topic, Partition: log.Partition, Tag: log.Tag, End: log.End})
	}
	return request
}

func (s *session) decode(response *sinkpb.WriteResponse, count int) wire.Result {
	result := protocol.DecodeResult(response, count)
	result.Message = s.relay.Clean(result.Message)
	for i := range result.Marks {
		result.Marks[i].Message = s.relay.Clean(result.Marks[i].Message)
	}
	if result.Verdict == wire.Delivered {
		s.delivered.Store(true)
	}
	return result
}

// defineSchemas sends the plugin those schemas in a frame that it has not been sent yet.
func (s *session) defineSchemas(ctx context.Context, frame []byte) error {
	if s.schemas == nil || s.definedCount.Load() == int64(s.schemas.Len()) {
		return nil
	}
	var previous [2]wire.SchemaID
	for len(frame) > 0 {
		var record wire.Record
		record, frame = wire.Next(frame)
		key, value := record.SchemaIDs()
		for i, id := range [...]wire.SchemaID{key, value} {
			if id == 0 || id == previous[i] {
				continue
			}
			previous[i] = id
			if _, known := s.defined.Load(id); !known {
				if err := s.define(ctx, id); err != nil {
					return fmt.Errorf("%w: %w", protocol.ErrNotSent, err)
				}
			}
		}
	}
	return nil
}

func (s *session) define(ctx context.Context, id wire.SchemaID) error {
	select {
	case s.defining <- struct{}{}:
		defer func() { <-s.defining }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if _, known := s.defined.Load(id); known {
		return nil
	}
	schema := s.schemas.Lookup(id)
	if schema == nil {
		return fmt.Errorf("schema %x was never registered", id)
	}
	encoded, err := json.Marshal(schema)
	if err != nil {
		return err
	}
	_, err = s.DefineSchemas(ctx, &sinkpb.DefineSchemasRequest{Schemas: []*sinkpb.Schema{{Id: uint64(id), Json: string(encoded)}}})
	if err != nil && status.Code(err) != codes.Unimplemented {
		return err
	}
	s.defined.Store(id, nil)
	s.definedCount.Add(1)
	return nil
}

// close closes the sink, which has no writes in flight.
func (s *session) close(ctx context.Context) error {
	response, err := s.Close(ctx, &sinkpb.CloseRequest{})
	switch {
	case response.GetError() != "":
		return fmt.Errorf("close the sink: %s", s.relay.Clean(response.Error))
	case err == nil || status.Code(err) == codes.Unimplemented:
		return nil
	case ctx.Err() != nil || status.Code(err) == codes.DeadlineExceeded:
		return fmt.Errorf("the sink did not close in time, and was killed: %w", cmp.Or(ctx.Err(), context.DeadlineExceeded))
	case !s.alive():
		return fmt.Errorf("the plugin died as it closed (%s)", s.Exit())
	}
	return fmt.Errorf("close the sink: %s", s.reason(err))
}
