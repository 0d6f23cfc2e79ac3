package kafka

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/joingroup"
	"github.com/segmentio/kafka-go/protocol/syncgroup"

	"github.com/holdfast-sink/holdfast/config"
)

const (
	// keeperSuffix ends the client id of a Keeper.
	keeperSuffix = "-offsets-keeper"
	// recommitsPerRequest keeps commits with 4 KiB of metadata within one message of the offsets topic.
	recommitsPerRequest = 100
)

func (m Member) isKeeper() bool { return strings.HasSuffix(m.ClientID, keeperSuffix) }

// Keeper keeps the commits of groups that have no members from expiring.
// Kafka counts their retention from when the last member left, and a commit
// from outside does not restart that count, so a Keeper joins and leaves.
type Keeper struct{ client *Client }

// NewKeeper does not touch the network.
func NewKeeper(cfg config.Kafka, log *slog.Logger) (*Keeper, error) {
	cfg.ClientID = cmp.Or(cfg.ClientID, "holdfast") + keeperSuffix
	cfg.InstanceID = "" // a static member does not leave, and this one would fence the worker
	client, err := NewClient(cfg, log)
	return &Keeper{client}, err
}

// Close ends the connections.
func (k *Keeper) Close() { k.client.Close() }

// Retention returns the offsets.retention.minutes of a group's coordinator, or ErrSettingsHidden.
func (k *Keeper) Retention(ctx context.Context, group string) (time.Duration, error) {
	minutes, err := k.client.coordinatorSetting(ctx, group, "offsets.retention.minutes")
	if err != nil {
		return 0, err
	}
	const year = 365 * 24 * 60 // the largest values, which stand for "never", overflow a Duration
	return time.Duration(min(minutes, year)) * time.Minute, nil
}

// Keep restarts the retention of a group's commits. It leaves a group that has members alone.
func (k *Keeper) Keep(ctx context.Context, group string) error {
	members, err := k.client.GroupMembers(ctx, group)
	if err != nil || len(members) > 0 {
		return err
	}
	commits, err := k.client.GroupOffsets(ctx, group)
	if err != nil || len(commits) == 0 {
		return err
	}
	// While a group has members, old commits on topics that none subscribes to expire.
	mine := subscription{generation: noGeneration}
	for _, commit := range commits {
		mine.topics = append(mine.topics, commit.Topic)
	}
	mine.topics = sortedSet(mine.topics)

	g := k.client.NewGroup(GroupConfig{Name: group}, nil)
	g.endSession = func(error) {}
	defer g.leave(ctx)
	defer g.clearSession()
	return retryErr(ctx, func() error {
		joined, err := g.join(ctx, g.MemberID(), mine)
		if err == nil && len(joined.Members) == 1 {
			err = g.recommit(ctx, joined)
		}
		if isAny(err, kafkago.InconsistentGroupProtocol) {
			return nil // others have joined meanwhile
		}
		g.fenced(err) // forgets an id that the coordinator does not know
		return err
	})
}

// recommit writes every commit again as it is. Older brokers also delete commits
// by their own age, while an empty group waits for its first generation. As the
// only member, this one cannot overwrite what a worker or a reset has just written.
func (g *Group) recommit(ctx context.Context, joined *joingroup.Response) error {
	nothing := []syncgroup.RequestAssignment{{MemberID: joined.MemberID, Assignment: encodeAssignment(nil, noDigest)}}
	if _, _, err := g.sync(ctx, joined, nothing); err != nil {
		return err
	}
	commits, err := g.client.fetchOffsetsFrom(ctx, g.assignedBy, g.cfg.Name, nil)
	if err != nil {
		return err
	}
	for offsets := range slices.Chunk(slices.Collect(maps.Values(commits)), recommitsPerRequest) {
		for i := range offsets {
			offsets[i].seen.End = max(offsets[i].seen.End, 1) // or a commit at offset 0 would lose its leader epoch
		}
		for _, err := range g.client.commitOffsets(ctx, g.cfg.Name, identity{joined.MemberID, joined.GenerationID}, offsets) {
			// The join alone has kept a commit that this user may not write, on all but older brokers.
			if err != nil && !errors.Is(err, ErrUnknownTopic) && !isAny(err, kafkago.TopicAuthorizationFailed) {
				return err
			}
		}
	}
	return nil
}
