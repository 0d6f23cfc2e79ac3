package kafka_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/runtime"
)

type countingSink struct{ records *atomic.Int64 }

func (s countingSink) Write(_ context.Context, batch *connectors.Batch) error {
	s.records.Add(int64(len(batch.Records)))
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// embedWorker runs a worker in this process until the test ends, and returns its count of records.
func embedWorker(t *testing.T, k *testenv.Cluster, topic string) *atomic.Int64 {
	cfg, err := config.Parse("embedded.yaml", fmt.Appendf(nil, `
kafka: {brokers: [%s]}
admin: {listen: "off"}
connectors: [{name: %s, topics: [%s], aggregation: {max_wait: 0s}, sink: {plugin: count}}]
`, strings.Join(k.Brokers, ", "), k.Name("embedded"), topic))
	check(t, err)
	sink, stopped := countingSink{new(atomic.Int64)}, make(chan error)
	go func() {
		stopped <- runtime.Run(t.Context(), cfg, runtime.WithLogger(slog.New(slog.DiscardHandler)), runtime.WithSink(connectors.Plugin[struct{}]{
			Name: "count", Open: func(context.Context, struct{}) (connectors.Sink, error) { return sink, nil },
		}))
	}()
	t.Cleanup(func() { check(t, <-stopped) })
	return sink.records
}

func TestAProgramUsesKafkaGoBesideAWorker(t *testing.T) {
	t.Parallel()
	k := testenv.Kafka(t)
	topic, group := k.Topic(1), k.Name("own")
	delivered := embedWorker(t, k, topic)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	transport := &kafkago.Transport{}
	defer transport.CloseIdleConnections()
	writer := &kafkago.Writer{Addr: kafkago.TCP(k.Brokers...), Topic: topic, Transport: transport, BatchSize: 1, RequiredAcks: kafkago.RequireAll}
	check(t, writer.WriteMessages(ctx, kafkago.Message{Value: []byte("hello")}))
	check(t, writer.Close())

	for _, groupID := range []string{"", group} {
		reader := kafkago.NewReader(kafkago.ReaderConfig{Brokers: k.Brokers, Topic: topic, GroupID: groupID, MaxWait: 100 * time.Millisecond})
		message, err := reader.ReadMessage(ctx)
		check(t, reader.Close())
		if err != nil || string(message.Value) != "hello" {
			t.Fatalf("group %q read %q, %v", groupID, message.Value, err)
		}
	}
	if offset, _ := k.Committed(group, topic, 0); offset != 1 {
		t.Errorf("the program's own group is at offset %d", offset)
	}

	// The Reader has its own encoder, so these two go through the Client, which uses the table of messages.
	client := &kafkago.Client{Addr: writer.Addr, Transport: transport}
	_, err := client.Heartbeat(ctx, &kafkago.HeartbeatRequest{GroupID: group, MemberID: "nobody"})
	check(t, err)
	_, err = client.LeaveGroup(ctx, &kafkago.LeaveGroupRequest{GroupID: group, Members: []kafkago.LeaveGroupRequestMember{{ID: "nobody"}}})
	check(t, err)

	testenv.Eventually(t, "the worker's delivery", func() bool { return delivered.Load() == 1 })
}
