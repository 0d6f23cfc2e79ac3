package kafka

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func inRack(rack string) func(*config.Kafka) {
	return func(cfg *config.Kafka) { cfg.ClientRack = rack }
}

// awaitFollower waits until a partition is fetched from the follower at addr or, if addr is empty, from its leader.
func (r *reader) awaitFollower(tp TopicPartition, addr string) {
	r.t.Helper()
	testenv.Eventually(r.t, "fetching from the follower "+addr, func() bool {
		r.Fetcher.mu.Lock()
		defer r.Fetcher.mu.Unlock()
		return r.partitions[tp].follower.addr == addr
	})
}

type followerHook func(*kmsg.FetchRequest) (kmsg.Response, error, bool)

// rackedTopic has one partition, whose leader is node 0 and refers each fetch that states a rack to node 1.
type rackedTopic struct {
	*testenv.Cluster
	tp                    TopicPartition
	referrals, fromLeader atomic.Int32
	asFollower            atomic.Pointer[followerHook]
}

func newRackedTopic(t *testing.T) *rackedTopic {
	t.Parallel()
	k := &rackedTopic{Cluster: testenv.FakeKafka(t, kfake.NumBrokers(2))}
	k.tp = partitionOf(k.Topic(1), 0)
	must(t, k.Fake.MoveTopicPartition(k.tp.Topic, 0, 0))
	k.Fake.SetFollowers(k.tp.Topic, 0, []int32{1})
	fill(k.Cluster, k.tp.Topic, 1, 0, 5)
	intercept(k.Cluster, kmsg.Fetch, func(request *kmsg.FetchRequest) (kmsg.Response, error, bool) {
		switch hook := k.asFollower.Load(); {
		case k.Fake.CurrentNode() == 1 && hook != nil:
			return (*hook)(request)
		case k.Fake.CurrentNode() == 1:
		case request.Rack == "":
			k.fromLeader.Add(1)
		default:
			k.referrals.Add(1)
			referral := kmsg.NewFetchResponseTopicPartition()
			referral.PreferredReadReplica, referral.HighWatermark, referral.LastStableOffset = 1, 5, 5
			return fetchResponse(request, referral), nil, true
		}
		return nil, nil, false
	})
	return k
}

// startFollowing returns a reader that has had the first five records from the follower.
func (k *rackedTopic) startFollowing(t *testing.T, patience time.Duration) *reader {
	r := startReader(t, clientFor(t, k.Brokers, inRack("krack")), roomy)
	r.Fetcher.mu.Lock()
	r.followerPatience = patience
	r.Fetcher.mu.Unlock()
	r.addAll(k.tp.Topic, 1)
	r.read(1, 0, 5)
	if k.referrals.Load() != 1 || k.fromLeader.Load() != 0 {
		t.Fatalf("the leader made %d referrals and served %d fetches", k.referrals.Load(), k.fromLeader.Load())
	}
	return r
}

// onFollower changes the follower's answers, from its next fetch on.
func (k *rackedTopic) onFollower(t *testing.T, hook followerHook) {
	var called atomic.Bool
	k.asFollower.Store(new(followerHook(func(request *kmsg.FetchRequest) (kmsg.Response, error, bool) {
		called.Store(true)
		return hook(request)
	})))
	testenv.Eventually(t, "a fetch from the follower", called.Load)
}

func TestAFailingFollowerIsLeftForTheLeader(t *testing.T) {
	t.Parallel()
	for name, code := range map[string]int16{
		"out of range": kerr.OffsetOutOfRange.Code, "not available": kerr.OffsetNotAvailable.Code,
		"no longer a replica": kerr.NotLeaderForPartition.Code, "old epoch": kerr.UnknownLeaderEpoch.Code, "hangs up": 0,
	} {
		t.Run(name, func(t *testing.T) {
			k := newRackedTopic(t)
			r := k.startFollowing(t, time.Hour)
			k.onFollower(t, func(request *kmsg.FetchRequest) (kmsg.Response, error, bool) {
				if code == 0 {
					return nil, errors.New("hang up"), true
				}
				return fetchResponse(request, kmsg.FetchResponseTopicPartition{ErrorCode: code}), nil, true
			})
			fill(k.Cluster, k.tp.Topic, 1, 5, 5)
			r.read(1, 5, 5)
			r.awaitTrouble(t, "")
			if k.asFollower.Store(nil); code == 0 {
				r.awaitFollower(k.tp, k.Brokers[1])
			}
		})
	}
}

func TestAStaleFollowerDoesNotFlatterTheLag(t *testing.T) {
	k := newRackedTopic(t)
	r := k.startFollowing(t, time.Hour)
	var answers atomic.Int32
	k.onFollower(t, func(request *kmsg.FetchRequest) (kmsg.Response, error, bool) {
		answers.Add(1)
		stale := kmsg.NewFetchResponseTopicPartition()
		stale.HighWatermark, stale.LastStableOffset = 5, 5
		return fetchResponse(request, stale), nil, true
	})
	fill(k.Cluster, k.tp.Topic, 1, 5, 5)
	written := time.Now()
	check := func() bool {
		end, asOf, _ := r.DatedEnd(k.tp)
		if end != 10 && asOf.After(written) {
			t.Fatalf("the end is said to be %d, after it has reached 10", end)
		}
		return end == 10
	}
	testenv.Eventually(t, "the leader's end", check)
	before := answers.Load()
	testenv.Eventually(t, "more stale answers", func() bool { return check() && answers.Load() > before+2 })

	r.Fetcher.mu.Lock()
	r.followerPatience = 0
	r.Fetcher.mu.Unlock()
	r.read(1, 5, 5)
}

func TestOnlyTheLeaderSaysThatTheLogIsGone(t *testing.T) {
	k := newRackedTopic(t)
	r := startReader(t, clientFor(t, k.Brokers, inRack("krack")), roomy)
	r.Add(Assignment{TopicPartition: k.tp, Epoch: 1, Offset: 99})
	if gone := r.next().Gone; gone == nil || gone.End != 5 || k.fromLeader.Load() == 0 {
		t.Errorf("got %+v after %d fetches from the leader", gone, k.fromLeader.Load())
	}
}

func TestAReferralLapses(t *testing.T) {
	k := newRackedTopic(t)
	r := k.startFollowing(t, time.Hour)
	r.Fetcher.mu.Lock()
	r.partitions[k.tp].follower.until = time.Now()
	r.Fetcher.mu.Unlock()
	testenv.Eventually(t, "asking the leader again", func() bool { return k.referrals.Load() == 2 })
	r.awaitFollower(k.tp, k.Brokers[1])

	must(t, k.Fake.MoveTopicPartition(k.tp.Topic, 0, 1))
	fill(k.Cluster, k.tp.Topic, 1, 5, 5)
	r.read(1, 5, 5)
	r.awaitFollower(k.tp, "")
}

func TestARackWithoutBrokersIsReported(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	topic := k.Topic(1)
	fill(k, topic, 1, 0, 1)
	for rack, warnings := range map[string]int{"krack": 0, "elsewhere": 1} {
		var log bytes.Buffer
		c := clientFor(t, k.Brokers, inRack(rack))
		c.log = slog.New(slog.NewTextHandler(&log, nil))
		r := startReader(t, c, roomy)
		r.addAll(topic, 1)
		r.read(1, 0, 1)
		if must(t, r.stop()); strings.Count(log.String(), "racks=[krack]") != warnings {
			t.Errorf("in rack %s, the log has: %s", rack, &log)
		}
	}
}
