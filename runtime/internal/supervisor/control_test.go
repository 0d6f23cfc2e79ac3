package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/plugins"
)

// countedSink counts how many of its kind are open.
type countedSink struct{ open *atomic.Int32 }

func (countedSink) Write(context.Context, *connectors.Batch) error { return nil }

func (s countedSink) Close() error {
	s.open.Add(-1)
	return nil
}

func TestChangesAtOnceLeaveOneRun(t *testing.T) {
	kafka, dir := testenv.Kafka(t), t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Error(err)
		}
	}
	usual := fmt.Sprintf("name: c\ntopics: [%s]\ngroup: %s\nsink: {plugin: own}\n", kafka.Topic(1), kafka.Name("group"))
	write("h.yaml", "include: [c.yaml, idle.yaml]\nkafka: {brokers: ["+strings.Join(kafka.Brokers, ",")+"]}")
	write("idle.yaml", "name: idle")
	write("c.yaml", usual)
	var open atomic.Int32
	setup := Setup{Log: slog.New(slog.DiscardHandler), Sinks: map[string]plugins.Source{"own": plugins.InProcess(connectors.Plugin[struct{}]{
		Name: "own", Open: func(context.Context, struct{}) (connectors.Sink, error) {
			open.Add(1)
			return countedSink{&open}, nil
		},
	})}}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	cfg, err := setup.LoadToRun(ctx, filepath.Join(dir, "h.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	s := New(cfg, setup)
	s.Start(ctx)
	reloadWith := func(text string) func(string) error {
		return func(string) error {
			write("c.yaml", text)
			_, err := s.Reload(ctx)
			return err
		}
	}
	changes := []func(string) error{
		s.Pause, s.Resume, s.Resume, s.Stop, s.Restart,
		reloadWith(usual), reloadWith(usual + "stall_after: 1m"), reloadWith(usual + "x: 1"), reloadWith("connectors: []"),
	}
	var operators sync.WaitGroup
	for seed := range uint64(4) {
		operators.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 10 {
				if err := changes[random.IntN(len(changes))]("c"); err != nil && !errors.Is(err, ErrUnknownConnector) && !errors.Is(err, ErrNotStarted) {
					t.Error(err)
				}
				s.Status()
			}
		})
	}
	operators.Wait()

	if err := errors.Join(reloadWith(usual)("c"), s.Resume("c")); err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		change func(string) error
		want   status.State
	}{{s.Pause, status.Paused}, {s.Suspend, status.Paused}, {s.Stop, status.Stopped}, {s.Suspend, status.Stopped}, {s.Resume, status.Running}} {
		if err := step.change("c"); err != nil || s.StateAsked("c") != step.want {
			t.Fatalf("the state asked for is %s, want %s: %v", s.StateAsked("c"), step.want, err)
		}
	}
	testenv.Eventually(t, "one run, with one sink", func() bool {
		c, _ := s.StatusOf("c")
		return c.State == status.Running && len(c.Notices) == 0 && len(s.Status().Connectors) == 2 && open.Load() == 1
	})
	stop()
	if err := s.Wait(ctx, false); !errors.Is(err, ErrNotStarted) || strings.Contains(err.Error(), "connector c ") {
		t.Errorf("it ended with %v", err)
	}
	testenv.Eventually(t, "every sink to be closed", func() bool { return open.Load() == 0 })
}
