package kafka

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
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

func TestBrokerThatKnowsNoCoordinatorIsPassedOver(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t, kfake.NumBrokers(2))
	c := clientFor(t, k.Brokers)
	var ignorant atomic.Pointer[int32]
	intercept(k, kmsg.FindCoordinator, func(request *kmsg.FindCoordinatorRequest) (kmsg.Response, error, bool) {
		ignorant.CompareAndSwap(nil, new(k.Fake.CurrentNode()))
		response := request.ResponseKind().(*kmsg.FindCoordinatorResponse)
		response.ErrorCode = kerr.CoordinatorNotAvailable.Code
		return response, nil, k.Fake.CurrentNode() == *ignorant.Load()
	})
	_, err := c.GroupOffsets(testContext(t), "group")
	must(t, err)
}

// A broker that is cut off from its controller still takes itself for the coordinator.
func TestOffsetsAreNotTakenFromAFormerCoordinator(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t, kfake.NumBrokers(2))
	c, tp := clientFor(t, k.Brokers), partitionOf(k.Topic(1), 0)
	must(t, c.AlterGroupOffsets(testContext(t), "group", []GroupOffset{{TopicPartition: tp, Offset: 9}}, nil))
	former, misled := 1-k.Fake.CoordinatorFor("group"), false
	intercept(k, kmsg.OffsetFetch, func(request *kmsg.OffsetFetchRequest) (kmsg.Response, error, bool) {
		if !misled {
			misled = true
			c.mu.Lock()
			defer c.mu.Unlock()
			c.coordinators["group"] = k.Brokers[former]
		} else if k.Fake.CurrentNode() != former {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.OffsetFetchResponse)
		if k.Fake.CurrentNode() == former {
			response.Topics = []kmsg.OffsetFetchResponseTopic{{Topic: tp.Topic, Partitions: []kmsg.OffsetFetchResponseTopicPartition{{Offset: 1}}}}
		}
		return response, nil, true
	})
	if got := startMember(t, c, GroupConfig{Name: "group", Topics: []string{tp.Topic}}).await(1)[tp]; got.Offset != 9 {
		t.Errorf("it starts at %d", got.Offset)
	}
}

func TestEmptyAnswersOfTheCoordinatorAreNoAnswers(t *testing.T) {
	t.Parallel()
	calls := map[kmsg.Key]func(context.Context, *Client, TopicPartition) error{
		kmsg.DescribeGroups: func(ctx context.Context, c *Client, _ TopicPartition) error {
			_, err := c.GroupMembers(ctx, "group")
			return err
		},
		kmsg.OffsetDelete: func(ctx context.Context, c *Client, tp TopicPartition) error {
			return c.AlterGroupOffsets(ctx, "group", nil, []TopicPartition{tp})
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
