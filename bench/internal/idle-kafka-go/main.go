// Command idle-kafka-go reads a topic with kafka-go's Reader.
package main

import (
	"context"

	"github.com/segmentio/kafka-go"

	"github.com/holdfast-sink/holdfast/bench/internal/idle"
	"github.com/holdfast-sink/holdfast/bench/internal/tally"
)

func main() { idle.Main(read) }

func read(brokers []string, topic, group string, records int) (seen tally.Tally, err error) {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: brokers, Topic: topic, GroupID: group, IsolationLevel: kafka.ReadCommitted, QueueCapacity: 1000, MaxBytes: 4 << 20,
	})
	for seen.Count < records {
		message, err := reader.FetchMessage(context.Background())
		if err != nil {
			return seen, err
		}
		seen.Place(message.Partition, message.Offset, len(message.Value))
	}
	return seen, nil
}
