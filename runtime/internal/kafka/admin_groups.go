package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/describegroups"
	"github.com/segmentio/kafka-go/protocol/offsetdelete"
)

// GroupOffset is a group's commit for one partition.
type GroupOffset struct {
	TopicPartition
	Offset   int64
	Metadata string
	seen     Seen
}

// Member is a group's member, as its coordinator describes it.
type Member struct {
	ID, InstanceID, ClientID, Host string
	Partitions                     []TopicPartition // empty during a rebalance
}

// GroupOffsets returns a group's commits, in order. A group that does not exist has none.
func (c *Client) GroupOffsets(ctx context.Context, group string) ([]GroupOffset, error) {
	commits, err := retry(ctx, func() (map[TopicPartition]GroupOffset, error) { return c.fetchOffsets(ctx, group, nil) })
	var offsets []GroupOffset
	for _, tp := range sortedPartitions(commits) {
		offsets = append(offsets, commits[tp])
	}
	return offsets, err
}

// SetGroupOffsets commits on behalf of a group that has no members.
func (c *Client) SetGroupOffsets(ctx context.Context, group string, offsets []GroupOffset) error {
	return retryErr(ctx, func() error {
		err := cmp.Or(c.commitOffsets(ctx, group, identity{generation: noGeneration}, offsets)...)
		switch {
		case isAny(err, kafkago.UnknownMemberId, kafkago.IllegalGeneration, kafkago.RebalanceInProgress):
			return fmt.Errorf("group %q: %w", group, ErrGroupActive)
		case errors.Is(err, ErrMetadataTooLarge):
			return &fatalError{err}
		}
		return err
	})
}

// DeleteGroupOffsets removes commits. It fails with ErrGroupActive if a member reads their topic.
func (c *Client) DeleteGroupOffsets(ctx context.Context, group string, parts []TopicPartition) error {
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
	explain := func(code int16, topic string) error {
		switch kafkago.Error(code) {
		case kafkago.GroupIdNotFound:
			return nil
		case kafkago.NonEmptyGroup, kafkago.GroupSubscribedToTopic:
			return fmt.Errorf("group %q: %w", group, ErrGroupActive)
		case kafkago.GroupAuthorizationFailed:
			return fatalf("missing ACL: grant this user Delete on group %q: %w", group, codeError(code, ""))
		}
		return c.offsetError(code, group, topic)
	}
	return retryErr(ctx, func() error {
		response, err := callGroup[*offsetdelete.Response](ctx, c, group, writeTimeout, request)
		if err != nil {
			return err
		}
		err = explain(response.ErrorCode, "")
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				err = cmp.Or(err, explain(p.ErrorCode, t.Name))
			}
		}
		return err
	})
}

// GroupMembers returns a group's members, in the order of their ids.
func (c *Client) GroupMembers(ctx context.Context, group string) ([]Member, error) {
	return retry(ctx, func() ([]Member, error) {
		response, err := callGroup[*describegroups.Response](ctx, c, group, lookupTimeout, &describegroups.Request{Groups: []string{group}})
		if err != nil {
			return nil, err
		}
		var members []Member
		for _, g := range response.Groups {
			if err := c.groupError(g.ErrorCode, group); err != nil && !isAny(err, kafkago.GroupIdNotFound) {
				return nil, err
			}
			for _, m := range g.Members {
				// Members that are not consumers have assignments of other forms, and no partitions.
				parts, _, _ := decodeAssignment(m.MemberAssignment)
				slices.SortFunc(parts, comparePartitions)
				members = append(members, Member{m.MemberID, m.GroupInstanceID, m.ClientID, m.ClientHost, parts})
			}
		}
		slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
		return members, nil
	})
}
