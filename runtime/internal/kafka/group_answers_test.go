package kafka

import (
	"context"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestEmptyAssignmentIsAskedForAgain(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	k.Fake.ControlKey(kmsg.SyncGroup.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		return request.ResponseKind(), nil, true
	})
	// The fake has seen no sync, so its heartbeats must not be what asks for a rejoin.
	intercept(k, kmsg.Heartbeat, func(request kmsg.Request) (kmsg.Response, error, bool) { return request.ResponseKind(), nil, true })
	soleMember(t, k)
}

func TestEmptyAnswersOfTheCoordinatorAreNoAnswers(t *testing.T) {
	t.Parallel()
	calls := map[kmsg.Key]func(context.Context, *Client, TopicPartition) error{
		kmsg.DescribeGroups: func(ctx context.Context, c *Client, _ TopicPartition) error {
			_, err := c.GroupMembers(ctx, "group")
			return err
		},
		kmsg.OffsetDelete: func(ctx context.Context, c *Client, tp TopicPartition) error {
			return c.DeleteGroupOffsets(ctx, "group", []TopicPartition{tp})
		},
	}
	for key, call := range calls {
		k := testenv.FakeKafka(t)
		ctx, cancel := context.WithCancel(testContext(t))
		asked := 0
		intercept(k, key, func(request kmsg.Request) (kmsg.Response, error, bool) {
			if asked++; asked == 2 {
				cancel()
			}
			return request.ResponseKind(), nil, true
		})
		if err := call(ctx, clientFor(t, k.Brokers), partitionOf(k.Topic(1), 0)); !errors.Is(err, errOmitted) {
			t.Errorf("%s: got %v", key.Name(), err)
		}
		cancel()
	}
}
