package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime"
)

// runUntilDelivered runs a worker with no admin server, whose sink fails that many times. It
// stops it at the first delivery, and returns the number of writes.
func runUntilDelivered(t *testing.T, cfg *config.Config, failures int) (writes int, err error) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	sink := connectors.SinkFunc(func(context.Context, *connectors.Batch) error {
		if writes++; writes <= failures {
			return connectors.Fatal(errors.New("no such table"))
		}
		stop()
		return nil
	})
	err = runtime.Run(ctx, cfg, runtime.WithLogger(slog.New(slog.DiscardHandler)), runtime.WithSink(connectors.Plugin[struct{}]{
		Name: "own", Open: func(context.Context, struct{}) (connectors.Sink, error) { return sink, nil },
	}))
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.Fatalf("it neither delivered nor stopped: %v", err)
	}
	return writes, err
}

func parse(t *testing.T, dir, kafkaKeys, connectorKeys string) *config.Config {
	cfg, err := config.Parse(filepath.Join(dir, "absent.yaml"), fmt.Appendf(nil, `
kafka: {%s}
admin: {listen: off}
connectors: [{name: c, topics: [orders], aggregation: {max_wait: 0s}, sink: {plugin: own}, %s}]`, kafkaKeys, connectorKeys))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestWithNoAdminServerRunStopsOnceAllHaveFailedUnlessToldToRestart(t *testing.T) {
	for keys, want := range map[string]int{"": 1, "restart: {enabled: false}": 1, "restart: {initial: 1ms}": 3} {
		broker := startBroker("orders", "an anchor")
		defer broker.Close()
		cfg := parse(t, t.TempDir(), "", keys)
		cfg.Kafka.Brokers = broker.ListenAddrs()
		writes, err := runUntilDelivered(t, cfg, 2)
		if failed := err != nil && strings.Contains(err.Error(), "connector c failed: the sink cannot go on: no such table"); writes != want || failed != (want == 1) || !failed && err != nil {
			t.Errorf("with %q it ended after %d writes, with %v", keys, writes, err)
		}
	}
}

func TestAnEmbeddedWorkerReadsKafkasPasswordAgain(t *testing.T) {
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"), kfake.EnableSASL(), kfake.Superuser("PLAIN", "me", "new"))
	defer broker.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.SASL(plain.Auth{User: "me", Pass: "new"}.AsMechanism()))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	// The embedded broker hangs up on a wrong password, where Kafka answers.
	broker.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		refusal := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		refusal.ErrorCode = kerr.SaslAuthenticationFailed.Code
		return refusal, nil, bytes.HasSuffix(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes, []byte("old"))
	})
	dir := t.TempDir()
	setPassword := func(text string) error { return os.WriteFile(filepath.Join(dir, "password"), []byte(text), 0o600) }
	if err := errors.Join(producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr(), setPassword("old")); err != nil {
		t.Fatal(err)
	}

	cfg := parse(t, dir, `sasl: {mechanism: PLAIN, username: me, password: "${file:password}"}`, "restart: {initial: 1ms}")
	cfg.Kafka.Brokers = broker.ListenAddrs()
	if err := setPassword("new"); err != nil {
		t.Fatal(err)
	}
	if writes, err := runUntilDelivered(t, cfg, 0); writes != 1 || err != nil {
		t.Errorf("it ended after %d writes, with %v", writes, err)
	}
}
