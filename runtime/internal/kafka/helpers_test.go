package kafka

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/runtime/internal/recordbatch"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for heartbeats and timeouts, so more run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/twmb/franz-go/pkg/kfake.(*clientConn).read"),
		goleak.IgnoreAnyFunction("os/signal.loop"))
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func wantFatal(t testing.TB, err error, text string) {
	t.Helper()
	if !IsFatal(err) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v (fatal: %t), want a fatal error that says %q", err, IsFatal(err), text)
	}
}

func testContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func clientFor(t testing.TB, brokers []string, edits ...func(*config.Kafka)) *Client {
	t.Helper()
	cfg := config.Kafka{Brokers: brokers, SessionTimeout: 10 * time.Second, MetadataRefresh: 100 * time.Millisecond}
	for _, edit := range edits {
		edit(&cfg)
	}
	c, err := NewClient(cfg, nil)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

// rareRefresh shows that a test does not lean on the regular lookups.
func rareRefresh(cfg *config.Kafka) { cfg.MetadataRefresh = time.Hour }

// runner is a Run method in the background, and the trouble that it last reported.
type runner struct {
	stop func() error // ends it and returns its result
	done chan struct{}

	mu      sync.Mutex
	trouble error
}

func (r *runner) start(t testing.TB, run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	var err error
	r.done = make(chan struct{})
	go func() {
		defer close(r.done)
		err = run(ctx)
	}()
	r.stop = func() error {
		cancel()
		<-r.done
		return err
	}
	t.Cleanup(func() { _ = r.stop() })
}

func (r *runner) result(t testing.TB) error {
	t.Helper()
	select {
	case <-r.done:
	case <-testContext(t).Done():
		t.Fatal("Run has not returned")
	}
	return r.stop()
}

func (r *runner) onTrouble(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trouble = err
}

// awaitTrouble waits for a trouble that says text or, if text is empty, for none.
func (r *runner) awaitTrouble(t testing.TB, text string) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprintf("the trouble %q", text), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return (r.trouble == nil) == (text == "") && strings.Contains(fmt.Sprint(r.trouble), text)
	})
}

// member is a group's member that records what its listener hears.
type member struct {
	*Group
	runner
	t testing.TB

	state    sync.Mutex
	held     map[TopicPartition]Assignment
	revoked  int
	lost     int
	onRevoke func(context.Context, []TopicPartition)
}

func startMember(t testing.TB, c *Client, cfg GroupConfig) *member {
	m := &member{t: t, held: map[TopicPartition]Assignment{}}
	cfg.OnTrouble = m.onTrouble
	m.Group = c.NewGroup(cfg, m)
	m.start(t, m.Run)
	return m
}

func (m *member) Assigned(assignments []Assignment) {
	m.state.Lock()
	defer m.state.Unlock()
	for _, a := range assignments {
		if _, twice := m.held[a.TopicPartition]; twice || a.Epoch == 0 {
			m.t.Errorf("assigned twice, or without an epoch: %+v", a)
		}
		m.held[a.TopicPartition] = a
	}
}

func (m *member) Revoked(ctx context.Context, parts []TopicPartition) {
	m.state.Lock()
	hook := m.onRevoke
	m.state.Unlock()
	if hook != nil {
		hook(ctx, parts)
	}
	m.drop(parts, &m.revoked)
}

func (m *member) Lost(parts []TopicPartition) { m.drop(parts, &m.lost) }

func (m *member) drop(parts []TopicPartition, count *int) {
	m.state.Lock()
	defer m.state.Unlock()
	for _, tp := range parts {
		if _, ok := m.held[tp]; !ok {
			m.t.Errorf("%v was taken away but not held", tp)
		}
		delete(m.held, tp)
		*count++
	}
}

func (m *member) whenRevoked(hook func(context.Context, []TopicPartition)) {
	m.state.Lock()
	defer m.state.Unlock()
	m.onRevoke = hook
}

func (m *member) holding() map[TopicPartition]Assignment {
	m.state.Lock()
	defer m.state.Unlock()
	return maps.Clone(m.held)
}

func (m *member) taken() (revoked, lost int) {
	m.state.Lock()
	defer m.state.Unlock()
	return m.revoked, m.lost
}

func (m *member) wantTaken(revoked, lost int) {
	m.t.Helper()
	if r, l := m.taken(); r != revoked || l != lost {
		m.t.Fatalf("%d partitions revoked and %d lost, want %d and %d", r, l, revoked, lost)
	}
}

func (m *member) await(n int) (held map[TopicPartition]Assignment) {
	m.t.Helper()
	testenv.Eventually(m.t, fmt.Sprintf("holding %d partitions", n), func() bool {
		held = m.holding()
		return len(held) == n && m.Joined()
	})
	return held
}

func (m *member) tryCommit(ctx context.Context, a Assignment, offset int64, metadata string) error {
	return m.Commit(ctx, []Commit{{a.TopicPartition, a.Epoch, offset, metadata, Seen{}}})[0]
}

func (m *member) commit(a Assignment, offset int64, metadata string) {
	m.t.Helper()
	ctx := testContext(m.t)
	must(m.t, retryErr(ctx, func() error { return m.tryCommit(ctx, a, offset, metadata) }))
}

// reader is a running fetcher.
type reader struct {
	*Fetcher
	runner
	t testing.TB
}

func startReader(t testing.TB, c *Client, budget int64) *reader {
	r := &reader{t: t}
	r.Fetcher = c.NewFetcher(FetchConfig{
		ReadCommitted: true, Rack: c.cfg.ClientRack, Tuning: c.cfg.Fetch, MaxBytes: func() int64 { return budget }, OnTrouble: r.onTrouble,
	})
	r.followerPatience = 200 * time.Millisecond
	r.start(t, r.Run)
	return r
}

func (r *reader) addAll(topic string, partitions int) {
	for i := range partitions {
		r.Add(Assignment{TopicPartition: partitionOf(topic, int32(i)), Epoch: 1})
	}
}

func (r *reader) next() *Chunk {
	r.t.Helper()
	chunk, err := r.Next(testContext(r.t))
	if err != nil {
		r.t.Fatalf("%v; Run: %v; trouble: %v", err, r.stop(), r.trouble)
	}
	return chunk
}

// consume walks a chunk, releases it and returns its values.
func (r *reader) consume(chunk *Chunk) (values []string) {
	r.t.Helper()
	if chunk.Gone != nil {
		r.t.Fatalf("log gone: %+v", chunk.Gone)
	}
	var cursor recordbatch.Cursor
	var record connectors.Record
	cursor.Reset(chunk.Data, chunk.From, chunk.Aborted, true)
	for cursor.Next(&record) {
		values = append(values, string(record.Value))
	}
	must(r.t, cursor.Err())
	chunk.Release(cursor.Position(), cursor.LeaderEpoch())
	return values
}

// read checks that the next n records of each partition are numbered in order from first.
func (r *reader) read(partitions, first, n int) {
	r.t.Helper()
	seen := map[TopicPartition]int{}
	for total := 0; total < partitions*n; {
		chunk := r.next()
		for _, value := range r.consume(chunk) {
			at := seen[chunk.TopicPartition]
			if want := fmt.Sprintf("%d:%d:", chunk.Partition, first+at); at == n || !strings.HasPrefix(value, want) {
				r.t.Fatalf("record %d of %d is %.20q, want %q", at, n, value, want)
			}
			seen[chunk.TopicPartition]++
			total++
		}
	}
}

// fill writes n records to each partition, numbered from first.
func fill(k *testenv.Cluster, topic string, partitions, first, n int) {
	var records []*kgo.Record
	for p := range partitions {
		for i := range n {
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(p), Value: fmt.Appendf(nil, "%d:%d:", p, first+i)})
		}
	}
	k.Produce(records...)
}
