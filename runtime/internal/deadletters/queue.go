// Package deadletters reads a connector's DLQ straight from Kafka, and replays
// it through the connector's decoding, transforms and sink.
package deadletters

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// Spec names a DLQ, and says how to keep the user informed.
type Spec struct {
	Kafka     config.Kafka
	Connector config.Connector
	// Patience is how long Kafka, the registry or the destination may keep failing.
	Patience time.Duration
	Log      *slog.Logger
	// Note is called with warnings for the user.
	Note func(string)
	// Progress is called often, with how far a stage of the work has got.
	Progress func(stage string, done, total int64)
}

// Queue is a DLQ as far as it reached when it was opened. It is not safe for
// concurrent use.
type Queue struct {
	spec   Spec
	client *kafka.Client
	// ranges is nil if the topic does not exist.
	ranges []kafka.PartitionRange
}

// Open finds where the DLQ ends. Letters that arrive later are never read.
func Open(ctx context.Context, spec Spec) (*Queue, error) {
	spec.Kafka.InstanceID = "" // with the worker's static id, two replays would count as one member
	client, err := kafka.NewClient(spec.Kafka, spec.Log)
	if err != nil {
		return nil, err
	}
	q := &Queue{spec: spec, client: client}
	if q.ranges, err = q.rangesOf(ctx, q.Topic()); err != nil {
		client.Close()
		return nil, err
	}
	if q.ranges == nil {
		spec.Note(fmt.Sprintf("the topic %s does not exist; no dead letter has been written to it", q.Topic()))
	}
	return q, nil
}

// Close ends the connections.
func (q *Queue) Close() { q.client.Close() }

// Topic returns the DLQ's name.
func (q *Queue) Topic() string { return q.spec.Connector.DLQ.Topic }

func (q *Queue) rangesOf(ctx context.Context, topic string) ([]kafka.PartitionRange, error) {
	ctx, cancel := context.WithTimeout(ctx, q.spec.Patience)
	defer cancel()
	ranges, err := q.client.Ranges(ctx, []string{topic}, true)
	if err != nil && !errors.Is(err, kafka.ErrUnknownTopic) {
		return nil, fmt.Errorf("look up the topic %s: %w", topic, err)
	}
	return ranges, nil
}

func (q *Queue) scan(ctx context.Context, stage string, ranges []kafka.PartitionRange, visit func(*connectors.Record) error) error {
	return q.client.Scan(ctx, kafka.ScanConfig{
		ReadCommitted: true, Patience: q.spec.Patience, Note: q.spec.Note,
		Progress: func(done, total int64) { q.spec.Progress(stage, done, total) },
	}, ranges, visit)
}
