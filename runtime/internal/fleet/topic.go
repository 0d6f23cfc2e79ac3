package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/backoff"
	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

const (
	topicPrefix = kafka.OwnTopicPrefix + "fleet."

	connectTimeout = 10 * time.Second
	writeTimeout   = 5 * time.Second
	writeRetry     = 200 * time.Millisecond
)

var (
	// The longest wait is well within statePatience.
	reconnectBackoff = backoff.Policy{Initial: 250 * time.Millisecond, Max: 4 * time.Second}

	compacted = map[string]string{"cleanup.policy": "compact"}
	// A starting worker reads all that is not compacted yet, so segments are short. The lag keeps a
	// request from being replaced before it has been read.
	tuning = map[string]string{"segment.ms": "600000", "segment.bytes": "16777216", "min.compaction.lag.ms": "120000"}

	errNewSettings = errors.New("the kafka section has changed")
)

// stayConnected runs one session after another. Each has a new client, with the secrets as they
// are then, and reads the topic from its start.
func (f *Fleet) stayConnected() {
	for failures := 0; ; {
		began := time.Now()
		err := f.session(f.worker.Config().Kafka)
		if f.ctx.Err() != nil {
			return
		} else if errors.Is(err, errNewSettings) {
			continue
		}
		f.noteFailure(err)
		if failures++; time.Since(began) > time.Minute {
			failures = 1
		}
		if !sleep.For(f.ctx, reconnectBackoff.Delay(failures)) {
			return
		}
	}
}

func (f *Fleet) session(cluster config.Kafka) error {
	client, err := kafka.NewClient(f.worker.RereadKafka(), f.log)
	if err != nil {
		return err
	}
	defer client.Close()
	endAsked := time.Now()
	log, err := f.prepare(client)
	if err != nil {
		return err
	}
	defer f.setClient(nil)

	group, ctx := errgroup.WithContext(f.ctx)
	past := history{}
	group.Go(func() error {
		return client.Follow(ctx, log, kafka.Follower{
			OnTrouble: f.noteFailure,
			Visit: func(r *connectors.Record) {
				if kind, name, _ := strings.Cut(string(r.Key), "/"); r.Offset < log.End {
					past.add(kind, name, r.Value)
				} else {
					f.receive(kind, name, r.Value)
				}
			},
			CaughtUp: func() {
				lost := f.adopt(past.board(time.Now(), endAsked))
				clear(past)
				f.setClient(client)
				group.Go(func() error { return f.publish(ctx, lost) })
			},
		})
	})
	group.Go(func() error {
		for sleep.For(ctx, f.settings.ReportInterval) {
			if !reflect.DeepEqual(cluster, f.worker.Config().Kafka) {
				return errNewSettings
			}
		}
		return nil
	})
	return group.Wait()
}

// prepare makes the topic if it is missing, and returns the partition that the fleet uses.
func (f *Fleet) prepare(client *kafka.Client) (log kafka.PartitionRange, err error) {
	ctx, cancel := context.WithTimeout(f.ctx, connectTimeout)
	defer cancel()
	_, err = client.ClusterID(ctx)
	if f.noteLogin(err == nil); err != nil {
		return log, err
	}

	topic, settings := f.topic, maps.Clone(tuning)
	maps.Copy(settings, compacted)
	if err = client.CreateOrderedTopic(ctx, topic, settings); kafka.IsFatal(err) {
		err = client.CreateOrderedTopic(ctx, topic, compacted) // hosted clusters limit the other settings
	}
	if err != nil {
		return log, err
	}
	ranges, err := client.Ranges(ctx, []string{topic}, false)
	if err != nil {
		return log, err
	}
	found, err := client.TopicSettings(ctx, topic, "cleanup.policy")
	if policy := found["cleanup.policy"]; err == nil && policy != "" && policy != "compact" {
		return log, unfitError{fmt.Errorf("its cleanup.policy is %s, so it would forget pauses; set that to compact", policy)}
	} else if err != nil && !errors.Is(err, kafka.ErrSettingsHidden) {
		return log, err
	}
	return ranges[0], nil
}

// unfitError says that the topic answers, and cannot serve.
type unfitError struct{ error }

func (f *Fleet) setClient(client *kafka.Client) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.client = client
}

// write returns once the brokers have the messages, in order. A retry may repeat one.
func (f *Fleet) write(ctx context.Context, messages ...kafka.Message) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	for len(messages) > 0 {
		f.mu.Lock()
		client, fault := f.client, f.health.failure
		f.mu.Unlock()
		if client == nil {
			return cmp.Or(fault, errNotLoaded)
		}
		// One at a time, or a message that the broker refuses would let the next one pass.
		switch err := client.Scatter(ctx, f.topic, []uint32{0}, messages[:1])[0]; {
		case err == nil:
			messages = messages[1:]
		case errors.Is(err, kafka.ErrMessageTooLarge):
			return fmt.Errorf("%w; raise the topic's max.message.bytes", err)
		case kafka.IsFatal(err) || errors.Is(err, kafka.ErrUnknownTopic) || !sleep.For(ctx, writeRetry):
			return err
		}
	}
	return nil
}

// receive takes a record that was written since the session began.
func (f *Fleet) receive(kind, name string, value []byte) {
	switch kind {
	case reportKind, stateKind:
		f.mu.Lock()
		now := time.Now()
		f.board.take(now, kind, name, value)
		if kind == reportKind && name == f.self.Worker && value != nil {
			f.noteOwnReport(now)
		}
		f.mu.Unlock()
	case requestKind:
		if r, err := decode[request](value); err == nil {
			f.serve(r)
		}
	case answerKind:
		if a, err := decode[answer](value); err == nil {
			f.deliver(a)
		}
	}
}
