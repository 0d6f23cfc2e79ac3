//go:build real

package kafka

import (
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestRealStartFromLatest(t *testing.T) {
	t.Parallel()
	runScenarios(t, realCluster, startScenarios)
}

func TestRealGroupOfTheConsumerProtocol(t *testing.T) {
	t.Parallel()
	k := realCluster(t)
	testenv.Require(t, "HOLDFAST_TEST_KAFKA_CLASSPATH")
	cfg := GroupConfig{Name: k.Name("group"), Topics: []string{k.Topic(2)}}
	java := kafkaScript("tool", "org.apache.kafka.tools.consumer.ConsoleConsumer", "--bootstrap-server", k.Brokers[0],
		"--topic", cfg.Topics[0], "--group", cfg.Name, "--command-config", writeFile(t, "group.protocol=consumer\n"))
	must(t, java.Start())
	defer func() { _, _ = java.Process.Kill(), java.Wait() }()
	testenv.Eventually(t, "the Java consumer", func() bool {
		groups, _ := k.Admin().DescribeConsumerGroups(testContext(t), cfg.Name)
		return len(groups[cfg.Name].Members) == 1
	})

	m := startMember(t, clientFor(t, k.Brokers), cfg)
	for tp, held := range m.await(1) {
		m.Group.mu.Lock()
		_ = m.afterCommit(m.me, tp, unansweredError{errOmitted})
		m.Group.mu.Unlock()
		m.commit(held, 1, "")
	}
	m.wantTaken(0, 0)

	cfg.NeedsFencing = true
	wantFatal(t, startMember(t, clientFor(t, k.Brokers), cfg).result(t), "group.protocol=consumer")
}
