//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const brokerCount = 3

func (r *run) kafkaScript(verb string, args ...string) (string, error) {
	script := filepath.Join(testenv.Root(), "test", "servers", "kafka.sh")
	command := exec.Command(script, append([]string{verb, r.path("kafka")}, args...)...)
	command.Env = append(os.Environ(), fmt.Sprint("KAFKA_NODES=", brokerCount), "KAFKA_PORT=")
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("kafka.sh %s: %w", verb, err)
	}
	return string(output), nil
}

func (r *run) startBrokers() {
	properties, err := os.ReadFile("testdata/kafka.properties")
	r.must(err)
	r.must(os.WriteFile(r.path("kafka.properties"), append(properties, r.layLinks()...), 0o600))
	r.Cleanup(func() {
		_, err := r.kafkaScript("stop")
		r.must(err)
	})
	variables, err := r.kafkaScript("start", r.path("kafka.properties"))
	r.must(err)
	for line := range strings.FieldsSeq(variables) {
		if brokers, ok := strings.CutPrefix(line, "HOLDFAST_TEST_KAFKA="); ok {
			r.kafka = testenv.KafkaAt(r.T, strings.Split(brokers, ",")...)
		}
	}
	r.mustAwait("the brokers to join", r.inSync)
	r.kafka.CreateTopic(topic, firstPartitions)
	r.kafka.Committed(connectors[0].group(), topic, 0) // makes the offsets topic
	r.note("the brokers are up")
}

// broker returns a node's current process. Nodes count from 1.
func (r *run) broker(node int) (*os.Process, error) {
	text, err := os.ReadFile(r.path("kafka", strconv.Itoa(node), "pid"))
	if err != nil {
		return nil, err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return nil, err
	}
	if !strings.Contains(commandLine(pid), r.dir) {
		return nil, fmt.Errorf("broker %d has ended by itself", node)
	}
	return os.FindProcess(pid)
}

// briefly bounds a question that a frozen broker may be asked.
func (r *run) briefly() (context.Context, context.CancelFunc) {
	return context.WithTimeout(r.ctx, 2*time.Second)
}

// metadataFrom returns one broker's own view of the cluster, or nil if it gives none.
func (r *run) metadataFrom(node int) *kmsg.MetadataResponse {
	client, err := kgo.NewClient(kgo.SeedBrokers(r.kafka.Brokers[node-1]), kgo.DisableClientMetrics())
	if err != nil {
		return nil
	}
	defer client.Close()
	ctx, cancel := r.briefly()
	defer cancel()
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return nil
	}
	return metadata
}

// inSync asks every broker, because one that was cut off thinks all is well.
func (r *run) inSync() bool {
	for node := 1; node <= brokerCount; node++ {
		metadata := r.metadataFrom(node)
		if metadata == nil || len(metadata.Brokers) != brokerCount {
			return false
		}
		for _, t := range metadata.Topics {
			if slices.ContainsFunc(t.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) != brokerCount }) {
				return false
			}
		}
	}
	return true
}

// caughtUp says whether every group has committed the end of every partition.
func (r *run) caughtUp() bool {
	ctx, cancel := r.briefly()
	defer cancel()
	ends, err := r.kafka.Admin().ListEndOffsets(ctx, topic)
	if err != nil || ends.Error() != nil || len(ends[topic]) != int(r.partitions.Load()) {
		return false
	}
	for _, c := range connectors {
		commits, err := r.kafka.Admin().FetchOffsets(ctx, c.group())
		for partition, end := range ends[topic] {
			if commit, found := commits.Lookup(topic, partition); err != nil || !found || commit.At != end.Offset {
				return false
			}
		}
	}
	return true
}

// awaitEviction says whether every group went on without a frozen worker.
func (r *run) awaitEviction(w *worker, limit time.Duration) bool {
	var waiting []string
	for _, c := range connectors {
		waiting = append(waiting, c.group())
	}
	return r.await(limit, func() bool {
		// A client that lasts would go on asking a coordinator that has died.
		client, err := kgo.NewClient(kgo.SeedBrokers(r.kafka.Brokers...), kgo.DisableClientMetrics(), kgo.RequestRetries(0))
		if err != nil {
			return false
		}
		defer client.Close()
		ctx, cancel := r.briefly()
		defer cancel()
		groups, _ := kadm.NewClient(client).DescribeGroups(ctx, waiting...) // some may have been answered
		waiting = slices.DeleteFunc(waiting, func(name string) bool {
			group, answered := groups[name]
			return answered && group.Err == nil &&
				!slices.ContainsFunc(group.Members, func(m kadm.DescribedGroupMember) bool { return m.ClientID == w.name })
		})
		return len(waiting) == 0
	})
}
