// Command idle-franz-go reads a topic with franz-go's PollFetches.
package main

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/bench/internal/idle"
	"github.com/holdfast-sink/holdfast/bench/internal/tally"
)

func main() { idle.Main(read) }

func read(brokers []string, topic, group string, records int) (seen tally.Tally, err error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics(topic), kgo.ConsumerGroup(group),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	for err == nil && seen.Count < records {
		fetches := client.PollFetches(context.Background())
		fetches.EachRecord(func(r *kgo.Record) { seen.Place(int(r.Partition), r.Offset, len(r.Value)) })
		err = fetches.Err()
	}
	return seen, err
}
