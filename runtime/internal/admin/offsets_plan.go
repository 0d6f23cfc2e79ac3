package admin

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// clockTolerance is how far the caller's clock may be ahead of the worker's.
const clockTolerance = time.Minute

// movePlan is a move, worked out against the logs as they are now.
type movePlan struct {
	Offsets
	commits []kafka.GroupOffset
}

func planMove(ctx context.Context, client *kafka.Client, c config.Connector, move Move) (plan movePlan, err error) {
	positions, err := positionsOf(ctx, client, c)
	if err != nil {
		return plan, err
	}
	plan.Offsets = Offsets{Connector: c.Name, Group: c.Group, Notices: missingTopics(c, positions)}
	chosen, err := move.choose(positions)
	if err != nil {
		return plan, err
	}
	targets, err := plan.targets(ctx, client, chosen, move.To)
	if err != nil {
		return plan, err
	}
	for i, p := range chosen {
		o := offsetOf(p)
		o.To, o.Skipped, o.Repeated = &targets[i], max(targets[i]-p.Next, 0), max(p.Next-targets[i], 0)
		if p.Committed < 0 {
			o.Repeated = 0 // start_from passed over those, so they were never delivered
		}
		plan.Partitions = append(plan.Partitions, o)
		plan.commits = append(plan.commits, kafka.GroupOffset{TopicPartition: p.TopicPartition, Offset: targets[i]})
	}
	plan.keepOthersAtTheirEnds(positions, move)
	if c.Delivery.Guarantee == "exactly_once" {
		plan.notice("exactly_once does not reach across a move: every record from the new offsets on is written, even one that was written before")
	}
	return plan, nil
}

func (plan *movePlan) notice(format string, args ...any) {
	plan.Notices = append(plan.Notices, fmt.Sprintf(format, args...))
}

// keepOthersAtTheirEnds commits the partitions that start_from: latest would start at their ends. Once
// the move has made the group's first commits, they would start at their first records.
func (plan *movePlan) keepOthersAtTheirEnds(positions []kafka.Position, move Move) {
	kept := 0
	for _, p := range positions {
		if p.Committed < 0 && p.Next > p.Start && !move.selects(p) {
			plan.commits = append(plan.commits, kafka.GroupOffset{TopicPartition: p.TopicPartition, Offset: p.Next})
			kept++
		}
	}
	if kept > 0 {
		plan.notice("start_from is latest, so the move also commits the end of %s without a commit", english.Plural(kept, "other partition", ""))
	}
}

func (m Move) selects(p kafka.Position) bool {
	return (m.Topics == nil || slices.Contains(m.Topics, p.Topic)) && (m.Partitions == nil || slices.Contains(m.Partitions, p.Partition))
}

// choose refuses a topic or a partition that selects nothing, as it is most likely mistyped.
func (m Move) choose(positions []kafka.Position) ([]kafka.Position, error) {
	chosen := slices.DeleteFunc(slices.Clone(positions), func(p kafka.Position) bool { return !m.selects(p) })
	for _, index := range m.Partitions {
		if !slices.ContainsFunc(positions, func(p kafka.Position) bool { return p.Partition == index }) {
			return nil, refuseMove("the connector reads no partition %d", index)
		}
	}
	for _, topic := range m.Topics {
		inTopic := func(p kafka.Position) bool { return p.Topic == topic }
		if !slices.ContainsFunc(positions, inTopic) {
			return nil, refuseMove("the connector reads no topic %.300q", topic)
		}
		for _, index := range m.Partitions {
			if !slices.ContainsFunc(chosen, func(p kafka.Position) bool { return inTopic(p) && p.Partition == index }) {
				return nil, refuseMove("the topic %s has no partition %d", topic, index)
			}
		}
	}
	if len(chosen) == 0 {
		return nil, refuseMove("there is no partition to move")
	}
	return chosen, nil
}

func refuseMove(format string, args ...any) error {
	return refuse(http.StatusBadRequest, format+"; no offset has changed", args...)
}

// targets returns the new offset of each chosen partition.
func (plan *movePlan) targets(ctx context.Context, client *kafka.Client, chosen []kafka.Position, to string) (targets []int64, err error) {
	if at, err := time.Parse(time.RFC3339, to); err == nil {
		return plan.targetsAt(ctx, client, chosen, at)
	}
	offset, notOffset := strconv.ParseInt(to, 10, 64)
	for _, p := range chosen {
		switch {
		case to == "earliest":
			offset = p.Start
		case to == "latest":
			offset = max(p.End, p.Next)
		case notOffset != nil:
			return nil, refuseMove("to must be earliest, latest, an offset or an RFC 3339 time")
		case len(chosen) > 1:
			return nil, refuseMove("an offset belongs to one partition, and %d are chosen; name its topic and its partition", len(chosen))
		case offset < p.Start || offset > max(p.End, p.Next):
			return nil, refuseMove("%d is outside the log of %s/%d, which starts at %d and ends at %d", offset, p.Topic, p.Partition, p.Start, p.End)
		}
		targets = append(targets, offset)
	}
	return targets, nil
}

func (plan *movePlan) targetsAt(ctx context.Context, client *kafka.Client, chosen []kafka.Position, at time.Time) (targets []int64, err error) {
	if now := time.Now(); at.After(now.Add(clockTolerance)) {
		return nil, refuseMove("%s is in the future, as it is %s now; check its zone, or move to latest", at.Format(time.RFC3339), now.In(at.Location()).Format(time.RFC3339))
	}
	var parts []connectors.TopicPartition
	for _, p := range chosen {
		parts = append(parts, p.TopicPartition)
	}
	// The ends were read before this, so a record that arrives meanwhile is not skipped.
	found, err := client.OffsetsAt(ctx, parts, at)
	if err != nil {
		return nil, err
	}
	var ended, trimmed int
	for _, p := range chosen {
		offset := found[p.TopicPartition]
		if offset < 0 {
			offset = max(p.End, p.Next)
			ended++
		} else if offset == p.Start && p.Start > 0 {
			trimmed++
		}
		targets = append(targets, min(offset, max(p.End, p.Next)))
	}
	if ended > 0 {
		plan.notice("no record is as late as that time in %s, so there the new offset is the end", english.Plural(ended, "partition", ""))
	}
	if trimmed > 0 {
		plan.notice("the log starts after that time in %s, so Kafka may have deleted records since it", english.Plural(trimmed, "partition", ""))
	}
	return targets, nil
}
