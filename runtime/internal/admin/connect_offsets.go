package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

const offsetsTimeout = 20 * time.Second

// The numbers are json.Number because Connect also takes them as strings.
type (
	offsetList struct {
		Offsets []offsetEntry `json:"offsets"`
	}
	offsetEntry struct {
		Partition offsetPartition `json:"partition"`
		// Offset is null to remove a commit.
		Offset *offsetValue `json:"offset"`
	}
	offsetPartition struct {
		Topic     string      `json:"kafka_topic"`
		Partition json.Number `json:"kafka_partition"`
	}
	offsetValue struct {
		Offset json.Number `json:"kafka_offset"`
	}
)

// withKafka calls use with a new client that has the worker's settings.
func (a *api) withKafka(ctx context.Context, timeout time.Duration, use func(context.Context, *kafka.Client) error) error {
	return a.withClient(ctx, a.worker.Config().Kafka, timeout, use)
}

// withClient calls use with a new client, since a stopped connector has none.
func (a *api) withClient(ctx context.Context, settings config.Kafka, timeout time.Duration, use func(context.Context, *kafka.Client) error) error {
	client, err := kafka.NewClient(settings, a.worker.Log)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return use(ctx, client)
}

func (a *api) offsets(r *http.Request, c connector) (answer, error) {
	list := offsetList{Offsets: []offsetEntry{}}
	err := a.withKafkaOf(r.Context(), c, func(ctx context.Context, client *kafka.Client) error {
		commits, err := client.GroupOffsets(ctx, c.settings.Group)
		for _, commit := range commits {
			list.Offsets = append(list.Offsets, offsetEntry{offsetPartition{commit.Topic, number(int64(commit.Partition))}, &offsetValue{number(commit.Offset)}})
		}
		return err
	})
	return answer{http.StatusOK, list}, err
}

func number(n int64) json.Number { return json.Number(strconv.FormatInt(n, 10)) }

func (a *api) alterOffsets(r *http.Request, c connector) (answer, error) {
	var list offsetList
	if err := readJSON(r, &list); err != nil {
		return answer{}, err
	}
	set, remove, err := list.changes()
	if err != nil {
		return answer{}, err
	}
	return a.changeOffsets(r, c, "the connector's offsets have been altered", func(ctx context.Context, client *kafka.Client) error {
		if err := checkPartitions(ctx, client, set, remove); err != nil {
			return err
		}
		return client.AlterGroupOffsets(ctx, c.settings.Group, set, remove)
	})
}

func (a *api) resetOffsets(r *http.Request, c connector) (answer, error) {
	return a.changeOffsets(r, c, "the connector's offsets have been reset", func(ctx context.Context, client *kafka.Client) error {
		commits, err := client.GroupOffsets(ctx, c.settings.Group)
		if err != nil {
			return err
		}
		var all []connectors.TopicPartition
		for _, commit := range commits {
			all = append(all, commit.TopicPartition)
		}
		return client.AlterGroupOffsets(ctx, c.settings.Group, nil, all)
	})
}

// changeOffsets runs apply if the connector is stopped. Kafka itself refuses the change while a
// worker outside the fleet is in the group.
func (a *api) changeOffsets(r *http.Request, c connector, done string, apply func(context.Context, *kafka.Client) error) (answer, error) {
	if c.status.State != status.Stopped {
		return answer{}, refuse(http.StatusBadRequest, "offsets change only while the connector is stopped; PUT /connectors/%s/stop first, "+
			"or use holdfast offsets, which stops it, moves them and resumes it", c.status.Name)
	}
	if err := a.withKafkaOf(r.Context(), c, apply); errors.Is(err, kafka.ErrGroupActive) {
		return answer{}, fmt.Errorf("%w. If the members are static ones that have stopped, holdfast offsets gets past them", err)
	} else if err != nil {
		return answer{}, err
	}
	return ok(map[string]string{"message": done})
}

// changes returns the commits to set and those to remove. It leaves their metadata empty, so that
// no record after a new offset is skipped as already settled.
func (l offsetList) changes() (set []kafka.GroupOffset, remove []connectors.TopicPartition, err error) {
	if len(l.Offsets) == 0 {
		return nil, nil, refuse(http.StatusBadRequest, "offsets lists no partition; to reset them all, use DELETE")
	}
	seen := map[connectors.TopicPartition]bool{}
	for i, entry := range l.Offsets {
		index, err := strconv.ParseUint(string(entry.Partition.Partition), 10, 31)
		if err != nil || entry.Partition.Topic == "" {
			return nil, nil, refuse(http.StatusBadRequest, "offsets[%d].partition needs a kafka_topic, and a kafka_partition from 0 up", i)
		}
		name := connectors.TopicPartition{Topic: entry.Partition.Topic, Partition: int32(index)}
		if seen[name] {
			return nil, nil, refuse(http.StatusBadRequest, "offsets[%d] names a partition a second time; keep one", i)
		}
		if seen[name] = true; entry.Offset == nil {
			remove = append(remove, name)
			continue
		}
		offset, err := strconv.ParseUint(string(entry.Offset.Offset), 10, 63)
		if err != nil {
			return nil, nil, refuse(http.StatusBadRequest, "offsets[%d].offset needs a kafka_offset from 0 up, or must be null to remove the commit", i)
		}
		set = append(set, kafka.GroupOffset{TopicPartition: name, Offset: int64(offset)})
	}
	return set, remove, nil
}

// checkPartitions checks that every partition exists before anything changes. Kafka would reject
// only a misspelt one, and apply the rest.
func checkPartitions(ctx context.Context, client *kafka.Client, set []kafka.GroupOffset, remove []connectors.TopicPartition) error {
	names := slices.Clone(remove)
	for _, commit := range set {
		names = append(names, commit.TopicPartition)
	}
	var topics []string
	for _, name := range names {
		topics = append(topics, name.Topic)
	}
	ranges, err := client.Ranges(ctx, topics, false)
	if errors.Is(err, kafka.ErrUnknownTopic) {
		return refuse(http.StatusBadRequest, "%v; nothing has changed", err)
	} else if err != nil {
		return err
	}
	exists := map[connectors.TopicPartition]bool{}
	for _, found := range ranges {
		exists[found.TopicPartition] = true
	}
	for _, name := range names {
		if !exists[name] {
			return refuse(http.StatusBadRequest, "topic %q has no partition %d; nothing has changed", name.Topic, name.Partition)
		}
	}
	return nil
}
