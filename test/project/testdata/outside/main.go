// This program is built in a module of its own. It names and makes the values
// that Holdfast's signatures declare with internal types.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/plugins"
)

var order = connectors.Record{
	Topic: "orders", SourceTopic: "orders", Key: []byte("a1"), Value: []byte("order"),
	ValueSchema: &connectors.Schema{Name: "Order", Type: connectors.TypeStruct},
}

func byInitial(key []byte, record aggregation.Record) []byte { return append(key, record.Key()[0]) }

func main() {
	var buffer aggregation.Buffer
	buffer.Add(delivery.AppendRecord(nil, &order), nil)
	fmt.Printf("aggregation: %d record, group %s\n", buffer.Len(), aggregation.Dimension(byInitial)(nil, buffer.Last()))

	failure := dlq.Failure{Verdict: write().Verdict, Records: 1}
	fmt.Printf("dlq: rejected %t, dead letter %t\n", failure.Verdict == dlq.VerdictRejected, dlq.Policy{}.Decide(failure) == dlq.DeadLetter)

	now, totals := time.Now(), delivery.NewTotals()
	engine := delivery.New(delivery.Config{Limits: aggregation.Limits{MaxRecords: 1}, GroupBy: []aggregation.Dimension{byInitial}, Totals: totals}, now)
	partition := engine.Assign(now, delivery.Assignment{TopicPartition: connectors.TopicPartition{Topic: "orders"}})
	engine.Admit(now, partition, &delivery.Intake{Frame: buffer.Frame(), Position: 1, Fetched: now})
	engine.Finish(now, engine.NextWrite(now), delivery.ResultOf(&connectors.Batch{}, nil))
	fmt.Printf("delivery: %d delivered, commit %d\n", totals.Delivered, engine.Checkpoints(now)[0].Offset)
}

type settings struct {
	Table string `yaml:"table" required:"true"`
}

func open(context.Context, settings) (connectors.Sink, error) {
	return connectors.SinkFunc(func(_ context.Context, batch *connectors.Batch) error {
		fmt.Printf("sink: %s of schema %s\n", batch.Records[0].Value, batch.Records[0].ValueSchema.Name)
		return connectors.Reject(errors.New("no such customer"))
	}), nil
}

func write() delivery.Result {
	ctx := context.Background()
	launch := plugins.Launch{Source: plugins.InProcess(connectors.Plugin[settings]{Name: "db", Open: open}), Schemas: new(plugins.Schemas)}
	description, problems, err := plugins.Validate(ctx, launch)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("plugins: option %s, problem %s\n", plugins.Option(description.Options[0]).Name, plugins.Problem(problems[0]))

	launch.Config = map[string]any{"table": "orders"}
	instance := plugins.Start(launch)
	defer instance.Close(ctx)
	batch := &connectors.Batch{ID: "1", Records: []connectors.Record{order}}
	if _, err := plugins.NewRequest(batch, nil); err == nil {
		log.Fatal("a schema was dropped without an error")
	}
	request, err := plugins.NewRequest(batch, launch.Schemas)
	if err != nil {
		log.Fatal(err)
	}
	return instance.Write(ctx, request, time.Minute)
}
