package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/offsetdelete"
)

// errGroupBusy is retried. The next attempt lists the members again, and so tells a Keeper, which
// soon leaves, from a worker.
var errGroupBusy = errors.New("the group has a member")

// AlterGroupOffsets sets some commits of a group and removes others. It fails
// with ErrGroupActive if the group has members. Kafka cannot do both in one
// step, and may refuse a part of either, so the error says what has changed.
func (c *Client) AlterGroupOffsets(ctx context.Context, group string, set []GroupOffset, remove []TopicPartition) error {
	a := alteration{client: c, group: group, set: set, remove: remove, outcomes: map[TopicPartition]outcome{}}
	if err := retryErr(ctx, func() error { return a.attempt(ctx) }); err != nil {
		return fmt.Errorf("%w; %s", err, a.summary())
	}
	return nil
}

// alteration is the state of one call to AlterGroupOffsets.
type alteration struct {
	client   *Client
	group    string
	set      []GroupOffset
	remove   []TopicPartition
	outcomes map[TopicPartition]outcome
}

type outcome int

const (
	unchanged outcome = iota
	perhapsChanged
	changed
)

func (a *alteration) attempt(ctx context.Context) error {
	if len(a.set)+len(a.remove) == 0 {
		return nil
	}
	members, err := a.client.GroupMembers(ctx, a.group)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(members, func(m Member) bool { return !m.isKeeper() }) {
		return fmt.Errorf("group %q: %w", a.group, ErrGroupActive)
	}
	set := slices.DeleteFunc(slices.Clone(a.set), func(o GroupOffset) bool { return a.outcomes[o.TopicPartition] == changed })
	errs := a.client.commitOffsets(ctx, a.group, identity{generation: noGeneration}, set)
	for i, o := range set {
		errs[i] = a.note(o.TopicPartition, errs[i])
	}
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	errs = a.client.deleteOffsets(ctx, a.group, a.remove)
	for i, tp := range a.remove {
		errs[i] = a.note(tp, errs[i])
	}
	return cmp.Or(errs...)
}

// note records what happened to one partition, and returns the error that decides whether to retry.
func (a *alteration) note(tp TopicPartition, err error) error {
	switch {
	case err == nil:
		a.outcomes[tp] = changed
	case isAny(err, kafkago.UnknownMemberId, kafkago.IllegalGeneration, kafkago.RebalanceInProgress, kafkago.NonEmptyGroup, kafkago.GroupSubscribedToTopic):
		return fmt.Errorf("group %q: %w", a.group, errGroupBusy)
	case errors.Is(err, ErrMetadataTooLarge):
		return &fatalError{err}
	case unanswered(err), errors.Is(err, errOmitted),
		// A coordinator can return these after it has written the commit, if replication timed out.
		isAny(err, kafkago.RequestTimedOut, kafkago.GroupCoordinatorNotAvailable, kafkago.NotCoordinatorForGroup):
		a.outcomes[tp] = max(a.outcomes[tp], perhapsChanged)
	}
	return err
}

func (a *alteration) summary() string {
	var names [changed + 1][]string
	for _, tp := range sortedPartitions(a.outcomes) {
		names[a.outcomes[tp]] = append(names[a.outcomes[tp]], fmt.Sprintf("%s/%d", tp.Topic, tp.Partition))
	}
	var parts []string
	if len(names[changed]) > 0 {
		parts = append(parts, "changed: "+strings.Join(names[changed], ", "))
	}
	if len(names[perhapsChanged]) > 0 {
		parts = append(parts, "perhaps changed: "+strings.Join(names[perhapsChanged], ", "))
	}
	if len(parts) == 0 {
		return "nothing has changed"
	}
	return strings.Join(parts, "; ") + "; nothing else has changed"
}

// deleteOffsets sends one request, and returns an error for each partition.
func (c *Client) deleteOffsets(ctx context.Context, group string, parts []TopicPartition) []error {
	if len(parts) == 0 {
		return nil
	}
	request := &offsetdelete.Request{GroupID: group}
	for topic, indexes := range byTopic(parts) {
		t := offsetdelete.RequestTopic{Name: topic}
		for _, i := range indexes {
			t.Partitions = append(t.Partitions, offsetdelete.RequestPartition{PartitionIndex: i})
		}
		request.Topics = append(request.Topics, t)
	}
	response, err := callGroup[*offsetdelete.Response](ctx, c, group, c.cfg.RequestTimeout, request)
	if err != nil {
		return slices.Repeat([]error{err}, len(parts))
	}
	codes := map[TopicPartition]int16{}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			codes[partitionOf(t.Name, p.PartitionIndex)] = p.ErrorCode
		}
	}
	errs := make([]error, len(parts))
	for i, tp := range parts {
		code, answered := codes[tp]
		switch code = cmp.Or(response.ErrorCode, code); {
		case code == 0 && !answered:
			errs[i] = partitionError(tp, errOmitted)
		case kafkago.Error(code) == kafkago.GroupIdNotFound:
		case kafkago.Error(code) == kafkago.GroupAuthorizationFailed:
			errs[i] = fatalf("missing ACL: grant this user Delete on group %q: %w", group, codeError(code, ""))
		default:
			errs[i] = c.offsetError(code, group, tp.Topic)
		}
	}
	return errs
}

// RemoveMember takes a member out of a group. It is for a static one that has stopped, which would
// otherwise stay until its session ends.
func (c *Client) RemoveMember(ctx context.Context, group string, member Member) error {
	return c.leaveGroup(ctx, group, member.ID)
}
