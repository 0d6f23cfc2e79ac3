package plugins

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/socket"
	"github.com/holdfast-sink/holdfast/plugins/serve"
)

const patience = time.Minute

// TestMain lets the test binary stand in for a plugin, and for a worker.
func TestMain(m *testing.M) {
	if os.Getenv(protocol.CookieKey) != "" || os.Getenv("TEST_BY_HAND") != "" {
		fmt.Print(os.Getenv("TEST_NOISE"))
		p := scripted()
		p.Idempotent = os.Getenv("TEST_FORGETFUL") == ""
		if os.Getenv("TEST_PIECES") != "" {
			p = piecewise()
		}
		serve.Main(p)
	}
	if plugin := os.Getenv("TEST_WORKER_OF"); plugin != "" {
		actAsWorker(plugin)
	}
	goleak.VerifyTestMain(m)
}

type scriptedConfig struct {
	Dir      string            `yaml:"dir"`
	Password connectors.Secret `yaml:"password"`
	Limit    int               `yaml:"limit" default:"3" max:"10"`
}

func (c scriptedConfig) Validate() error {
	if c.Limit == 7 {
		return fmt.Errorf("limit: 7 does not go with %s", string(c.Password))
	}
	return nil
}

// scripted does what the key of a batch's first record says. It reports what
// it sees in the message of a rejection, and takes cues from files in Dir.
func scripted() connectors.Plugin[scriptedConfig] {
	return connectors.Plugin[scriptedConfig]{
		Name: "scripted", Version: "1.2.3", Summary: "Does as it is told.", Idempotent: true, Env: []string{"TEST_DECLARED_*"},
		Open: func(ctx context.Context, config scriptedConfig) (connectors.Sink, error) {
			sink := &scriptedSink{config: config, opened: ctx, crowd: make(chan struct{})}
			switch {
			case sink.cued("outage"):
				return nil, errors.New("connection refused")
			case sink.cued("forbidden"):
				return nil, connectors.Fatal(fmt.Errorf("wrong password %q", string(config.Password)))
			}
			sink.note("opened")
			return sink, nil
		},
	}
}

type scriptedSink struct {
	config  scriptedConfig
	opened  context.Context
	owned   atomic.Value
	waiting atomic.Int32
	crowd   chan struct{}
}

func (s *scriptedSink) cued(name string) bool { return exists(s.config.Dir, name) }

func (s *scriptedSink) note(name string) {
	if s.config.Dir != "" {
		_ = os.WriteFile(s.config.Dir+"/"+name, nil, 0o600)
	}
}

func (s *scriptedSink) await(name string) {
	for !s.cued(name) {
		time.Sleep(time.Millisecond)
	}
}

func (*scriptedSink) SinglePartition() bool { return true }

func (s *scriptedSink) Assigned(_ context.Context, owned []connectors.TopicPartition) {
	s.owned.Store(owned)
}

func (s *scriptedSink) Close() error {
	if s.cued("stall") {
		s.await("go")
	}
	s.note("closed")
	return s.opened.Err()
}

func (s *scriptedSink) Write(ctx context.Context, batch *connectors.Batch) error {
	value := string(batch.Records[0].Value[:min(len(batch.Records[0].Value), 1<<10)])
	report := func(what any) error { return connectors.Reject(errors.New(fmt.Sprint(what))) }
	switch string(batch.Records[0].Key) {
	case "echo":
		encoded, _ := json.Marshal(batch)
		return report(string(encoded))
	case "digest":
		hash := sha256.New()
		for _, record := range batch.Records {
			hash.Write(record.Value)
		}
		return report(fmt.Sprintf("%x", hash.Sum(nil)))
	case "env":
		return report("=" + os.Getenv(value))
	case "connector":
		return report(connectors.ConnectorName(s.opened))
	case "count":
		connectors.NewCounter(s.opened, "values_total", "", "value").Add(1, value)
		connectors.NewGauge(s.opened, "length", "").Set(float64(len(value)))
	case "flood":
		s.flood(value)
	case "owned":
		return report(s.owned.Load())
	case "mark":
		batch.Mark(2, connectors.Reject(errors.New("bad \xff byte")))
		batch.Mark(1, nil)
		return connectors.RetryAfter(errors.New("busy"), 3*time.Second)
	case "fatal":
		return connectors.Fatal(errors.New("no table"))
	case "leak":
		fmt.Println("printed", string(s.config.Password))
		fmt.Fprintf(os.Stderr, "quoted %q\n", string(s.config.Password))
		slog.Error("logged", "with", string(s.config.Password))
		batch.Mark(0, errors.New(string(s.config.Password)))
		return report("refused " + string(s.config.Password))
	case "stack":
		return report(string(debug.Stack()))
	case "sever":
		_ = syscall.Shutdown(ownSocket(), syscall.SHUT_RDWR)
	case "bequeath":
		return report(bequeathSocket())
	case "scribble":
		clear(batch.Records[0].Value)
	case "panic":
		panic("boom " + value)
	case "exit":
		fmt.Fprintln(os.Stderr, "out of disk")
		os.Exit(3)
	case "late":
		s.note("writing")
		<-ctx.Done()
		time.Sleep(20 * time.Millisecond)
		s.note("ended")
	case "hang":
		s.note("writing")
		s.await("go")
	case "crowd":
		if fmt.Sprint(s.waiting.Add(1)) == value {
			close(s.crowd)
		}
		<-s.crowd
	}
	return nil
}

// flood publishes that many series, each as large as is allowed.
func (s *scriptedSink) flood(count string) {
	var labels []string
	for _, letter := range "abcdefgh" {
		labels = append(labels, strings.Repeat(string(letter), 64))
	}
	counter := connectors.NewCounter(s.opened, strings.Repeat("n", 58)+"_total", strings.Repeat("h", 256), labels...)
	for i := 0; fmt.Sprint(i) != count; i++ {
		counter.Add(1, slices.Repeat([]string{fmt.Sprintf("%128d", i)}, len(labels))...)
	}
}

func exists(dir, name string) bool {
	_, err := os.Stat(dir + "/" + name)
	return dir != "" && err == nil
}

// rig is an instance of the scripted sink, with its folder and its log.
type rig struct {
	*Instance
	t   testing.TB
	dir string
	log *syncBuffer
}

func self() Source {
	path, _ := os.Executable()
	return Binary(path)
}

func bothWays(t *testing.T, test func(*testing.T, Source)) {
	t.Run("binary", func(t *testing.T) { test(t, self()) })
	t.Run("in process", func(t *testing.T) { test(t, InProcess(scripted())) })
}

// everyWay adds a binary that takes its writes on gRPC's streams, as the first release's plugins do.
func everyWay(t *testing.T, test func(*testing.T, Source)) {
	bothWays(t, test)
	t.Run("streams", func(t *testing.T) { test(t, withoutSocket(t)) })
}

func withoutSocket(t *testing.T) Source {
	return Binary(script(t, socket.EnvKey+"= exec '"+self().path+"'"))
}

const password = `hunter"2\x`

func startRig(t testing.TB, l Launch, cues ...string) *rig {
	r := &rig{t: t, dir: t.TempDir(), log: &syncBuffer{}}
	for _, cue := range cues {
		r.cue(cue)
	}
	l.Connector, l.Config = "orders", map[string]any{"dir": r.dir, "password": connectors.Secret(password)}
	l.Log = slog.New(slog.NewTextHandler(r.log, nil))
	r.Instance = Start(l)
	t.Cleanup(func() { _ = r.Close(within(t)) })
	return r
}

func openRig(t testing.TB, l Launch) *rig {
	t.Helper()
	r := startRig(t, l)
	if _, err := r.Ready(within(t)); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) cue(name string) {
	if err := os.WriteFile(r.dir+"/"+name, nil, 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) do(command, value string) wire.Result {
	return r.Write(context.Background(), request(command, value), patience)
}

func request(command string, values ...string) wire.Request {
	req := wire.Request{ID: "id", Attempt: 1, Count: len(values)}
	for i, value := range values {
		req.Frame = wire.Append(req.Frame, &connectors.Record{Topic: "t", Offset: int64(i), Key: []byte(command), Value: []byte(value)}, 0, 0)
	}
	return req
}

func within(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func expect(t testing.TB, got wire.Result, verdict wire.Verdict, phrases ...string) {
	t.Helper()
	if got.Verdict != verdict {
		t.Fatalf("got %+v, want verdict %d", got, verdict)
	}
	mentions(t, got.Message, phrases...)
}

func mentions(t testing.TB, text any, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(fmt.Sprint(text), phrase) {
			t.Fatalf("%q lacks %q", fmt.Sprint(text), phrase)
		}
	}
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
