package kafka

import (
	"context"
	"errors"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/holdfast-sink/holdfast/internal/sleep"
)

const leaveTimeout = 3 * time.Second

// GroupConfig says which group to join and what to read.
type GroupConfig struct {
	Name    string
	Topics  []string
	Regex   *regexp.Regexp // already anchored
	Exclude []string       // topics that Regex must not match
	// StartFromLatest applies to the partitions that existed when Run began, of
	// topics on which the group then had no commit. Any other is read from its start.
	StartFromLatest bool
	// ReadBefore has the ids of topics that the connector has read. StartFromLatest does not
	// apply to one that has been made again since, although its commits went with the old one.
	ReadBefore    map[string][16]byte
	ReadCommitted bool
	// NeedsFencing makes it fatal for the group to use the consumer protocol (KIP-848). A rejoin
	// does not start a new generation there, so a delayed commit could overwrite a later one.
	NeedsFencing bool
	// OnDeleted, if set, is called in place of Revoked for partitions whose
	// topic is gone. Nobody will own them next, and no commit can succeed.
	OnDeleted func([]TopicPartition)
	// OnTrouble is called repeatedly with an error that persists despite retries, and once with nil
	// when it clears.
	OnTrouble func(error)
}

// Assignment is one period of owning a partition, from when it is assigned until it is revoked or
// lost.
type Assignment struct {
	TopicPartition
	Epoch     uint64   // unique within the process, and never 0
	TopicID   [16]byte // zero if the broker has none
	Offset    int64    // the commit or, without one, where to start
	Committed bool
	Metadata  string
	Seen      Seen // the commit's offset and leader epoch
}

// Listener is told of changes in ownership, from Run's goroutine. An assignment ends with one call
// of Revoked or of Lost, or with Detach or the end of Run's context.
type Listener interface {
	Assigned([]Assignment)
	// Revoked may block to flush and commit. Its context ends at half of the
	// rebalance timeout, or once no commit can succeed any more.
	Revoked(ctx context.Context, parts []TopicPartition)
	// Lost means that another member may own the partitions already.
	Lost([]TopicPartition)
}

// Group is a member of a consumer group.
type Group struct {
	client   *Client
	cfg      GroupConfig
	troubles troubles

	// telling is held while the listener is told of a change. It guards listener, which is nil
	// after Detach, and cfg.OnDeleted. It is taken before mu.
	telling  sync.Mutex
	listener Listener

	wake         signal // for Run's goroutine: rejoin is set
	heartbeatNow signal
	refreshNow   signal

	// These belong to Run's goroutine.
	latest     map[TopicPartition]*latestStart // nil until chooseLatest has run
	assignedBy string                          // the address of the coordinator at the last sync

	mu         sync.Mutex
	me         identity // the generation is the last one joined in this session
	phase      phase
	rejoin     bool
	owned      map[TopicPartition]*ownership
	leaseEnd   time.Time               // when the coordinator may expire this member
	lease      *time.Timer             // fires at leaseEnd; nil until the session's first join
	endSession context.CancelCauseFunc // the first cause wins
	session    context.Context
	// unansweredBy is the member id and generation of the last commit that got no response. The broker may
	// still apply that commit over a later one, so nothing more is committed until a new generation
	// fences it.
	unansweredBy identity
	stopRevoke   context.CancelFunc // nil unless Revoked is running

	// brokerAssigns says that the group runs the consumer protocol (KIP-848).
	// A rejoin then starts no generation, so no commit is ever held in doubt.
	brokerAssigns bool

	view         topicView
	assignedFrom topicsDigest
}

type phase int

const (
	outside   phase = iota // no assignment yet in this session
	stable                 // the assignment of me.generation is known
	rejoining              // the broker accepts commits of me.generation until all members have rejoined
	syncing                // in a new generation whose assignment is not known yet
)

type ownership struct {
	epoch    uint64 // 0 until the listener has been told
	topicID  [16]byte
	revoking bool
}

var (
	lastEpoch atomic.Uint64

	errSessionExpired = errors.New("no heartbeat was answered for a whole session timeout")
)

// NewGroup prepares a member. It joins when Run is called.
func (c *Client) NewGroup(cfg GroupConfig, l Listener) *Group {
	return &Group{
		client: c, cfg: cfg, listener: l,
		troubles: troubles{report: cfg.OnTrouble},
		wake:     newSignal(), heartbeatNow: newSignal(), refreshNow: newSignal(),
		me:    identity{generation: noGeneration},
		owned: map[TopicPartition]*ownership{},
	}
}

// Joined reports whether this is a live member now.
func (g *Group) Joined() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.live()
}

// MemberID returns the id that the coordinator gave this member, if any.
func (g *Group) MemberID() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.me.memberID
}

// live reports whether the session is still valid. It checks the clock and not just the timer,
// because a process that was frozen may run before its timers fire. It needs g.mu.
func (g *Group) live() bool {
	return g.phase != outside && g.session.Err() == nil && time.Now().Before(g.leaseEnd)
}

// Run keeps the membership until ctx ends, when it returns nil with no more
// callbacks, or until a fatal error, which it returns after calling Lost.
// Either way it leaves the group, unless the member is static.
func (g *Group) Run(ctx context.Context) error {
	defer g.leave(ctx)
	var delay retryDelay
	for {
		began := time.Now()
		err := g.runSession(ctx)
		lost := g.clearSession()
		if ctx.Err() != nil {
			return nil
		}
		if len(lost) > 0 {
			g.client.log.Warn("lost the group's partitions", "group", g.cfg.Name, "partitions", len(lost), "cause", err)
			g.tell(func(l Listener) { l.Lost(lost) })
		}
		if IsFatal(err) {
			return err
		}
		if time.Since(began) > retryPolicy.Max {
			delay = retryDelay{}
		}
		g.troubles.set(joining, err)
		if !sleep.For(ctx, delay.next()) {
			return nil
		}
	}
}

// runSession runs one session, which lasts from a join, through any rebalances, until the member is
// fenced or its session times out. It returns what ended the session.
func (g *Group) runSession(ctx context.Context) error {
	session, end := context.WithCancelCause(ctx)
	g.mu.Lock()
	g.session, g.endSession, g.rejoin = session, end, true
	g.mu.Unlock()

	var helpers sync.WaitGroup
	if err := g.awaitTopics(session); err != nil {
		end(err)
	} else {
		helpers.Go(func() { end(g.heartbeatLoop(session)) })
		helpers.Go(func() { end(g.watchTopics(session)) })
		end(g.rebalanceLoop(session))
	}
	helpers.Wait()
	return context.Cause(session)
}

// rebalanceLoop rejoins when asked to, and finds the offsets of new partitions.
func (g *Group) rebalanceLoop(session context.Context) error {
	var delay, repeats retryDelay
	var rejoinedFrom identity
	for session.Err() == nil {
		g.mu.Lock()
		rejoin, me := g.rejoin, g.me
		g.mu.Unlock()
		var err error
		if rejoin {
			if me != rejoinedFrom {
				rejoinedFrom, repeats = me, retryDelay{}
			} else if !sleep.For(session, repeats.next()) { // the last join started no new generation, so back off
				break
			}
			err = g.rebalance(session)
			if isAny(err, kafkago.RebalanceInProgress, kafkago.MemberIDRequired) && delay.last == 0 {
				delay.next()
				continue
			}
		} else {
			err = g.startAssigned(session)
		}
		switch {
		case session.Err() != nil, isAny(err, kafkago.MemberIDRequired): // the latter is a step of every first join
		case IsFatal(err), g.fenced(err):
			return err
		case rejoin:
			g.troubles.set(joining, err)
		default:
			g.troubles.set(findingOffsets, err)
		}
		if err != nil {
			rejoinedFrom = identity{}
			sleep.OrWake(session, delay.next(), g.wake)
			continue
		}
		delay = retryDelay{}
		if !rejoin {
			sleep.OrWake(session, time.Hour, g.wake)
		}
	}
	return nil
}

// fenced reports whether err says that the coordinator has removed this member from the group. If
// its member id is unknown, it also forgets that id and ends the session.
func (g *Group) fenced(err error) bool {
	if isAny(err, kafkago.UnknownMemberId) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.me.memberID = ""
		g.endSession(err)
		return true
	}
	return isAny(err, kafkago.IllegalGeneration) || errors.Is(err, errMissedGeneration)
}

// requestRejoin needs g.mu.
func (g *Group) requestRejoin() {
	g.rejoin = true
	g.wake.raise()
}

// clearSession clears the state of a session that has ended, and returns the partitions that the listener
// still holds.
func (g *Group) clearSession() (lost []TopicPartition) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, tp := range sortedPartitions(g.owned) {
		if g.owned[tp].epoch != 0 {
			lost = append(lost, tp)
		}
	}
	clear(g.owned)
	if g.lease != nil {
		g.lease.Stop()
	}
	g.phase, g.me.generation, g.lease, g.leaseEnd = outside, noGeneration, nil, time.Time{}
	return lost
}

// leave sends LeaveGroup, so that the other members need not wait for this one's session to time
// out.
func (g *Group) leave(ctx context.Context) {
	c, id := g.client, g.MemberID()
	if c.cfg.InstanceID != "" || id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	if err := c.leaveGroup(ctx, g.cfg.Name, id); err != nil {
		c.log.Warn("could not leave the group; its partitions move when the session times out", "group", g.cfg.Name, "error", err)
	}
}

func (c *Client) leaveGroup(ctx context.Context, group, memberID string) (err error) {
	for range 2 { // the coordinator may have moved
		var code int16
		if code, err = callGroup[int16](ctx, c, group, leaveTimeout, &leaveRequest{Group: group, MemberID: memberID}); err == nil {
			err = c.groupError(code, group)
		}
		if err == nil || isAny(err, kafkago.UnknownMemberId) {
			return nil
		}
	}
	return err
}
