//go:build real

package kafka

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func kafkaScript(args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(testenv.Root(), "test", "servers", "kafka.sh"), args...)
}

// startKafka starts a cluster for one test, and returns its folder.
func startKafka(t *testing.T, properties string, env ...string) (dir string) {
	dir = t.TempDir()
	t.Cleanup(func() { must(t, kafkaScript("stop", dir).Run()) })
	start := kafkaScript("start", dir, writeFile(t, properties))
	start.Env = slices.Concat(os.Environ(), []string{"KAFKA_PORT="}, env)
	if output, err := start.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return dir
}

// listeners returns a node's addresses, by the names of their ports.
func listeners(t *testing.T, dir string, node int) map[string]string {
	listed, err := os.ReadFile(filepath.Join(dir, strconv.Itoa(node), "ports"))
	must(t, err)
	addrs := map[string]string{}
	for line := range strings.FieldsSeq(string(listed)) {
		name, port, _ := strings.Cut(line, "=")
		addrs[name] = "127.0.0.1:" + port
	}
	return addrs
}

func realCluster(t *testing.T) *testenv.Cluster {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	return testenv.Kafka(t)
}

func TestRealGroup(t *testing.T) {
	t.Parallel()
	runScenarios(t, realCluster, groupScenarios)
}

func TestRealFetcher(t *testing.T) {
	t.Parallel()
	runScenarios(t, realCluster, fetchScenarios)
}

func TestRealProduceAndAdmin(t *testing.T) {
	t.Parallel()
	runScenarios(t, realCluster, adminScenarios)
}

func TestRealRefusedMessagesNameTheRemedy(t *testing.T) {
	t.Parallel()
	k := realCluster(t)
	topic := k.Topic(1, "cleanup.policy=compact", "message.timestamp.before.max.ms=3600000")
	key, now := []byte("key"), time.Now()
	errs := clientFor(t, k.Brokers).Produce(testContext(t), topic, 0, []Message{
		{Key: key, Timestamp: now}, {Timestamp: now}, {Key: key}, {Key: key, Timestamp: now.Add(-48 * time.Hour)}, {Key: key, Timestamp: now},
	})
	must(t, errs[0], errs[2], errs[4])
	for i, remedy := range map[int]string{1: "cleanup.policy", 3: "message.timestamp.before.max.ms"} {
		if errs[i] == nil || !strings.Contains(errs[i].Error(), remedy) {
			t.Errorf("message %d: %v", i, errs[i])
		}
	}
}

func TestRealHugeRecord(t *testing.T) {
	t.Parallel()
	k := realCluster(t)
	c, topic := clientFor(t, k.Brokers), k.Topic(1)
	value := strings.Repeat("0123456789abcdef", 65<<16)
	must(t, c.Produce(testContext(t), topic, 0, []Message{{Value: []byte(value)}})...)
	r := startReader(t, c, 1<<20)
	r.addAll(topic, 1)
	if got := r.consume(r.next()); !slices.Equal(got, []string{value}) {
		t.Errorf("got %d records", len(got))
	}
}

func TestRealUnansweredCommitForcesANewGeneration(t *testing.T) {
	t.Parallel()
	k := realCluster(t)
	cfg := GroupConfig{Name: k.Name("group"), Topics: []string{k.Topic(2)}}
	leader := startMember(t, clientFor(t, k.Brokers), cfg)
	leader.await(2)
	follower := startMember(t, clientFor(t, k.Brokers), cfg)
	for tp, held := range follower.await(1) {
		follower.Group.mu.Lock()
		before := follower.me
		_ = follower.afterCommit(before, tp, unansweredError{errOmitted})
		follower.Group.mu.Unlock()

		follower.commit(held, 1, "seal")
		if err := follower.client.commitOffsets(testContext(t), cfg.Name, before, []GroupOffset{{TopicPartition: tp, Metadata: "late"}})[0]; err == nil {
			t.Error("the broker still takes commits of the generation in doubt")
		}
	}
	follower.wantTaken(0, 0)
	leader.wantTaken(1, 0)
}

func TestRealJavaConsumerSharesTheGroup(t *testing.T) {
	t.Parallel()
	k := realCluster(t)
	testenv.Require(t, "HOLDFAST_TEST_KAFKA_CLASSPATH")
	cfg := GroupConfig{Name: k.Name("group"), Topics: []string{k.Topic(6)}}
	first := startMember(t, clientFor(t, k.Brokers), cfg)
	first.await(6)

	java := kafkaScript("tool", "org.apache.kafka.tools.consumer.ConsoleConsumer", "--bootstrap-server", k.Brokers[0],
		"--topic", cfg.Topics[0], "--group", cfg.Name, "--command-config", writeFile(t,
			"client.id=java\ngroup.protocol=classic\nheartbeat.interval.ms=200\n"+
				"partition.assignment.strategy=org.apache.kafka.clients.consumer.CooperativeStickyAssignor\n"))
	var output bytes.Buffer
	java.Stdout, java.Stderr = &output, &output
	must(t, java.Start())
	defer func() {
		_, _ = java.Process.Kill(), java.Wait()
		t.Log(output.String())
	}()
	observer := clientFor(t, k.Brokers)
	awaitJava := func(partitions int) {
		t.Helper()
		testenv.Eventually(t, "the Java consumer's share", func() bool {
			members, err := observer.GroupMembers(testContext(t), cfg.Name)
			must(t, err)
			return slices.ContainsFunc(members, func(m Member) bool { return m.ClientID == "java" && len(m.Partitions) == partitions })
		})
	}
	awaitJava(3)
	first.await(3)
	first.wantTaken(3, 0)

	// Now Java leads, and must read what these members own.
	must(t, first.stop())
	awaitJava(6)
	second := startMember(t, clientFor(t, k.Brokers), cfg)
	second.await(3)
	startMember(t, clientFor(t, k.Brokers), cfg).await(2)
	awaitJava(2)
	second.wantTaken(1, 0)
}
