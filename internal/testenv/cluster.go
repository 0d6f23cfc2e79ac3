package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxBatchBytes leaves room around a 64 MiB record, as test/servers/kafka.sh does.
const maxBatchBytes = 80 << 20

// Cluster is a test's Kafka, seen through a client that shares no code with
// the worker's. Its methods fail the test on an error.
type Cluster struct {
	Brokers []string
	// Fake is nil on real Kafka.
	Fake *kfake.Cluster

	t      testing.TB
	shared func() *kgo.Client
}

// Kafka returns the real cluster that HOLDFAST_TEST_KAFKA names or, without
// it, a fresh fake. Tests share the real one, so take names from [Cluster.Name].
func Kafka(t testing.TB) *Cluster {
	t.Helper()
	if brokers := os.Getenv("HOLDFAST_TEST_KAFKA"); brokers != "" {
		return KafkaAt(t, strings.Split(brokers, ",")...)
	}
	return FakeKafka(t)
}

// FakeKafka starts a cluster inside the test, with one broker unless opts say otherwise.
func FakeKafka(t testing.TB, opts ...kfake.Opt) *Cluster {
	t.Helper()
	fake, err := kfake.NewCluster(append([]kfake.Opt{
		kfake.NumBrokers(1),
		kfake.GroupMinSessionTimeout(100 * time.Millisecond),
		kfake.BrokerConfigs(map[string]string{"message.max.bytes": strconv.Itoa(maxBatchBytes)}),
	}, opts...)...)
	if err != nil {
		t.Fatalf("starting the fake cluster: %v", err)
	}
	t.Cleanup(fake.Close)
	c := KafkaAt(t, fake.ListenAddrs()...)
	c.Fake = fake
	return c
}

// KafkaAt returns a cluster that the test has started itself.
func KafkaAt(t testing.TB, brokers ...string) *Cluster {
	c := &Cluster{Brokers: brokers, t: t}
	// Made on first use but closed last, so that a test's own cleanups can use it.
	var client *kgo.Client
	c.shared = sync.OnceValue(func() *kgo.Client {
		client = c.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))
		return client
	})
	t.Cleanup(func() {
		if client != nil {
			client.Close()
		}
	})
	return c
}

// Name returns a topic or group name that no other test has.
func (c *Cluster) Name(prefix string) string {
	return prefix + "-" + strings.ToLower(rand.Text()[:10])
}

// Client returns a new client, which is closed when the test ends.
func (c *Cluster) Client(opts ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client := c.newClient(opts...)
	c.t.Cleanup(client.Close)
	return client
}

func (c *Cluster) newClient(opts ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
		kgo.RequestRetries(1000),
		kgo.UnknownTopicRetries(100),
		kgo.FetchMaxWait(100 * time.Millisecond),
		kgo.ProducerBatchMaxBytes(maxBatchBytes),
	}, opts...)...)
	c.must(err, "making a Kafka client")
	return client
}

// Admin returns a client for administration. Do not close it.
func (c *Cluster) Admin() *kadm.Client { return kadm.NewClient(c.shared()) }

// Topic creates a topic with a new name. Each setting is "key=value".
func (c *Cluster) Topic(partitions int, settings ...string) string {
	c.t.Helper()
	name := c.Name("topic")
	c.CreateTopic(name, partitions, settings...)
	return name
}

// CreateTopic creates a topic and waits until its partitions have leaders.
func (c *Cluster) CreateTopic(name string, partitions int, settings ...string) {
	c.t.Helper()
	configs := make(map[string]*string)
	for _, setting := range settings {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			c.t.Fatalf("topic setting %q is not key=value", setting)
		}
		configs[key] = &value
	}
	ctx, cancel := patiently()
	defer cancel()
	_, err := c.Admin().CreateTopic(ctx, int32(partitions), -1, configs, name)
	c.must(err, "creating topic "+name)
	Eventually(c.t, "the leaders of "+name, func() bool {
		ends, err := c.Admin().ListEndOffsets(ctx, name)
		return err == nil && ends.Error() == nil && len(ends[name]) == partitions
	})
}

// AwaitChanges waits until a lone broker has the settings, quotas, credentials and ACLs that the
// controller has acknowledged. It learns of changes in order, so a new topic comes after them.
func (c *Cluster) AwaitChanges() {
	c.t.Helper()
	c.Topic(1)
}

// DeleteTopic deletes a topic and waits until no broker serves it. The controller answers first,
// and until a busy broker has heard, it takes records that are meant for a new topic of that name.
func (c *Cluster) DeleteTopic(name string) {
	c.t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	before, err := request.RequestWith(ctx, c.shared())
	c.must(err, "looking up "+name)
	_, err = c.Admin().DeleteTopic(ctx, name)
	c.must(err, "deleting topic "+name)
	for _, broker := range before.Brokers {
		Eventually(c.t, "the deletion of "+name, func() bool {
			now, err := request.RequestWith(ctx, c.shared().Broker(int(broker.NodeID)))
			// A worker may make its own topic again at once.
			return err == nil && (now.Topics[0].ErrorCode == kerr.UnknownTopicOrPartition.Code || now.Topics[0].TopicID != before.Topics[0].TopicID)
		})
	}
}

// Committed returns a group's commit for a partition, or -1 if it has none.
func (c *Cluster) Committed(group, topic string, partition int32) (offset int64, metadata string) {
	c.t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	var commits kadm.OffsetResponses
	var err error
	// A new cluster has no coordinator until some time after it is first asked for one.
	Eventually(c.t, "the coordinator of "+group, func() bool {
		commits, err = c.Admin().FetchOffsets(ctx, group)
		return !kerr.IsRetriable(err)
	})
	if errors.Is(err, kerr.GroupIDNotFound) {
		return -1, ""
	}
	c.must(err, "fetching the offsets of "+group)
	commit, ok := commits.Lookup(topic, partition)
	if !ok {
		return -1, ""
	}
	c.must(commit.Err, "fetching the offsets of "+group)
	return commit.At, commit.Metadata
}

func (c *Cluster) must(err error, doing string) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%s: %v", doing, err)
	}
}

// patiently does not derive from the test's context, which ends before its cleanups run.
func patiently() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), patience)
}
