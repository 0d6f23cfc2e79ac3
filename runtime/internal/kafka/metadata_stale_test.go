package kafka

import (
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// staleCluster has three brokers and a topic of one partition, which broker 0 leads at first.
// A broker that is given a view answers the worker's lookups with it, whatever has happened since.
type staleCluster struct {
	*testenv.Cluster
	t     *testing.T
	topic string
	tp    TopicPartition

	mu    sync.Mutex
	views map[int32]*kmsg.MetadataResponse // a nil view hangs up
}

func newStaleCluster(t *testing.T, opts ...kfake.Opt) *staleCluster {
	k := testenv.FakeKafka(t, append(opts, kfake.NumBrokers(3))...)
	s := &staleCluster{Cluster: k, t: t, topic: k.Topic(1), views: map[int32]*kmsg.MetadataResponse{}}
	s.tp = partitionOf(s.topic, 0)
	s.moveTo(0)
	intercept(k, kmsg.Metadata, func(request *kmsg.MetadataRequest) (kmsg.Response, error, bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		view, ok := s.views[k.Fake.CurrentNode()]
		if !ok || request.Version > metadataWithIDs { // the test's own client asks for a later version
			return nil, nil, false
		}
		if view == nil {
			return nil, errors.New("hang up"), true
		}
		response := *view
		response.Version = request.Version
		return &response, nil, true
	})
	return s
}

func (s *staleCluster) moveTo(node int32) { must(s.t, s.Fake.MoveTopicPartition(s.topic, 0, node)) }

// view returns the true metadata of this moment, without the fenced brokers.
func (s *staleCluster) view(fenced ...int32) *kmsg.MetadataResponse {
	view, err := kmsg.NewPtrMetadataRequest().RequestWith(testContext(s.t), s.Client())
	must(s.t, err)
	view.Brokers = slices.DeleteFunc(view.Brokers, func(b kmsg.MetadataResponseBroker) bool { return slices.Contains(fenced, b.NodeID) })
	return view
}

func (s *staleCluster) show(view *kmsg.MetadataResponse, nodes ...int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, node := range nodes {
		s.views[node] = view
	}
}

// cutOff has broker 0 go on as the leader of a log that ends at end, while broker 1 takes over.
func (s *staleCluster) cutOff(end int64) {
	s.show(s.view(), 0)
	intercept(s.Cluster, kmsg.Fetch, func(request *kmsg.FetchRequest) (kmsg.Response, error, bool) {
		answer := kmsg.NewFetchResponseTopicPartition()
		answer.HighWatermark, answer.LastStableOffset = end, end
		if request.Topics[0].Partitions[0].FetchOffset > end {
			answer.ErrorCode = kerr.OffsetOutOfRange.Code
		}
		return fetchResponse(request, answer), nil, s.Fake.CurrentNode() == 0
	})
	intercept(s.Cluster, kmsg.ListOffsets, func(request *kmsg.ListOffsetsRequest) (kmsg.Response, error, bool) {
		answer := kmsg.ListOffsetsResponseTopicPartition{}
		if request.Topics[0].Partitions[0].Timestamp != logStart.timestamp {
			answer.Offset = end
		}
		response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: s.topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{answer}}}
		return response, nil, s.Fake.CurrentNode() == 0
	})
	intercept(s.Cluster, kmsg.OffsetForLeaderEpoch, func(request *kmsg.OffsetForLeaderEpochRequest) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{
			Topic: s.topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{LeaderEpoch: -1, EndOffset: -1}},
		}}
		return response, nil, s.Fake.CurrentNode() == 0
	})
	s.moveTo(1)
}

func fetchResponse(request *kmsg.FetchRequest, answers ...kmsg.FetchResponseTopicPartition) kmsg.Response {
	response := request.ResponseKind().(*kmsg.FetchResponse)
	response.Topics = []kmsg.FetchResponseTopic{{Topic: request.Topics[0].Topic, TopicID: request.Topics[0].TopicID, Partitions: answers}}
	return response
}

// lookUp describes the topic often enough to ask every broker first, and returns what it is always told.
func (s *staleCluster) lookUp(c *Client) (last topicInfo) {
	s.t.Helper()
	for i := range 30 {
		cl, err := c.describe(testContext(s.t), []string{s.topic})
		must(s.t, err)
		info := cl.topic(s.topic)
		if i > 0 && (info.id != last.id || !slices.Equal(info.leaders, last.leaders)) {
			s.t.Fatalf("lookup %d gave %+v after %+v", i, info, last)
		}
		last = info
	}
	return last
}

func TestAnOlderLeaderEpochIsIgnored(t *testing.T) {
	t.Parallel()
	s := newStaleCluster(t)
	old := s.view()
	s.moveTo(1)
	c := clientFor(t, s.Brokers)
	s.lookUp(c)
	for node := range int32(3) {
		s.show(old, node)
		if info := s.lookUp(c); info.leaders[0].addr != s.Brokers[1] {
			t.Fatalf("with %d stale brokers the leader is %+v", node+1, info.leaders)
		}
	}
}

func TestReadingLeavesALeaderThatIsCutOff(t *testing.T) {
	t.Parallel()
	s := newStaleCluster(t)
	fill(s.Cluster, s.topic, 1, 0, 5)
	r := startReader(t, clientFor(t, s.Brokers), roomy)
	r.addAll(s.topic, 1)
	r.read(1, 0, 5)
	s.cutOff(5)
	fill(s.Cluster, s.topic, 1, 5, 5)
	r.read(1, 5, 5)
}

func TestAWorkerStartsAtABrokerThatIsCutOff(t *testing.T) {
	t.Parallel()
	s := newStaleCluster(t)
	s.cutOff(0)
	fill(s.Cluster, s.topic, 1, 0, 10)
	for _, offset := range []int{0, 5} {
		r := startReader(t, clientFor(t, s.Brokers[:1], rareRefresh), roomy)
		r.Add(Assignment{TopicPartition: s.tp, Epoch: 1, Offset: int64(offset)})
		r.read(1, offset, 10-offset)
	}
}

func TestABrokerThatIsCutOffCannotAloneSayThatTheLogIsGone(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]int64{"its log is shorter": 0, "its epoch is older than the commit's": 5} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStaleCluster(t)
			s.cutOff(end)
			fill(s.Cluster, s.topic, 1, 0, 10)
			healthy := s.view(0)
			a := Assignment{TopicPartition: s.tp, Epoch: 1, Offset: 5}
			if end == 5 {
				a.Seen = Seen{5, healthy.Topics[0].Partitions[0].LeaderEpoch}
			}
			s.show(nil, 1, 2)
			r := startReader(t, clientFor(t, s.Brokers, rareRefresh), roomy)
			r.Add(a)
			r.awaitTrouble(t, "too few brokers")
			s.show(healthy, 1, 2)
			r.read(1, 5, 5)
		})
	}
}

func TestAStartingBrokerIsNoAnswer(t *testing.T) {
	t.Parallel()
	s := newStaleCluster(t)
	starting := s.view(0, 1, 2)
	starting.Topics = nil
	s.show(starting, 0)
	if info := s.lookUp(clientFor(t, s.Brokers)); info.err != nil {
		t.Error(info.err)
	}
	if _, err := clientFor(t, s.Brokers[:1]).describe(testContext(t), []string{s.topic}); err == nil || !strings.Contains(err.Error(), "still starting") {
		t.Errorf("got %v", err)
	}
}

func TestADeletionIsConfirmedByTheOtherBrokers(t *testing.T) {
	t.Parallel()
	s := newStaleCluster(t)
	present, absent, fencedAbsent := s.view(), s.view(), s.view(0)
	absent.Topics, fencedAbsent.Topics = nil, nil
	c := clientFor(t, s.Brokers)
	wantDeleted := func(when string, want bool) {
		t.Helper()
		if info := s.lookUp(c); errors.Is(info.err, ErrUnknownTopic) != want {
			t.Fatalf("%s: %+v", when, info)
		}
	}
	s.show(absent, 0)
	wantDeleted("one broker has not heard of the topic", false)
	s.show(absent, 1)
	wantDeleted("two have not", false)
	s.show(nil, 1, 2)
	wantDeleted("only one such broker answers", false)
	s.show(present, 0)
	s.show(fencedAbsent, 1, 2)
	testenv.Eventually(t, "the deletion", func() bool {
		cl, err := c.describe(testContext(t), []string{s.topic})
		return err == nil && cl.topic(s.topic).err != nil
	})
	wantDeleted("only a fenced broker still has it", true)
}

func TestAStaleBrokerHidesNoTopicOrPartitionFromARegex(t *testing.T) {
	t.Parallel()
	s := newStaleCluster(t)
	s.show(s.view(), 0)
	c := clientFor(t, s.Brokers)
	_, err := c.describeAll(testContext(t))
	must(t, err)
	_, err = s.Admin().CreatePartitions(testContext(t), 1, s.topic)
	must(t, err)
	added := s.Topic(1)
	current := func() bool {
		cl, err := c.describeAll(testContext(t))
		return err == nil && len(cl.topic(s.topic).leaders) == 2 && len(cl.topic(added).leaders) == 1
	}
	testenv.Eventually(t, "the new topic and partition", current)
	for range 30 {
		if !current() {
			t.Fatal("a lookup went back to the old view")
		}
	}
}

// Before Kafka 2.8 a topic has no id, and one that is made again starts its leader epochs afresh.
func TestATopicWithoutAnIDIsMadeAgain(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t, kfake.NumBrokers(2), kfake.MaxVersions(kversion.V2_4_0()))
	c, ctx := clientFor(t, k.Brokers, rareRefresh), testContext(t)
	must(t, k.Fake.CreateTopic("orders", 1, nil), k.Fake.MoveTopicPartition("orders", 0, 1-k.Fake.LeaderFor("orders", 0)))
	fill(k, "orders", 1, 0, 1)
	r := startReader(t, c, roomy)
	r.addAll("orders", 1)
	held := r.next()

	_, err := k.Admin().DeleteTopic(ctx, "orders")
	must(t, err, k.Fake.CreateTopic("orders", 1, nil))
	must(t, clientFor(t, k.Brokers).Produce(ctx, "orders", 0, []Message{{Value: []byte("0:0:")}, {Value: []byte("0:1:")}})...)
	r.consume(held)
	gone := r.next().Gone
	if gone == nil || !strings.Contains(gone.Reason, "made again") {
		t.Fatalf("got %+v", gone)
	}
	r.Add(Assignment{TopicPartition: partitionOf("orders", 0), Epoch: 2, Offset: gone.Resume})
	r.read(1, 0, 2)
}

func TestAFrozenLeaderIsLeftBeforeTheTimeout(t *testing.T) {
	t.Parallel()
	s := newStaleCluster(t)
	var stuck atomic.Bool
	intercept(s.Cluster, kmsg.Fetch, func(kmsg.Request) (kmsg.Response, error, bool) {
		stuck.Store(true)
		return nil, nil, s.Fake.CurrentNode() == 0
	})
	intercept(s.Cluster, kmsg.ListOffsets, func(kmsg.Request) (kmsg.Response, error, bool) { return nil, nil, s.Fake.CurrentNode() == 0 })
	r := startReader(t, clientFor(t, s.Brokers, rareRefresh, requestTimeout(time.Hour)), roomy)
	r.addAll(s.topic, 1)
	testenv.Eventually(t, "the fetch that is never answered", stuck.Load)
	s.moveTo(1)
	s.show(s.view(0), 0, 1, 2)
	fill(s.Cluster, s.topic, 1, 0, 5)
	r.read(1, 0, 5)
}

func TestASilentBrokerDoesNotHoldUpALookup(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	_, err = clientFor(t, append([]string{silent.Addr().String()}, k.Brokers...), requestTimeout(time.Hour)).ClusterID(testContext(t))
	must(t, err)
}

func TestAFetchAnswerThatCannotBeUsedIsReported(t *testing.T) {
	t.Parallel()
	redirect, fragment := kmsg.NewFetchResponseTopicPartition(), kmsg.NewFetchResponseTopicPartition()
	redirect.PreferredReadReplica = 1
	fragment.RecordBatches = []byte{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0}
	for trouble, answers := range map[string][]kmsg.FetchResponseTopicPartition{
		"left it out": nil, "replica.selector.class": {redirect}, "part of a record batch": {fragment},
	} {
		t.Run(trouble, func(t *testing.T) {
			t.Parallel()
			k := testenv.FakeKafka(t)
			topic := k.Topic(1)
			fill(k, topic, 1, 0, 5)
			var mended atomic.Bool
			intercept(k, kmsg.Fetch, func(request *kmsg.FetchRequest) (kmsg.Response, error, bool) {
				return fetchResponse(request, answers...), nil, !mended.Load()
			})
			r := startReader(t, clientFor(t, k.Brokers), roomy)
			r.addAll(topic, 1)
			r.awaitTrouble(t, trouble)
			mended.Store(true)
			r.read(1, 0, 5)
			r.awaitTrouble(t, "")
		})
	}
}
