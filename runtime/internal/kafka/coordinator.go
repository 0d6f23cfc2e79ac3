package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/findcoordinator"
	"github.com/segmentio/kafka-go/protocol/offsetcommit"
	"github.com/segmentio/kafka-go/protocol/offsetfetch"
)

// callGroup sends one request to a group's coordinator.
func callGroup[R any](ctx context.Context, c *Client, group string, timeout time.Duration, request protocol.Message) (response R, err error) {
	addr, err := c.coordinator(ctx, group, min(timeout, c.cfg.RequestTimeout))
	if err != nil {
		return response, err
	}
	return callCoordinator[R](ctx, c, addr, group, timeout, request)
}

// callCoordinator is callGroup for a caller that must know which broker answers.
func callCoordinator[R any](ctx context.Context, c *Client, addr, group string, timeout time.Duration, request protocol.Message) (response R, err error) {
	if response, err = call[R](ctx, c, addr, timeout, request); err != nil {
		c.forgetCoordinator(group)
	}
	return response, err
}

func (c *Client) coordinator(ctx context.Context, group string, timeout time.Duration) (string, error) {
	c.mu.Lock()
	addr, ok := c.coordinators[group]
	c.mu.Unlock()
	if ok {
		return addr, nil
	}
	response, err := c.findCoordinator(ctx, group, timeout)
	if err != nil {
		return "", err
	}
	addr = address(response.Host, response.Port)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.coordinators[group] = addr
	return addr, nil
}

// findCoordinator asks brokers until one names the coordinator. A broker that is starting, or is
// cut off from the cluster, returns an error code.
func (c *Client) findCoordinator(ctx context.Context, group string, timeout time.Duration) (*findcoordinator.Response, error) {
	response, err := askAny(ctx, c, func(addr string) (*findcoordinator.Response, error) {
		response, err := call[*findcoordinator.Response](ctx, c, addr, timeout, &findcoordinator.Request{Key: group})
		if err == nil && response.ErrorCode != 0 {
			if err = c.groupError(response.ErrorCode, group); !IsFatal(err) {
				err = noCoordinatorError(response.ErrorCode)
			}
		}
		return response, err
	})
	if code, answered := errors.AsType[noCoordinatorError](err); answered {
		return nil, c.groupError(int16(code), group)
	} else if unanswered(err) {
		// The error is not wrapped. Otherwise the caller would think that its own request went
		// unanswered, when that was never sent.
		return nil, fmt.Errorf("finding the coordinator of group %q: %s", group, err.Error())
	}
	return response, err
}

// noCoordinatorError is the code in a broker's answer to FindCoordinator.
type noCoordinatorError int16

func (e noCoordinatorError) Error() string { return kafkago.Error(e).Error() }

func (c *Client) forgetCoordinator(group string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.coordinators, group)
}

// groupError explains a code from a coordinator, and notes when the coordinator has moved.
func (c *Client) groupError(code int16, group string) error {
	err := codeError(code, "")
	switch kafkago.Error(code) {
	case 0:
		return nil
	case kafkago.NotCoordinatorForGroup, kafkago.GroupCoordinatorNotAvailable, kafkago.RequestTimedOut:
		c.forgetCoordinator(group)
	case kafkago.GroupAuthorizationFailed:
		return fatalf("missing ACL: grant this user Read on group %q: %w", group, err)
	case kafkago.FencedInstanceID:
		return fatalf("another worker has joined group %q as %q; give each worker its own kafka.instance_id: %w", group, c.cfg.InstanceID, err)
	case kafkago.InvalidSessionTimeout:
		return fatalf("the broker does not allow a kafka.session_timeout of %v; keep it between the broker's group.min.session.timeout.ms and group.max.session.timeout.ms: %w",
			c.cfg.SessionTimeout, err)
	case kafkago.InvalidGroupId:
		return fatalf("the broker does not allow the group name %q: %w", group, err)
	case kafkago.InconsistentGroupProtocol:
		return fmt.Errorf("group %q is held by members that do not offer the cooperative-sticky assignor, such as a Kafka Connect worker; stop them, or use another group: %w", group, err)
	case kafkago.GroupMaxSizeReached:
		return fmt.Errorf("group %q is full; run fewer workers or raise the broker's group.max.size: %w", group, err)
	}
	return fmt.Errorf("group %q: %w", group, err)
}

// offsetError explains a code about one partition's committed offset.
func (c *Client) offsetError(code int16, group, topic string) error {
	switch kafkago.Error(code) {
	case kafkago.OffsetMetadataTooLarge:
		return ErrMetadataTooLarge
	case kafkago.InvalidCommitOffsetSize:
		return errors.New("the commit is too large for the offsets topic; raise its max.message.bytes to 1 MiB")
	case kafkago.TopicAuthorizationFailed, kafkago.UnknownTopicOrPartition:
		return topicError(code, topic, "Read")
	}
	return c.groupError(code, group)
}

// identity is the member id and the generation that a group request is sent with.
type identity struct {
	memberID   string
	generation int32
}

const noGeneration = -1

// commitOffsets sends one request, and returns an error for each offset.
func (c *Client) commitOffsets(ctx context.Context, group string, as identity, offsets []GroupOffset) []error {
	request := &offsetcommit.Request{GroupID: group, GenerationID: as.generation, MemberID: as.memberID}
	if as.memberID != "" {
		request.GroupInstanceID = c.cfg.InstanceID
	}
	errs := make([]error, len(offsets))
	topicAt := map[string]int{}
	for i, o := range offsets {
		if len(o.Metadata) > math.MaxInt16 {
			errs[i] = ErrMetadataTooLarge
			continue
		}
		if _, ok := topicAt[o.Topic]; !ok {
			topicAt[o.Topic] = len(request.Topics)
			request.Topics = append(request.Topics, offsetcommit.RequestTopic{Name: o.Topic})
		}
		t := &request.Topics[topicAt[o.Topic]]
		t.Partitions = append(t.Partitions, offsetcommit.RequestPartition{
			PartitionIndex: o.Partition, CommittedOffset: o.Offset, CommittedLeaderEpoch: o.seen.Epoch(), CommittedMetadata: o.Metadata,
		})
	}
	if len(request.Topics) == 0 {
		return errs
	}
	response, err := callGroup[*offsetcommit.Response](ctx, c, group, c.cfg.RequestTimeout, request)
	codes := make(map[TopicPartition]int16, len(offsets))
	if err == nil {
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				codes[partitionOf(t.Name, p.PartitionIndex)] = p.ErrorCode
			}
		}
	}
	for i, o := range offsets {
		switch code, answered := codes[o.TopicPartition]; {
		case errs[i] != nil:
		case err != nil:
			errs[i] = err
		case !answered:
			errs[i] = partitionError(o.TopicPartition, errOmitted)
		default:
			errs[i] = c.offsetError(code, group, o.Topic)
		}
	}
	return errs
}

// fetchOffsets returns the commits that exist among parts or, if parts is nil, all of the group's.
func (c *Client) fetchOffsets(ctx context.Context, group string, parts []TopicPartition) (map[TopicPartition]GroupOffset, error) {
	addr, err := c.coordinator(ctx, group, c.cfg.RequestTimeout)
	if err != nil {
		return nil, err
	}
	return c.fetchOffsetsFrom(ctx, addr, group, parts)
}

func (c *Client) fetchOffsetsFrom(ctx context.Context, addr, group string, parts []TopicPartition) (map[TopicPartition]GroupOffset, error) {
	request := &offsetfetch.Request{GroupID: group}
	for topic, indexes := range byTopic(parts) {
		request.Topics = append(request.Topics, offsetfetch.RequestTopic{Name: topic, PartitionIndexes: indexes})
	}
	response, err := callCoordinator[*offsetfetch.Response](ctx, c, addr, group, c.cfg.RequestTimeout, request)
	if err != nil {
		return nil, err
	}
	commits := map[TopicPartition]GroupOffset{}
	if kafkago.Error(response.ErrorCode) == kafkago.GroupIdNotFound && parts == nil {
		return commits, nil
	}
	if err := c.groupError(response.ErrorCode, group); err != nil {
		return nil, err
	}
	answered := map[TopicPartition]bool{}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if err := c.offsetError(p.ErrorCode, group, t.Name); err != nil {
				return nil, err
			}
			tp := partitionOf(t.Name, p.PartitionIndex)
			answered[tp] = true
			if p.CommittedOffset >= 0 {
				commits[tp] = GroupOffset{tp, p.CommittedOffset, p.Metadata, Seen{p.CommittedOffset, p.ComittedLeaderEpoch}}
			}
		}
	}
	for _, tp := range parts {
		if !answered[tp] { // treating a missing partition as having no commit could skip records
			return nil, partitionError(tp, errOmitted)
		}
	}
	return commits, nil
}
