// Package inprocess runs a sink in the worker as if it were a process: its
// calls can be abandoned, it has its own copy of each frame, and a panic ends
// it rather than the worker.
package inprocess

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/plugins/internal/buffers"
	"github.com/holdfast-sink/holdfast/plugins/internal/output"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

// windDown is how long an ended sink has to return from its calls and close.
// Goroutines cannot be killed, so after that they are abandoned.
const windDown = time.Second

var (
	errEnded = errors.New("the sink has ended")
	pool     buffers.Pool
)

// Sink is one run of a sink, which ends when it is stopped or killed, or panics.
type Sink struct {
	service protocol.Plugin
	relay   *output.Relay
	life    context.Context
	end     context.CancelCauseFunc
}

// Start begins a run of service.
func Start(service protocol.Plugin, relay *output.Relay) *Sink {
	life, end := context.WithCancelCause(context.Background())
	return &Sink{service: service, relay: relay, life: life, end: end}
}

func call[Request, Response any](ctx context.Context, s *Sink, method func(context.Context, Request) (*Response, error), request Request) (*Response, error) {
	if s.life.Err() != nil {
		return nil, fmt.Errorf("%w: %w", protocol.ErrNotSent, errEnded)
	}
	inner, cancel := context.WithCancel(ctx)
	defer cancel()

	var response *Response
	err, done := errEnded, make(chan struct{})
	go func() {
		defer close(done)
		s.contain(func() { response, err = method(inner, request) })
	}()
	select {
	case <-done:
		return response, err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-s.life.Done():
	}

	// The sink has ended, but unlike a dead process its call may still be running. Wait for it, so
	// that a retry does not overlap it.
	cancel()
	select {
	case <-done:
		if errors.Is(err, errEnded) {
			return nil, errEnded
		}
		return nil, protocol.ErrInterrupted
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(windDown):
		return nil, errEnded
	}
}

// contain calls run, and ends the sink if run panics or calls runtime.Goexit.
func (s *Sink) contain(run func()) {
	returned := false
	defer func() {
		if returned {
			return
		}
		cause := s.relay.Clean(fmt.Sprint("panic: ", recover()))
		output.Lines(strings.NewReader(cause+"\n"+string(debug.Stack())), s.relay.Stderr)
		s.relay.LastWords()
		s.end(errors.New(cause))
	}()
	run()
	returned = true
}

// Write implements protocol.Service.
func (s *Sink) Write(ctx context.Context, request *sinkpb.WriteRequest) (*sinkpb.WriteResponse, error) {
	frame := pool.Get(len(request.Frame))
	copy(*frame, request.Frame)
	request.Frame = *frame
	response, err := call(ctx, s, s.service.Write, request)
	if err == nil {
		pool.Put(frame)
	}
	return response, err
}

// Describe implements protocol.Service.
func (s *Sink) Describe(ctx context.Context, request *sinkpb.DescribeRequest) (*sinkpb.DescribeResponse, error) {
	return call(ctx, s, s.service.Describe, request)
}

// Validate implements protocol.Service.
func (s *Sink) Validate(ctx context.Context, request *sinkpb.ValidateRequest) (*sinkpb.ValidateResponse, error) {
	return call(ctx, s, s.service.Validate, request)
}

// Open implements protocol.Service.
func (s *Sink) Open(ctx context.Context, request *sinkpb.OpenRequest) (*sinkpb.OpenResponse, error) {
	return call(ctx, s, s.service.Open, request)
}

// DefineSchemas implements protocol.Service.
func (s *Sink) DefineSchemas(ctx context.Context, request *sinkpb.DefineSchemasRequest) (*sinkpb.DefineSchemasResponse, error) {
	return call(ctx, s, s.service.DefineSchemas, request)
}

// Assign implements protocol.Service.
func (s *Sink) Assign(ctx context.Context, request *sinkpb.AssignRequest) (*sinkpb.AssignResponse, error) {
	return call(ctx, s, s.service.Assign, request)
}

// Metrics implements protocol.Service.
func (s *Sink) Metrics(ctx context.Context, request *sinkpb.MetricsRequest) (*sinkpb.MetricsResponse, error) {
	return call(ctx, s, s.service.Metrics, request)
}

// Close implements protocol.Service.
func (s *Sink) Close(ctx context.Context, request *sinkpb.CloseRequest) (*sinkpb.CloseResponse, error) {
	return call(ctx, s, s.service.Close, request)
}

// Alive reports whether the sink is still running.
func (s *Sink) Alive(context.Context) bool { return s.life.Err() == nil }

// Kill ends the contexts of the sink's calls.
func (s *Sink) Kill(reason string) { s.end(errors.New("abandoned because " + reason)) }

// Stop ends a sink that has no calls left.
func (s *Sink) Stop(context.Context) { s.end(errEnded) }

// Done is closed when the sink has ended.
func (s *Sink) Done() <-chan struct{} { return s.life.Done() }

// Exit waits for Done, and says why the sink ended.
func (s *Sink) Exit() string {
	<-s.life.Done()
	return context.Cause(s.life).Error()
}

// PID returns 0, as there is no process.
func (*Sink) PID() int { return 0 }

// Release closes the sink even after a crash, since no process exits to free its resources.
func (s *Sink) Release() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.contain(func() { _, _ = s.service.Close(context.Background(), &sinkpb.CloseRequest{}) })
	}()
	select {
	case <-closed:
	case <-time.After(windDown):
	}
}
