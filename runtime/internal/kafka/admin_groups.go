package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/describegroups"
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

// GroupMembers returns a group's members, in the order of their ids.
func (c *Client) GroupMembers(ctx context.Context, group string) ([]Member, error) {
	return retry(ctx, func() ([]Member, error) {
		response, err := callGroup[*describegroups.Response](ctx, c, group, c.cfg.RequestTimeout, &describegroups.Request{Groups: []string{group}})
		if err != nil {
			return nil, err
		}
		if len(response.Groups) == 0 {
			return nil, fmt.Errorf("describing group %q: %w", group, errOmitted)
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
