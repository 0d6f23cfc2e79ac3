package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/joingroup"
	"github.com/segmentio/kafka-go/protocol/syncgroup"
)

var errMissedGeneration = errors.New("the group went through a rebalance without this member")

// rebalance joins the next generation and acts on its assignment.
func (g *Group) rebalance(session context.Context) error {
	g.mu.Lock()
	if g.phase == stable {
		g.phase = rejoining
	}
	memberID, view := g.me.memberID, g.view
	mine := subscription{topics: view.topics, owned: sortedPartitions(g.owned), generation: g.me.generation}
	g.mu.Unlock()
	g.forgetDeleted(view)

	joined, err := g.join(session, memberID, mine)
	if err != nil {
		return err
	}
	var assignments []syncgroup.RequestAssignment
	if joined.LeaderID == joined.MemberID {
		if assignments, err = g.lead(session, joined.Members); err != nil {
			return err
		}
	}
	parts, from, err := g.sync(session, joined, assignments)
	if err != nil {
		return err
	}
	g.client.log.Debug("joined the group", "group", g.cfg.Name, "generation", joined.GenerationID,
		"leader", joined.LeaderID == joined.MemberID, "partitions", len(parts))
	if revoked := g.applyAssignment(parts, view, from); len(revoked) > 0 {
		g.revoke(session, revoked)
	}
	// Start the new partitions now. They need not wait for the second rebalance, which reassigns
	// the revoked ones.
	if err := g.startAssigned(session); IsFatal(err) {
		return err
	}
	return nil
}

func (g *Group) join(session context.Context, memberID string, mine subscription) (*joingroup.Response, error) {
	c := g.client
	response, err := callGroup[*joingroup.Response](session, c, g.cfg.Name, c.cfg.RebalanceTimeout+c.cfg.RequestTimeout, &joingroup.Request{
		GroupID:            g.cfg.Name,
		SessionTimeoutMS:   int32(c.cfg.SessionTimeout.Milliseconds()),
		RebalanceTimeoutMS: int32(c.cfg.RebalanceTimeout.Milliseconds()),
		MemberID:           memberID,
		GroupInstanceID:    c.cfg.InstanceID,
		ProtocolType:       protocolType,
		Protocols:          []joingroup.RequestProtocol{{Name: assignorName, Metadata: mine.encode()}},
	})
	if err != nil {
		return nil, err
	}
	err = c.groupError(response.ErrorCode, g.cfg.Name)

	g.mu.Lock()
	defer g.mu.Unlock()
	if isAny(err, kafkago.MemberIDRequired) {
		g.me.memberID = response.MemberID
	}
	if err != nil {
		return nil, err
	}
	before := g.me
	g.me = identity{response.MemberID, response.GenerationID}
	if g.phase != outside {
		g.phase = syncing
	}
	// A group has no leader only if the broker makes its assignments.
	if g.brokerAssigns = response.LeaderID == ""; g.brokerAssigns && g.cfg.NeedsFencing {
		return nil, fatalf("group %q has a member with group.protocol=consumer, and such a group lets a late commit replace a newer one, "+
			"which exactly_once cannot allow; stop that member, or give this connector a group of its own", g.cfg.Name)
	}
	// If this member missed a generation, another member may have owned its partitions in it.
	step := g.me.generation - before.generation
	if len(g.owned) > 0 && (g.me.memberID != before.memberID || step < 0 || step > 1) {
		return nil, errMissedGeneration
	}
	if g.lease == nil {
		g.renewLease(time.Now())
	}
	return response, nil
}

// lead computes every member's assignment, as the group's leader.
func (g *Group) lead(session context.Context, members []joingroup.ResponseMember) ([]syncgroup.RequestAssignment, error) {
	// Sort by instance id first, so that static members keep their order when they get new member
	// ids.
	slices.SortFunc(members, func(a, b joingroup.ResponseMember) int {
		return cmp.Or(cmp.Compare(a.GroupInstanceID, b.GroupInstanceID), cmp.Compare(a.MemberID, b.MemberID))
	})
	subscriptions := make([]subscription, len(members))
	var topics []string
	for i, m := range members {
		var err error
		if subscriptions[i], err = decodeSubscription(m.Metadata); err != nil {
			g.client.log.Warn("a member's subscription cannot be read, so it gets no partitions", "group", g.cfg.Name, "member", m.MemberID)
		}
		topics = append(topics, subscriptions[i].topics...)
	}
	cl, err := g.client.describe(session, topics)
	if err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for topic, info := range cl.topics {
		counts[topic] = len(info.leaders)
	}
	assignments := make([]syncgroup.RequestAssignment, len(members))
	for i, parts := range assign(subscriptions, counts) {
		assignments[i].MemberID = members[i].MemberID
		assignments[i].Assignment = encodeAssignment(parts, digestOf(subscriptions[i].topics, counts))
	}
	return assignments, nil
}

func (g *Group) sync(session context.Context, joined *joingroup.Response, assignments []syncgroup.RequestAssignment) ([]TopicPartition, topicsDigest, error) {
	c, sent := g.client, time.Now()
	addr, err := c.coordinator(session, g.cfg.Name, c.cfg.RequestTimeout)
	if err != nil {
		return nil, 0, err
	}
	g.assignedBy = addr
	response, err := callCoordinator[*syncgroup.Response](session, c, addr, g.cfg.Name, c.cfg.RebalanceTimeout+c.cfg.RequestTimeout, &syncgroup.Request{
		GroupID:         g.cfg.Name,
		GenerationID:    joined.GenerationID,
		MemberID:        joined.MemberID,
		GroupInstanceID: c.cfg.InstanceID,
		ProtocolType:    protocolType,
		ProtocolName:    assignorName,
		Assignments:     assignments,
	})
	if err != nil {
		return nil, 0, err
	}
	if err := c.groupError(response.ErrorCode, g.cfg.Name); err != nil {
		return nil, 0, err
	}
	parts, from, err := decodeAssignment(response.Assignments)
	if err != nil {
		return nil, 0, fmt.Errorf("the assignment from %s, the leader of group %q: %w", joined.LeaderID, g.cfg.Name, err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.renewLease(sent)
	return parts, from, session.Err()
}

// applyAssignment applies a new assignment, and returns the partitions to revoke. Those stay in g.owned until
// the listener has given them up.
func (g *Group) applyAssignment(parts []TopicPartition, view topicView, from topicsDigest) (revoked []TopicPartition) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.phase, g.rejoin = stable, g.inDoubt()
	if g.assignedFrom = cmp.Or(from, view.topicsDigest); g.assignedFrom != g.view.topicsDigest {
		g.refreshNow.raise()
	}
	assigned := make(map[TopicPartition]bool, len(parts))
	for _, tp := range parts {
		if _, subscribed := slices.BinarySearch(view.topics, tp.Topic); !subscribed {
			g.rejoin = true // a static member's assignment from before its topics were changed
			continue
		}
		assigned[tp] = true
		if g.owned[tp] == nil {
			g.owned[tp] = &ownership{}
		}
	}
	for _, tp := range sortedPartitions(g.owned) {
		if assigned[tp] {
			continue
		}
		g.rejoin = true
		if o := g.owned[tp]; o.epoch == 0 {
			delete(g.owned, tp)
		} else {
			o.revoking = true
			revoked = append(revoked, tp)
		}
	}
	return revoked
}

func (g *Group) revoke(session context.Context, parts []TopicPartition) {
	ctx, cancel := context.WithTimeout(session, g.client.cfg.RebalanceTimeout/2)
	defer cancel()
	g.mu.Lock()
	g.stopRevoke = cancel
	if g.inDoubt() {
		cancel()
	}
	g.mu.Unlock()

	if moving := g.reportDeleted(ctx, parts); len(moving) > 0 {
		g.tell(func(l Listener) { l.Revoked(ctx, moving) })
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopRevoke = nil
	for _, tp := range parts {
		delete(g.owned, tp)
	}
}
