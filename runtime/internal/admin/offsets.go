package admin

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// Offsets is where a connector's group stands and, in answer to a [Move], where it goes.
type Offsets struct {
	Connector  string            `json:"connector"`
	Group      string            `json:"group"`
	Partitions []PartitionOffset `json:"partitions"`
	// Moved says that the new offsets have been committed.
	Moved   bool     `json:"moved"`
	Notices []string `json:"notices,omitempty"`
	// Unrestored says why the connector is not back in its state after a move.
	Unrestored string `json:"unrestored,omitempty"`
}

// PartitionOffset is one partition, as it was before any move.
type PartitionOffset struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Committed is nil if there is no commit.
	Committed *int64 `json:"committed"`
	Start     int64  `json:"start"`
	End       int64  `json:"end"`
	Lag       int64  `json:"lag"`
	// OutsideLog says that the log does not have the committed offset. Counts are then from Start.
	OutsideLog bool `json:"outside_log,omitempty"`
	// To is nil unless the partition moves. Skipped and Repeated count offsets, each of which holds at most one record.
	To       *int64 `json:"to,omitempty"`
	Skipped  int64  `json:"skipped,omitempty"`
	Repeated int64  `json:"repeated,omitempty"`
}

// Move asks for new offsets.
type Move struct {
	// To is earliest, latest, an offset or an RFC 3339 time.
	To string `json:"to"`
	// Topics and Partitions, if given, leave out the others.
	Topics     []string `json:"topics,omitempty"`
	Partitions []int32  `json:"partitions,omitempty"`
	DryRun     bool     `json:"dry_run,omitempty"`
}

// withKafkaOf calls use with a new client that has a connector's settings.
func (a *api) withKafkaOf(ctx context.Context, c connector, use func(context.Context, *kafka.Client) error) error {
	return a.withClient(ctx, c.cfg.KafkaOf(c.settings), offsetsTimeout, use)
}

func (a *api) showOffsets(r *http.Request, c connector) (answer, error) {
	shown := Offsets{Connector: c.settings.Name, Group: c.settings.Group, Partitions: []PartitionOffset{}}
	err := a.withKafkaOf(r.Context(), c, func(ctx context.Context, client *kafka.Client) error {
		positions, err := positionsOf(ctx, client, c.settings)
		for _, p := range positions {
			shown.Partitions = append(shown.Partitions, offsetOf(p))
		}
		shown.Notices = missingTopics(c.settings, positions)
		return err
	})
	return answer{http.StatusOK, shown}, err
}

func positionsOf(ctx context.Context, client *kafka.Client, c config.Connector) (_ []kafka.Position, err error) {
	group := kafka.GroupConfig{
		Name: c.Group, Topics: c.Topics, Exclude: []string{c.DLQ.Topic},
		StartFromLatest: c.StartFrom == "latest", ReadCommitted: c.Isolation == "read_committed",
	}
	if c.TopicsRegex != "" {
		if group.Regex, err = regexp.Compile("^(?:" + c.TopicsRegex + ")$"); err != nil {
			return nil, err
		}
	}
	return client.Positions(ctx, group)
}

func offsetOf(p kafka.Position) PartitionOffset {
	o := PartitionOffset{Topic: p.Topic, Partition: p.Partition, Start: p.Start, End: p.End, Lag: max(p.End-p.Next, 0), OutsideLog: p.Outside}
	if p.Committed >= 0 {
		o.Committed = &p.Committed
	}
	return o
}

func missingTopics(c config.Connector, positions []kafka.Position) (notices []string) {
	for _, topic := range c.Topics {
		if !slices.ContainsFunc(positions, func(p kafka.Position) bool { return p.Topic == topic }) {
			notices = append(notices, fmt.Sprintf("the topic %s does not exist", topic))
		}
	}
	if c.TopicsRegex != "" && len(positions) == 0 {
		notices = append(notices, "no topic matches topics_regex")
	}
	return notices
}
