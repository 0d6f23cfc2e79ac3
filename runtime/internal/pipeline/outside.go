package pipeline

import (
	"context"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
	"github.com/holdfast-sink/holdfast/runtime/internal/sinks"
)

// All of a pipeline's I/O, but for the schema registry, goes through these
// interfaces, so that its tests can stand in for Kafka and the plugin.
type (
	// group is a [kafka.Group], on loan from a [Seat].
	group interface {
		Run(context.Context) error
		Joined() bool
		AwaitsOffsets() bool
		SubscribedPartitions() int
		MemberID() string
		Commit(context.Context, []kafka.Commit) []error
	}
	// fetcher is a [kafka.Fetcher].
	fetcher interface {
		Run(context.Context) error
		Next(context.Context) (*kafka.Chunk, error)
		Release(chunk *kafka.Chunk, next int64, leaderEpoch int32)
		Add(kafka.Assignment)
		ReportReplaced(kafka.Assignment)
		Remove(connectors.TopicPartition)
		SetPaused(connectors.TopicPartition, bool)
		End(connectors.TopicPartition) (offset int64, known bool)
		DatedEnd(connectors.TopicPartition) (offset int64, asOf time.Time, known bool)
		Doubt() error
	}
	// sink is a [sinks.Set].
	sink interface {
		Ready(context.Context) (plugins.Info, error)
		Write(context.Context, wire.Request) wire.Result
		Assigned([]connectors.TopicPartition)
		Status() []status.Instance
		Close()
	}
	// client is a [kafka.Client], on loan from a [Seat].
	client interface {
		TopicIDs(ctx context.Context, topics []string) (map[string][16]byte, error)
		GroupMembers(ctx context.Context, group string) ([]kafka.Member, error)
		Ranges(ctx context.Context, topics []string, readCommitted bool) ([]kafka.PartitionRange, error)
		MetadataLimit(ctx context.Context, group string) (int, error)
		Close()
	}
)

// cluster is what a pipeline uses of Kafka.
type cluster struct {
	client       client
	group        group
	fetcher      fetcher
	writeLetters func(ctx context.Context, spreads []uint32, messages []kafka.Message) []error
}

type kafkaFetcher struct{ *kafka.Fetcher }

func (kafkaFetcher) Release(chunk *kafka.Chunk, next int64, leaderEpoch int32) {
	chunk.Release(next, leaderEpoch)
}

// newCluster makes no connection yet.
func (spec Spec) newCluster(group kafka.GroupConfig, listener kafka.Listener, fetch kafka.FetchConfig) (cluster, error) {
	m, err := spec.Seat.take(spec, group, listener)
	if err != nil {
		return cluster{}, err
	}
	c := m.Client
	letters := &dlqTopic{DLQ: spec.Connector.DLQ, client: c, log: spec.Log, recheckAfter: spec.Kafka.MetadataRefresh}
	return cluster{client: m, group: m, fetcher: kafkaFetcher{c.NewFetcher(fetch)}, writeLetters: letters.write}, nil
}

func (spec Spec) startSink(schemas *wire.Schemas) (sink, error) {
	source, err := spec.Source()
	if err != nil {
		return nil, err
	}
	return sinks.Start(spec.Connector, schemas, source, spec.Log), nil
}
