package runtime_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"strconv"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime"
)

// A strategy turns each closed group into one record.
func ExampleWithStrategy() {
	type settings struct {
		Ending string `yaml:"ending" default:"." doc:"What ends the sentence."`
	}
	sentence := connectors.StrategyPlugin[settings]{
		Name:          "sentence",
		Deterministic: true,
		New: func(s settings) (connectors.Strategy, error) {
			return connectors.StrategyFunc(func(group connectors.Group) (connectors.Record, error) {
				var words [][]byte
				for _, record := range group.Records {
					words = append(words, record.Value)
				}
				return connectors.Record{Value: append(bytes.Join(words, []byte(" ")), s.Ending...)}, nil
			}), nil
		},
	}
	printFirstBatch(`aggregation: {max_records: 3, strategy: sentence, config: {ending: "!"}}`,
		runtime.WithStrategy(sentence), "drop", "the", "anchor")
	// Output:
	// offset 2: drop the anchor!
}

// A transform changes or drops records. It takes when and unless, as the built-in ones do.
func ExampleWithTransform() {
	type settings struct {
		MinLength int `yaml:"min_length" min:"0" doc:"Shorter values are dropped."`
	}
	shout := connectors.TransformPlugin[settings]{
		Name:          "shout",
		Deterministic: true,
		New: func(s settings) (connectors.Transform, error) {
			return connectors.TransformFunc(func(record *connectors.Record) (keep bool, err error) {
				record.Value = bytes.ToUpper(record.Value)
				return len(record.Value) >= s.MinLength, nil
			}), nil
		},
	}
	printFirstBatch(`transforms: [{shout: {min_length: 4}}], aggregation: {max_records: 2}`,
		runtime.WithTransform(shout), "drop", "the", "anchor")
	// Output:
	// offset 0: DROP
	// offset 2: ANCHOR
}

// A format turns bytes into JSON, which transforms, expressions and sinks can then read.
func ExampleWithFormat() {
	schema := &connectors.Schema{Type: connectors.TypeInt64}
	varint := connectors.FormatPlugin[struct{}]{
		Name:          "varint",
		Deterministic: true,
		New: func(struct{}) (connectors.Format, error) {
			return connectors.FormatFunc(func(data []byte, _ []connectors.Header) ([]byte, *connectors.Schema, error) {
				number, size := binary.Varint(data)
				if size <= 0 || size != len(data) {
					return nil, nil, errors.New("not one varint")
				}
				return strconv.AppendInt(nil, number, 10), schema, nil
			}), nil
		},
	}
	printFirstBatch(`value: {format: varint}, transforms: [{hoist: depth}], aggregation: {max_records: 1}`,
		runtime.WithFormat(varint), "\xd8\x04")
	// Output:
	// offset 0: {"depth":300}
}

// printFirstBatch runs a connector with these keys on a topic with these values.
func printFirstBatch(keys string, part runtime.Option, values ...string) {
	broker := startBroker("words", values...)
	defer broker.Close()
	cfg, err := config.Parse("holdfast.yaml", fmt.Appendf(nil, `
kafka: {brokers: [%q]}
admin: {listen: off}
connectors: [{name: words, topics: [words], sink: {plugin: printer}, %s}]`, broker.ListenAddrs()[0], keys))
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	printer := connectors.SinkFunc(func(_ context.Context, batch *connectors.Batch) error {
		for _, record := range batch.Records {
			fmt.Printf("offset %d: %s\n", record.Offset, record.Value)
		}
		stop()
		return nil
	})
	err = runtime.Run(ctx, cfg, part, runtime.WithLogger(slog.New(slog.DiscardHandler)), runtime.WithSink(connectors.Plugin[struct{}]{
		Name: "printer",
		Open: func(context.Context, struct{}) (connectors.Sink, error) { return printer, nil },
	}))
	if err != nil {
		fmt.Println(err)
	}
}
