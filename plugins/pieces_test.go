package plugins

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/adapter"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

func TestPiecesArriveExactlyOnEveryPass(t *testing.T) {
	withPieces(t, func(t *testing.T, l Launch) {
		l.Schemas = &wire.Schemas{}
		batch := &connectors.Batch{ID: "digest", Connector: "orders", Attempt: 3, Seal: &connectors.Seal{Stream: "s", Last: 99}}
		for i := range 100 {
			// Later pieces bring new schemas.
			schema := &connectors.Schema{Type: connectors.TypeString, Name: fmt.Sprint("s", i/30)}
			value := strings.Repeat(fmt.Sprint(i), 1+i*i%7*1000)
			batch.Records = append(batch.Records, connectors.Record{Offset: int64(i), Value: []byte(value), ValueSchema: schema})
		}
		want, _ := digest(func(yield func(*connectors.Batch, error) bool) { yield(batch, nil) })
		whole, _ := NewRequest(batch, l.Schemas)

		r := openRig(t, l)
		if info, _ := r.Ready(t.Context()); !info.TakesPieces || !info.StoresFiles {
			t.Errorf("got %+v", info)
		}
		var writers sync.WaitGroup
		for _, perPiece := range []int{1, 7, 99, 100} {
			writers.Go(func() {
				req, s := inPieces("digest", whole, perPiece)
				if result := r.Write(t.Context(), req, patience); result.Message != want+" "+want || s.open.Load() != 0 {
					t.Errorf("in pieces of %d: %+v", perPiece, result)
				}
			})
		}
		writers.Wait()
	})
}

func rejection(index int, message string) wire.Mark {
	return wire.Mark{Index: index, Outcome: wire.Outcome{Verdict: wire.Rejected, Message: message}}
}

func TestWhatASinkDoesToPiecesCountsForTheBatch(t *testing.T) {
	delivered := wire.Outcome{Verdict: wire.Delivered}
	marked := wire.Result{Outcome: delivered, Marks: []wire.Mark{rejection(0, "bad 0"), rejection(3, "bad 3"), rejection(4, "bad 4")}}
	withPieces(t, func(t *testing.T, l Launch) {
		r := openRig(t, l)
		for _, c := range []struct {
			id, values string
			want       wire.Result
		}{
			{"", "bad;skip;a;bad;bad", marked},
			{"twice", "bad;skip;a;bad;bad", marked},
			{"", "a;b;c;bad, and leave", wire.Result{Outcome: delivered, Marks: []wire.Mark{rejection(3, r.launcher.relay.Clean(password))}}},
			{"", "a;b;stored", wire.Result{Outcome: delivered, Stored: 50}},
			{"stored", "a;b;stored", wire.Result{Outcome: delivered, Stored: 70}},
			{"deaf", "bad;busy;c", retry("busy: nothing was written")},
			{"", "bad;b;fatal", fatal("no table")},
		} {
			if diff := cmp.Diff(c.want, r.send(c.id, c.values)); diff != "" {
				t.Errorf("%s %s: %s", c.id, c.values, diff)
			}
		}
		expect(t, r.send("first only", "a;b;c"), wire.Retry, "only a part")
		expect(t, r.send("nested", "a;b;c"), wire.Fatal, "twice at once")
		if result := r.Write(t.Context(), request("", "a", "b"), patience); result.Stored != 2 {
			t.Errorf("a whole batch: %+v", result)
		}

		req, s := inPieces("repeat", request("", "a", "b"), 1)
		if expect(t, r.Write(t.Context(), req, patience), wire.Delivered); s.passes.Load() != 0 {
			t.Error("a repeat was read")
		}
		expect(t, r.send("this", "a;b;panic"), wire.Crashed, "boom in this")
		expect(t, r.send("", "a;b;c"), wire.Delivered)
	})
}

func TestAMarkOnAPieceThatHasEndedIsNotLost(t *testing.T) {
	r := openRig(t, Launch{Source: InProcess(piecewise())})
	expect(t, r.send("marks too late", "a;b;c"), wire.Crashed, "out of range")
}

func TestManyRejectionsHalveABatchUnlessItIsInDoubt(t *testing.T) {
	bad := func(id string, count int) wire.Request {
		req, _ := inPieces(id, request("", append([]string{"good"}, slices.Repeat([]string{"bad"}, count)...)...), 3000)
		return req
	}
	r := openRig(t, Launch{Source: self(), Env: []string{"TEST_PIECES=1"}})
	result := r.Write(t.Context(), bad("", 10_001), patience)
	if expect(t, result, wire.Rejected, "more than 10000"); len(result.Marks) != 0 || exists(r.dir, "published") {
		t.Errorf("it has %d marks, or was published", len(result.Marks))
	}
	expect(t, r.Write(t.Context(), bad("deaf", 10_001), patience), wire.Retry, "did not return the error")
	if result = r.Write(t.Context(), bad("twice", 10_000), patience); result.Verdict != wire.Delivered || len(result.Marks) != 10_000 {
		t.Errorf("got %+v with %d marks", result.Outcome, len(result.Marks))
	}

	doubted := bad("twice", 15_003)
	doubted.Seal = &connectors.Seal{InDoubt: true}
	result = r.Write(t.Context(), doubted, patience)
	expect(t, result, wire.Delivered)
	marked := 0
	for index, mark := range result.Marked() {
		if marked++; index != marked || mark.Verdict != wire.Rejected || !strings.HasSuffix(mark.Message, fmt.Sprint("bad ", min(index, 10_001))) {
			t.Fatalf("record %d is marked %+v", index, mark)
		}
	}
	if marked != 15_003 || len(result.Marks) != 10_000 {
		t.Errorf("%d records are marked, %d of them with a reason of their own", marked, len(result.Marks))
	}
}

func failAt(at int) func(int) error {
	return func(index int) error {
		if index == at {
			return errors.New("bad sector")
		}
		return nil
	}
}

func TestUnreadablePiecesAreRetriedWhateverTheSinkSays(t *testing.T) {
	withPieces(t, func(t *testing.T, l Launch) {
		r := openRig(t, l)
		for _, id := range []string{"", "blames the data", "deaf"} {
			for at := range 4 {
				req, s := inPieces(id, request("", "bad", "b", "c"), 1)
				s.before = failAt(at)
				result := r.Write(t.Context(), req, patience)
				if expect(t, result, wire.Retry, "bad sector"); len(result.Marks) > 0 || id == "deaf" && !exists(r.dir, "ended") {
					t.Errorf("it has marks, or Write returned before the sink: %+v", result)
				}
			}
		}
		for _, spoil := range []func(*wire.Request, *spool){
			func(req *wire.Request, _ *spool) { req.Count++ },
			func(req *wire.Request, _ *spool) { req.Count-- },
			func(_ *wire.Request, s *spool) { s.frames[1] = s.frames[1][:41] },
		} {
			req, s := inPieces("", request("", "a", "b", "c"), 1)
			spoil(&req, s)
			expect(t, r.Write(t.Context(), req, patience), wire.Retry, "read the batch")
		}
		if exists(r.dir, "published") || r.Status().Restarts != 0 {
			t.Errorf("the sink saw the end of a batch, or died: %+v", r.Status())
		}
	})
}

func TestASinkSaysThatItIsDoneReadingOnlyOutsideItsLoops(t *testing.T) {
	withPieces(t, func(t *testing.T, l Launch) {
		r := openRig(t, l)
		for value, want := range map[string]string{"done": "1 calls, 4 pieces", "done too soon": "0 calls, 2 pieces"} {
			req, disk := inPieces("", request("", value, "b"), 1)
			calls, read := 0, 0
			req.DoneReading = func() { calls++ }
			disk.before = func(piece int) error {
				read += 1 - piece/2 // it is also asked after the last
				return nil
			}
			expect(t, r.Write(t.Context(), req, patience), wire.Delivered)
			if got := fmt.Sprintf("%d calls, %d pieces", calls, read); got != want {
				t.Errorf("%s: got %s, want %s", value, got, want)
			}
		}
	})
}

func TestTheTimeoutCountsFromTheLatestPiece(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout = 1500 * time.Millisecond
		r := openRig(t, Launch{Source: InProcess(piecewise())})
		slow := request("", slices.Repeat([]string{"slow"}, 20)...) // each takes a second
		req, _ := inPieces("", slow, 1)
		expect(t, r.Write(t.Context(), req, timeout), wire.Delivered)
		req, _ = inPieces("", slow, 2)
		expect(t, r.Write(t.Context(), req, timeout), wire.Retry, "delivery.timeout")

		req, disk := inPieces("", request("", "a", "b"), 1)
		disk.before = func(int) error {
			time.Sleep(time.Hour)
			return nil
		}
		expect(t, r.Write(t.Context(), req, timeout), wire.Delivered)
	})
}

func TestASinkThatStopsTakingPiecesTimesOutOrIsKilled(t *testing.T) {
	shortenGrace(t)
	withPieces(t, func(t *testing.T, l Launch) {
		r := openRig(t, l)
		late, _ := inPieces("", request("", "late", "b"), 1)
		expect(t, r.Write(t.Context(), late, 30*time.Millisecond), wire.Retry, "delivery.timeout")
	})
	r := openRig(t, Launch{Source: self(), Env: []string{"TEST_PIECES=1"}})
	hung, s := inPieces("hang", request("", "a", "b", "c"), 1)
	if expect(t, r.Write(t.Context(), hung, 50*time.Millisecond), wire.Crashed, "hung"); s.open.Load() != 0 {
		t.Error("the pieces are still being read")
	}
}

func TestCancellingAWriteInPieces(t *testing.T) {
	withPieces(t, func(t *testing.T, l Launch) {
		r := openRig(t, l)
		ctx, cancel := context.WithCancel(t.Context())
		req, s := inPieces("", request("", "a", "late", "c", "d"), 1)
		answer := make(chan wire.Result)
		go func() { answer <- r.Write(ctx, req, time.Hour) }()
		testenv.Eventually(t, "the write", func() bool { return exists(r.dir, "writing") })
		cancel()
		if expect(t, <-answer, wire.Retry, "cancelled"); s.open.Load() != 0 {
			t.Error("the pieces are still being read")
		}
		testenv.Eventually(t, "the sink's context to end", func() bool { return exists(r.dir, "ended") })
		expect(t, r.send("", "a;b;c"), wire.Delivered)
	})
}

func TestPiecesTakeTurnsInALittleSharedMemory(t *testing.T) {
	if raceDetecting() || runtime.GOOS != "linux" {
		t.Skip("it reads /proc, and the race detector multiplies memory")
	}
	const pieces, perPiece = 200, 4000
	r := openRig(t, Launch{Source: self(), Env: []string{"TEST_PIECES=1"}})
	req := wire.Request{Count: pieces * perPiece, Pieces: &spool{frames: slices.Repeat([][]byte{benchRequest(perPiece).Frame}, pieces)}}
	expect(t, r.Write(t.Context(), req, patience), wire.Delivered)
	req.ID = "first only"
	for range 10 {
		expect(t, r.Write(t.Context(), req, patience), wire.Retry) // this leaves a piece staged
	}
	if shared, peak := r.memory("RssShmem"), r.memory("VmHWM"); shared < 1<<10 || shared > 4<<10 || peak > 64<<10 {
		t.Errorf("%d KiB shared and %d KiB resident, for a batch of 190 MB", shared, peak)
	}
}

type oversized struct{ wire.Pieces }

func (oversized) Size() int64 { return protocol.MaxFrame + 1 }

func TestPiecesAreJoinedForASinkThatDoesNotTakeThem(t *testing.T) {
	bothWays(t, func(t *testing.T, source Source) {
		r := openRig(t, Launch{Source: source})
		if info, _ := r.Ready(t.Context()); info.TakesPieces || info.StoresFiles {
			t.Errorf("got %+v", info)
		}
		req, s := inPieces("", request("digest", "a", "b", "c"), 2)
		expect(t, r.Write(t.Context(), req, patience), wire.Rejected, fmt.Sprintf("%x", sha256.Sum256([]byte("abc"))))
		s.before = failAt(2)
		expect(t, r.Write(t.Context(), req, patience), wire.Retry, "bad sector")
		req.Pieces = oversized{}
		expect(t, r.Write(t.Context(), req, patience), wire.Fatal, "lower aggregation.max_bytes")
		req.Seal = &connectors.Seal{InDoubt: true}
		expect(t, r.Write(t.Context(), req, patience), wire.Fatal, "cannot be cut", "takes batches in pieces")
	})
}

func TestPiecesAreNotJoinedForAPluginThatHasStoppedTakingThem(t *testing.T) {
	path := script(t, "[ -e \"$0.older\" ] || export TEST_PIECES=1\nexec '"+self().path+"'")
	r := openRig(t, Launch{Source: Binary(path)})
	if err := os.WriteFile(path+".older", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, r.do("panic", ""), wire.Crashed)
	expect(t, r.send("", "a;b;c"), wire.Fatal, "restart the connector")
	expect(t, r.do("", ""), wire.Delivered)
}

func BenchmarkWriteInPieces(b *testing.B) {
	const records = 128_000
	r := openRig(b, Launch{Source: self(), Env: []string{"TEST_PIECES=1"}})
	req, _ := inPieces("", benchRequest(records), 4000)
	b.ReportAllocs()
	before := cpuTime()
	for b.Loop() {
		expect(b, r.Write(b.Context(), req, patience), wire.Delivered)
	}
	_ = r.Close(b.Context())
	b.ReportMetric(float64(cpuTime()-before)/float64(b.N*records), "cpu-ns/record")
}

// withoutSDK speaks the protocol itself, as a plugin in another language does. It pulls as many
// times as the batch's id says, whatever it gets, and answers OK.
type withoutSDK struct{ protocol.Plugin }

func (withoutSDK) WritePieces(ctx context.Context, batch *sinkpb.WriteRequest, pull protocol.Puller) (*sinkpb.PiecesAnswer, error) {
	pulls, _ := strconv.Atoi(batch.BatchId)
	for ; pulls != 0 && ctx.Err() == nil; pulls-- {
		_, _ = pull(&sinkpb.Pull{})
	}
	return &sinkpb.PiecesAnswer{Response: &sinkpb.WriteResponse{Outcome: &sinkpb.Outcome{Verdict: sinkpb.Verdict_VERDICT_OK}}}, nil
}

func TestTheWorkerChecksHowAPluginPullsPieces(t *testing.T) {
	shortenGrace(t)
	r := openRig(t, Launch{Source: Source{service: func() protocol.Plugin { return withoutSDK{adapter.New(piecewise())} }}})
	expect(t, r.send("0", "a;b;c"), wire.Delivered)
	expect(t, r.send("1", "a;b;c"), wire.Retry, "only a part")
	expect(t, r.send("2", "a;b;c"), wire.Delivered)
	expect(t, r.send("3", "a;b;c"), wire.Retry, "past the last piece")

	req, s := inPieces("2", request("", "a", "b"), 1)
	s.before = failAt(2)
	expect(t, r.Write(t.Context(), req, patience), wire.Retry, "bad sector")
	req.ID, s.before = "-1", nil
	expect(t, r.Write(t.Context(), req, time.Millisecond), wire.Retry, "hung")
}
