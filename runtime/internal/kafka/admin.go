package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/createtopics"
)

// PartitionRange is the offsets that a partition holds: Start up to, but not including, End.
type PartitionRange struct {
	TopicPartition
	TopicID    [16]byte
	Start, End int64
}

// ClusterID returns the cluster's id.
func (c *Client) ClusterID(ctx context.Context) (string, error) {
	cl, err := retry(ctx, func() (*cluster, error) { return c.describe(ctx, nil) })
	if err != nil {
		return "", err
	}
	return cl.id, nil
}

// Ranges returns the range of every partition of topics, in order.
func (c *Client) Ranges(ctx context.Context, topics []string, readCommitted bool) ([]PartitionRange, error) {
	return retry(ctx, func() ([]PartitionRange, error) {
		cl, err := c.describe(ctx, topics)
		if err != nil {
			return nil, err
		}
		var parts []TopicPartition
		for _, topic := range sortedSet(topics) {
			info := cl.topic(topic)
			if info.err != nil {
				return nil, info.err
			}
			for i := range info.leaders {
				parts = append(parts, partitionOf(topic, int32(i)))
			}
		}
		starts := c.listOffsets(ctx, cl, parts, logStart)
		ends := c.listOffsets(ctx, cl, parts, logEnd(readCommitted))
		ranges := make([]PartitionRange, len(parts))
		for i, tp := range parts {
			if err := cmp.Or(starts[tp].err, ends[tp].err); errors.Is(err, ErrUnknownTopic) {
				return nil, partitionError(tp, errNoLeader) // the topic is new, and its leader has not heard of it yet
			} else if err != nil {
				return nil, err
			}
			ranges[i] = PartitionRange{tp, cl.topics[tp.Topic].id, starts[tp].offset, ends[tp].offset}
		}
		return ranges, nil
	})
}

// CreateTopic makes sure that topic exists. A new one gets the given settings,
// and the broker's default partition count and replication factor.
func (c *Client) CreateTopic(ctx context.Context, topic string, settings map[string]string) error {
	return c.ensureTopic(ctx, topic, -1, settings)
}

// CreateOrderedTopic is CreateTopic, but a new topic has one partition.
func (c *Client) CreateOrderedTopic(ctx context.Context, topic string, settings map[string]string) error {
	return c.ensureTopic(ctx, topic, 1, settings)
}

func (c *Client) ensureTopic(ctx context.Context, topic string, partitions int32, settings map[string]string) error {
	created := false
	return retryErr(ctx, func() error {
		for {
			// Check first, so that a user whose topic already exists needs no Create ACL.
			cl, err := c.describe(ctx, []string{topic})
			if err != nil {
				return err
			}
			if err := cl.topic(topic).err; !errors.Is(err, ErrUnknownTopic) {
				return err
			}
			if created {
				return fmt.Errorf("topic %q was created, but the brokers do not show it yet", topic)
			}
			if err := c.createTopic(ctx, cl.controller, topic, partitions, settings); err != nil {
				return err
			}
			created = true
		}
	})
}

func (c *Client) createTopic(ctx context.Context, controller, topic string, partitions int32, settings map[string]string) error {
	if controller == "" {
		return errors.New("the cluster has no controller")
	}
	t := createtopics.RequestTopic{Name: topic, NumPartitions: partitions, ReplicationFactor: -1}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		t.Configs = append(t.Configs, createtopics.RequestConfig{Name: name, Value: settings[name]})
	}
	request := &createtopics.Request{Topics: []createtopics.RequestTopic{t}, TimeoutMs: int32(c.cfg.RequestTimeout.Milliseconds())}
	response, err := call[*createtopics.Response](ctx, c, controller, 2*c.cfg.RequestTimeout, request)
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 {
		return fmt.Errorf("creating topic %q: %w", topic, errOmitted)
	}
	err = codeError(response.Topics[0].ErrorCode, response.Topics[0].ErrorMessage)
	switch {
	case err == nil, isAny(err, kafkago.TopicAlreadyExists):
		return nil
	case isAny(err, kafkago.TopicAuthorizationFailed, kafkago.ClusterAuthorizationFailed):
		return fatalf("missing ACL: create topic %q yourself, or grant this user Create on it: %w", topic, err)
	case isAny(err, kafkago.InvalidTopic, kafkago.InvalidConfiguration, kafkago.PolicyViolation, kafkago.InvalidRequest, kafkago.InvalidPartitionNumber):
		return fatalf("the broker refuses to create topic %q; create it yourself: %w", topic, err)
	}
	return fmt.Errorf("creating topic %q: %w", topic, err)
}
