package pipeline

import (
	"context"
	"sync"

	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// Seat is a connector's membership of its group. It outlasts a pipeline, so
// that the next one takes over the partitions with no rebalance. One pipeline
// at a time may use it, and all must have the same Kafka and group settings
// until Leave. The zero value is outside the group.
type Seat struct {
	mu     sync.Mutex
	member *member // nil while outside the group
	taken  bool
}

// member is a running membership.
type member struct {
	client *kafka.Client
	group  *kafka.Group
	stop   context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed
}

// loan is a seat as one pipeline has it.
type loan struct {
	*kafka.Client
	*kafka.Group
	seat     *Seat
	member   *member
	cfg      kafka.GroupConfig
	listener kafka.Listener
}

// take joins the group, unless the seat is in it.
func (s *Seat) take(spec Spec, cfg kafka.GroupConfig, listener kafka.Listener) (*loan, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.member == nil {
		client, err := kafka.NewClient(spec.Kafka, spec.Log)
		if err != nil {
			return nil, err
		}
		ctx, stop := context.WithCancel(context.Background())
		m := &member{client: client, group: client.NewGroup(cfg, nil), stop: stop, done: make(chan struct{})}
		go func() {
			defer close(m.done)
			m.err = m.group.Run(ctx)
		}()
		s.member = m
	}
	s.taken = true
	return &loan{Client: s.member.client, Group: s.member.group, seat: s, member: s.member, cfg: cfg, listener: listener}, nil
}

// Run gives the pipeline the member's partitions until ctx ends, or the membership fails.
func (l *loan) Run(ctx context.Context) error {
	l.Attach(l.cfg, l.listener)
	defer l.Detach()
	select {
	case <-ctx.Done():
		return nil
	case <-l.member.done:
		return l.member.err
	}
}

// Close gives the seat back, with its connections open.
func (l *loan) Close() {
	l.seat.mu.Lock()
	defer l.seat.mu.Unlock()
	l.seat.taken = false
}

func (s *Seat) current() (m *member, taken bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.member, s.taken
}

// Joined reports whether the connector is a live member of its group.
func (s *Seat) Joined() bool {
	m, _ := s.current()
	return m != nil && m.group.Joined()
}

// Taken reports whether a pipeline has the seat.
func (s *Seat) Taken() bool {
	_, taken := s.current()
	return taken
}

// MemberID is empty unless the coordinator has given the connector one.
func (s *Seat) MemberID() string {
	if m, _ := s.current(); m != nil {
		return m.group.MemberID()
	}
	return ""
}

// Err returns the fatal error that ended the membership, if one has. Until
// Leave, a pipeline that takes the seat fails with it.
func (s *Seat) Err() error {
	if m, _ := s.current(); m != nil {
		select {
		case <-m.done:
			return m.err
		default:
		}
	}
	return nil
}

// Leave ends the membership, and reports false instead if a pipeline has the
// seat. A static member keeps its partitions until its session ends.
func (s *Seat) Leave() bool {
	s.mu.Lock()
	m := s.member
	if s.taken {
		s.mu.Unlock()
		return false
	}
	s.member = nil
	s.mu.Unlock()
	if m != nil {
		m.stop()
		<-m.done
		m.client.Close()
	}
	return true
}
