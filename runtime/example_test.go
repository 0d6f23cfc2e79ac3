package runtime_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime"
)

// A program embeds a worker with a sink of its own, and stops it after one batch.
func ExampleRun() {
	broker := startBroker("orders", "an anchor")
	defer broker.Close()
	cfg, err := config.Parse("holdfast.yaml", fmt.Appendf(nil, `
kafka: {brokers: [%q]}
admin: {listen: off}
connectors:
  - {name: orders, topics: [orders], sink: {plugin: printer}}
`, broker.ListenAddrs()[0]))
	if err != nil {
		log.Fatal(err)
	}

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	printer := connectors.SinkFunc(func(_ context.Context, batch *connectors.Batch) error {
		for _, record := range batch.Records {
			fmt.Printf("%s, offset %d: %s\n", record.Topic, record.Offset, record.Value)
		}
		stop()
		return nil
	})
	err = runtime.Run(ctx, cfg, runtime.WithLogger(slog.New(slog.DiscardHandler)), runtime.WithSink(connectors.Plugin[struct{}]{
		Name: "printer",
		Open: func(context.Context, struct{}) (connectors.Sink, error) { return printer, nil },
	}))
	fmt.Println("error:", err)
	// Output:
	// orders, offset 0: an anchor
	// error: <nil>
}

// startBroker stands in for your Kafka cluster, with these records in one topic.
func startBroker(topic string, values ...string) *kfake.Cluster {
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topic))
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	for _, value := range values {
		if err := client.ProduceSync(context.Background(), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr(); err != nil {
			log.Fatal(err)
		}
	}
	return broker
}
