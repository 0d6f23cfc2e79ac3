package pipeline

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// rig is a pipeline on a virtual clock, with stand-ins for its group, fetcher
// and sink. It shows when things happen; test/e2e has the real parts.
type rig struct {
	*testing.T
	pipeline *Pipeline
	listener kafka.Listener
	stop     context.CancelFunc
	ended    chan error
	chunks   chan *kafka.Chunk
	// fatal ends the group's run.
	fatal chan error

	mu sync.Mutex
	world
}

// world is what the stand-ins do and have seen.
type world struct {
	joined, sinkClosed bool
	// A write takes latency, and then gets the verdict.
	latency   time.Duration
	verdict   wire.Verdict
	delivered []int64
	letters   int
	commitErr error
	committed map[int32]int64
	// fetching has the next offset of each partition that is being fetched.
	fetching map[int32]int64
	paused   map[int32]bool
	end      int64
}

// scenario runs a connector that has these keys beside its defaults: a stop
// takes 25 s at most, and a hand-over 30 s.
func scenario(t *testing.T, keys string, story func(*rig)) {
	cfg, err := config.Parse("test", []byte("connectors: [{name: c, topics: [t], sink: {plugin: test}, "+keys+"}]"))
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, ended: make(chan error, 1), chunks: make(chan *kafka.Chunk), fatal: make(chan error), world: world{
			joined: true, verdict: wire.Delivered, committed: map[int32]int64{}, fetching: map[int32]int64{}, paused: map[int32]bool{},
		}}
		r.pipeline = New(Spec{
			Kafka: cfg.Kafka, Connector: cfg.Connectors[0], ShutdownTimeout: cfg.ShutdownTimeout,
			Memory: 64 << 20, Totals: *status.NewTotals(), Log: slog.New(slog.DiscardHandler),
		})
		r.pipeline.startSink = func(*wire.Schemas) (sink, error) { return fakeSink{r}, nil }
		r.pipeline.newCluster = func(_ kafka.GroupConfig, listener kafka.Listener, _ kafka.FetchConfig) (cluster, error) {
			r.listener = listener
			return cluster{group: fakeGroup{r}, fetcher: fakeFetcher{r}, writeLetters: r.writeLetters}, nil
		}
		var ctx context.Context
		ctx, r.stop = context.WithCancel(t.Context())
		go func() {
			r.ended <- r.pipeline.Run(ctx)
			close(r.ended)
		}()
		defer func() { _, _ = r.shutDown() }()
		synctest.Wait()
		story(r)
	})
}

func name(partition int32) connectors.TopicPartition {
	return connectors.TopicPartition{Topic: "t", Partition: partition}
}

func (r *rig) set(change func(*world)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.world)
}

// after lets time pass, and returns the world once the pipeline has nothing to do.
func (r *rig) after(length time.Duration) (w world) {
	time.Sleep(length)
	synctest.Wait()
	r.set(func(current *world) { w = *current })
	return w
}

func (r *rig) assign(partitions ...int32) {
	for _, partition := range partitions {
		r.listener.Assigned([]kafka.Assignment{{TopicPartition: name(partition), Epoch: 1, TopicID: [16]byte{1}, Offset: 100 * int64(partition)}})
	}
	synctest.Wait()
}

// fetch hands over a partition's next records.
func (r *rig) fetch(partition int32, count int) {
	from := r.after(0).fetching[partition]
	batch := kmsg.RecordBatch{FirstOffset: from, Magic: 2, LastOffsetDelta: int32(count - 1), ProducerID: -1, NumRecords: int32(count)}
	for i := range count {
		record := kmsg.Record{OffsetDelta: int32(i), Value: []byte("value")}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	const lengthEnd, checksumEnd = 12, 21
	batch.Length = int32(len(batch.AppendTo(nil)) - lengthEnd)
	data := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(data[checksumEnd-4:], crc32.Checksum(data[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	r.set(func(w *world) { w.end = from + int64(count) })
	r.chunks <- &kafka.Chunk{TopicPartition: name(partition), Epoch: 1, From: from, Data: data}
	synctest.Wait()
}

func (r *rig) loseLog(gone kafka.LogGone) {
	r.chunks <- &kafka.Chunk{TopicPartition: name(0), Epoch: 1, From: r.after(0).fetching[0], Gone: &gone}
	synctest.Wait()
}

func (r *rig) revoke(partition int32) time.Duration {
	began := time.Now()
	r.listener.Revoked(r.Context(), []connectors.TopicPartition{name(partition)})
	return time.Since(began)
}

func (r *rig) shutDown() (time.Duration, error) {
	began := time.Now()
	r.stop()
	err := <-r.ended
	return time.Since(began), err
}

// expect checks all that was delivered so far, and partition 0's commit.
func (r *rig) expect(commit int64, delivered ...int64) {
	r.Helper()
	if w := r.after(0); w.committed[0] != commit || !slices.Equal(w.delivered, delivered) {
		r.Fatalf("it has committed %d and delivered %v, want %d and %v", w.committed[0], w.delivered, commit, delivered)
	}
}

func (r *rig) expectFailure(err error, words string) {
	r.Helper()
	if s := r.pipeline.Status(); err == nil || !strings.Contains(err.Error(), words) || s.State != status.Failed || s.Error != err.Error() {
		r.Fatalf("it is %s with the error %v, which should say %q", s.State, err, words)
	}
}

func (r *rig) writeLetters(_ context.Context, _ []uint32, messages []kafka.Message) []error {
	r.set(func(w *world) { w.letters += len(messages) })
	return make([]error, len(messages))
}

type fakeGroup struct{ *rig }

func (g fakeGroup) Run(ctx context.Context) error {
	select {
	case err := <-g.fatal:
		return err
	case <-ctx.Done():
		return nil
	}
}

func (fakeGroup) MemberID() string { return "member" }

func (g fakeGroup) Joined() (joined bool) {
	g.set(func(w *world) { joined = w.joined })
	return joined
}

func (g fakeGroup) Commit(_ context.Context, commits []kafka.Commit) (errs []error) {
	g.set(func(w *world) {
		for _, c := range commits {
			if errs = append(errs, w.commitErr); w.commitErr == nil {
				w.committed[c.Partition] = c.Offset
			}
		}
	})
	return errs
}

type fakeFetcher struct{ *rig }

func (fakeFetcher) Run(context.Context) error { return nil }

func (f fakeFetcher) Next(ctx context.Context) (*kafka.Chunk, error) {
	select {
	case chunk := <-f.chunks:
		return chunk, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f fakeFetcher) Release(chunk *kafka.Chunk, next int64, _ int32) {
	f.set(func(w *world) {
		if _, ok := w.fetching[chunk.Partition]; ok {
			w.fetching[chunk.Partition] = next
		}
	})
}

func (f fakeFetcher) Add(a kafka.Assignment) {
	f.set(func(w *world) { w.fetching[a.Partition] = a.Offset })
}

func (f fakeFetcher) ReportReplaced(a kafka.Assignment) { f.Add(a) }

func (f fakeFetcher) Remove(tp connectors.TopicPartition) {
	f.set(func(w *world) { delete(w.fetching, tp.Partition) })
}

func (f fakeFetcher) SetPaused(tp connectors.TopicPartition, paused bool) {
	f.set(func(w *world) { w.paused[tp.Partition] = paused })
}

func (f fakeFetcher) End(tp connectors.TopicPartition) (end int64, known bool) {
	f.set(func(w *world) { end = w.end; _, known = w.fetching[tp.Partition] })
	return end, known
}

type fakeSink struct{ *rig }

func (fakeSink) Ready(context.Context) (plugins.Info, error) {
	return plugins.Info{Description: plugins.Description{Idempotent: true}}, nil
}

func (s fakeSink) Write(ctx context.Context, request wire.Request) wire.Result {
	var plan world
	if s.set(func(w *world) { plan = *w }); !sleep.For(ctx, plan.latency) {
		return wire.Result{Outcome: wire.OutcomeOf(errors.New("cancelled"))}
	}
	for frame := request.Frame; len(frame) > 0 && plan.verdict == wire.Delivered; {
		var record wire.Record
		record, frame = wire.Next(frame)
		s.set(func(w *world) { w.delivered = append(w.delivered, record.Offset()) })
	}
	return wire.Result{Outcome: wire.Outcome{Verdict: plan.verdict, Message: "the sink's reason"}}
}

func (fakeSink) Assigned([]connectors.TopicPartition) {}
func (fakeSink) Status() []status.Instance            { return nil }
func (s fakeSink) Close()                             { s.set(func(w *world) { w.sinkClosed = true }) }
