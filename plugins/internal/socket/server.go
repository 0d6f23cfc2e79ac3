package socket

import (
	"context"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"
)

// maxIdle is how many goroutines wait for another call, which spares it growing a new stack.
const maxIdle = 256

// Handler answers one call. It takes over the request, which is from a [buffers.Pool].
type Handler func(ctx context.Context, request *[]byte) (proto.Message, error)

type server struct {
	conn   *conn
	handle Handler
	jobs   chan job
	idle   atomic.Int32

	mu      sync.Mutex
	running map[uint64]context.CancelFunc
}

type job struct {
	message
	ctx context.Context
}

// serve runs each call in a goroutine. When the socket ends, it cancels those that are left.
func serve(c *conn, handle Handler) {
	s := &server{conn: c, handle: handle, jobs: make(chan job), running: map[uint64]context.CancelFunc{}}
	_ = c.receive(s.dispatch, kindRequest, kindCancel) // the worker sees the socket close, and restarts the plugin
	_ = c.socket.Close()
	close(s.jobs)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cancel := range s.running {
		cancel()
	}
}

func (s *server) dispatch(m message) {
	if m.kind == kindCancel {
		s.end(m.call)
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.mu.Lock()
	s.running[m.call] = cancel
	s.mu.Unlock()
	select {
	case s.jobs <- job{m, ctx}:
	default:
		go s.work(job{m, ctx})
	}
}

// end cancels a call's context, unless that was done before.
func (s *server) end(call uint64) {
	s.mu.Lock()
	cancel := s.running[call]
	delete(s.running, call)
	s.mu.Unlock()
	if cancel != nil {
		cancel()
	}
}

func (s *server) work(next job) {
	for more := true; more; s.idle.Add(-1) {
		s.answer(next)
		if more = s.idle.Add(1) <= maxIdle; more {
			next, more = <-s.jobs
		}
	}
}

func (s *server) answer(j job) {
	response, err := s.handle(j.ctx, j.body)
	s.end(j.call)
	var body *[]byte
	if err == nil {
		body, err = marshal(response)
	}
	if err != nil {
		s.conn.send(kindFailure, j.call, []byte(err.Error()))
		return
	}
	s.conn.send(kindAnswer, j.call, *body)
	pool.Put(body)
}
