package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

const (
	createTimeout = time.Minute
	// A topic that keeps less than this drops letters before anyone can read them.
	leastRetention      = time.Hour
	leastRetentionBytes = 1 << 20
)

// dlqTopicSettings keep every letter, whatever the brokers' defaults are.
var dlqTopicSettings = map[string]string{"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}

// dlqTopic writes to the DLQ once that exists and will keep what it is given.
// Only postLetters uses it.
type dlqTopic struct {
	config.DLQ
	client       *kafka.Client
	log          *slog.Logger
	recheckAfter time.Duration

	checked time.Time // when it was last found fit, or its settings hidden
	warned  bool      // that they are hidden
	// A letter keeps its record's timestamp only in a topic that is known to take
	// and keep records of any age. Elsewhere it is stamped as it is written.
	keepsForEver, refusesTimestamps bool
}

// write returns an error for each message.
func (t *dlqTopic) write(ctx context.Context, spreads []uint32, messages []kafka.Message) []error {
	errs := t.checkAndWrite(ctx, spreads, messages)
	if !slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, kafka.ErrUnknownTopic) }) {
		t.checked = time.Time{} // another topic may take its name
		if err := t.create(ctx); err != nil {
			return slices.Repeat([]error{err}, len(messages))
		}
		return t.checkAndWrite(ctx, spreads, messages)
	}
	return errs
}

func (t *dlqTopic) checkAndWrite(ctx context.Context, spreads []uint32, messages []kafka.Message) []error {
	if err := t.check(ctx); err != nil {
		return slices.Repeat([]error{err}, len(messages))
	}
	if !t.keepsForEver || t.refusesTimestamps {
		now := time.Now()
		for i := range messages {
			messages[i].Timestamp = now
		}
	}
	errs := t.client.Scatter(ctx, t.Topic, spreads, messages)
	if slices.ContainsFunc(errs, func(err error) bool { return errors.Is(err, kafka.ErrTimestampRefused) }) {
		t.refusesTimestamps = true
	}
	return errs
}

func (t *dlqTopic) create(ctx context.Context) error {
	if !t.Create {
		return fmt.Errorf("the topic %s does not exist; create it, or set dlq.create", t.Topic)
	}
	ctx, cancel := context.WithTimeout(ctx, createTimeout)
	defer cancel()
	if err := t.client.CreateTopic(ctx, t.Topic, dlqTopicSettings); err != nil {
		return fmt.Errorf("the topic %s does not exist and could not be created, so create it by hand: %w", t.Topic, err)
	}
	t.log.Info("created the DLQ's topic", "topic", t.Topic)
	return nil
}

func (t *dlqTopic) check(ctx context.Context) error {
	if time.Since(t.checked) < t.recheckAfter {
		return nil
	}
	settings, err := t.client.TopicSettings(ctx, t.Topic, "cleanup.policy", "retention.ms", "retention.bytes")
	t.keepsForEver = settings["retention.ms"] == "-1"
	if errors.Is(err, kafka.ErrSettingsHidden) {
		if !t.warned {
			t.log.Warn("cannot check that the DLQ keeps its letters; grant DescribeConfigs on it, or make sure that it is not compacted", "topic", t.Topic, "error", err)
		}
		t.checked, t.warned = time.Now(), true
		return nil
	} else if err != nil {
		return err
	}
	if err := keepsLetters(settings); err != nil {
		return fmt.Errorf("the topic %s %w", t.Topic, err)
	}
	t.checked = time.Now()
	return nil
}

func keepsLetters(settings map[string]string) error {
	below := func(name string, least int64) bool {
		limit, err := strconv.ParseInt(settings[name], 10, 64)
		return err == nil && limit >= 0 && limit < least
	}
	switch policy := settings["cleanup.policy"]; {
	case strings.Contains(policy, "compact"):
		return errors.New("is compacted, so a letter would erase earlier ones of its key; set its cleanup.policy to delete")
	case !strings.Contains(policy, "delete"):
		return nil
	case below("retention.ms", leastRetention.Milliseconds()):
		return fmt.Errorf("would soon delete the letter; raise its retention.ms from %s to at least %d, or set -1", settings["retention.ms"], leastRetention.Milliseconds())
	case below("retention.bytes", leastRetentionBytes):
		return fmt.Errorf("would soon delete the letter; raise its retention.bytes from %s to at least %d, or set -1", settings["retention.bytes"], leastRetentionBytes)
	}
	return nil
}
