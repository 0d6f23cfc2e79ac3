package plugins

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

func TestBatchArrivesExactlyEvenAfterARestart(t *testing.T) {
	everyWay(t, func(t *testing.T, source Source) {
		schemas := &wire.Schemas{}
		schema := &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{{Name: "n", Schema: &connectors.Schema{Type: connectors.TypeInt64}}}}
		id, _ := schemas.Register(schema)
		want := connectors.Batch{ID: "abc", Connector: "orders", Attempt: 4, Seal: &connectors.Seal{Stream: "s", Last: 9, Floor: 2}, Records: []connectors.Record{
			{Topic: "to", SourceTopic: "from", Partition: 3, Offset: 8, Timestamp: time.UnixMilli(5).UTC(), Key: []byte("echo"), Value: []byte(`{"n":1}`), ValueJSON: true, ValueSchema: schema},
			{Topic: "t", SourceTopic: "t", Offset: 9, Key: []byte{}, Headers: []connectors.Header{{Key: "null"}, {Key: "empty", Value: []byte{}}}},
		}}
		frame := wire.Append(wire.Append(nil, &want.Records[0], 0, id), &want.Records[1], 0, 0)

		r := openRig(t, Launch{Source: source, Schemas: schemas})
		for range 2 {
			result := r.Write(t.Context(), wire.Request{ID: "abc", Attempt: 4, Seal: want.Seal, Frame: frame, Count: 2}, patience)
			if encoded, _ := json.Marshal(want); result.Message != string(encoded) {
				t.Fatalf("got  %s\nwant %s", result.Message, encoded)
			}
			expect(t, r.do("panic", ""), wire.Crashed)
		}
	})
}

func TestVerdictsAndMarks(t *testing.T) {
	everyWay(t, func(t *testing.T, source Source) {
		r := openRig(t, Launch{Source: source})
		expect(t, r.do("", ""), wire.Delivered)
		expect(t, r.do("fatal", ""), wire.Fatal, "no table")
		want := wire.Result{
			Outcome: wire.Outcome{Verdict: wire.Retry, Message: "busy", Delay: 3 * time.Second},
			Marks: []wire.Mark{
				{Index: 1, Outcome: wire.Outcome{Verdict: wire.Delivered}},
				{Index: 2, Outcome: wire.Outcome{Verdict: wire.Rejected, Message: "bad \uFFFD byte"}},
			},
		}
		if diff := cmp.Diff(want, r.Write(t.Context(), request("mark", "a", "b", "c"), patience)); diff != "" {
			t.Error(diff)
		}

		miscounted := request("", "a", "b")
		miscounted.Count = 3
		expect(t, r.Write(t.Context(), miscounted, patience), wire.Retry, "2 records, not 3")

		req := request("scribble", "precious")
		expect(t, r.Write(t.Context(), req, patience), wire.Delivered)
		mentions(t, string(req.Frame), "precious")
	})
}

func raceDetecting() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestABatchOf256MiBInRecordsOf64MiB(t *testing.T) {
	recordSize := 64 << 20
	if raceDetecting() {
		recordSize = 5 << 20 // the detector would need gigabytes
	}
	value := []byte(strings.Repeat("0123456789abcde", recordSize/15+1))
	req, hash := wire.Request{Count: 4, Frame: make([]byte, 0, 4*recordSize+1<<10)}, sha256.New()
	for i := range req.Count {
		req.Frame = wire.Append(req.Frame, &connectors.Record{Key: []byte("digest"), Value: value[i:]}, 0, 0)
		hash.Write(value[i:])
	}
	expect(t, openRig(t, Launch{Source: self()}).Write(t.Context(), req, patience), wire.Rejected, fmt.Sprintf("%x", hash.Sum(nil)))
}

func TestTenThousandWritesAreInTheSinkAtOnce(t *testing.T) {
	const count = 10_000
	r := openRig(t, Launch{Source: self()})
	var writers sync.WaitGroup
	for range count {
		writers.Go(func() {
			if result := r.do("crowd", strconv.Itoa(count)); result.Verdict != wire.Delivered {
				t.Errorf("got %+v", result)
			}
		})
	}
	writers.Wait()
}

func TestTimeoutWaitsForTheRealAnswer(t *testing.T) {
	everyWay(t, func(t *testing.T, source Source) {
		r := openRig(t, Launch{Source: source})
		expect(t, r.Write(t.Context(), request("late", ""), time.Millisecond), wire.Delivered)
		if !exists(r.dir, "ended") || r.Status().Restarts != 0 {
			t.Errorf("Write returned before the sink did, or restarted it: %+v", r.Status())
		}
	})
}

func TestCancellingEndsTheSinksContext(t *testing.T) {
	everyWay(t, func(t *testing.T, source Source) {
		r := openRig(t, Launch{Source: source})
		ctx, cancel := context.WithCancel(t.Context())
		answer := make(chan wire.Result)
		go func() { answer <- r.Write(ctx, request("late", ""), time.Hour) }()
		testenv.Eventually(t, "the write", func() bool { return exists(r.dir, "writing") })
		cancel()
		expect(t, <-answer, wire.Retry, "cancelled")
		testenv.Eventually(t, "the sink's context to end", func() bool { return exists(r.dir, "ended") })
	})
}

// The frames are overwritten as soon as Write returns, which the race detector
// would see gRPC read.
func TestCancellingDoesNotWaitForAFrozenPlugin(t *testing.T) {
	r := openRig(t, Launch{Source: self()})
	pid := r.Status().PID
	_ = syscall.Kill(pid, syscall.SIGSTOP)
	for range 4 {
		req := request("", strings.Repeat("x", 4<<20))
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		expect(t, r.Write(ctx, req, time.Hour), wire.Retry, "cancelled")
		cancel()
		clear(req.Frame)
	}
	_ = syscall.Kill(pid, syscall.SIGCONT)
	expect(t, r.do("", strings.Repeat("x", 1<<20)), wire.Delivered)
	if status := r.Status(); status.PID != pid {
		t.Errorf("the plugin was restarted: %+v", status)
	}
}

func benchRequest(records int) wire.Request {
	return request("", slices.Repeat([]string{strings.Repeat("v", 200)}, records)...)
}

func TestWriteAllocatesNothingPerRecord(t *testing.T) {
	const records, rounds = 10_000, 10
	bothWays(t, func(t *testing.T, source Source) {
		r, req := openRig(t, Launch{Source: source, Schemas: &wire.Schemas{}}), benchRequest(records)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range rounds {
			expect(t, r.Write(t.Context(), req, patience), wire.Delivered)
		}
		runtime.ReadMemStats(&after)
		if perRecord := float64(after.Mallocs-before.Mallocs) / (records * rounds); perRecord > 0.05 {
			t.Errorf("%.3f allocations a record", perRecord)
		}
	})
}

func TestAPluginsMemoryFollowsWhatIsInFlight(t *testing.T) {
	if raceDetecting() || runtime.GOOS != "linux" {
		t.Skip("it reads /proc, and the race detector multiplies memory")
	}
	r := openRig(t, Launch{Source: self()})
	var writers sync.WaitGroup
	for writer := range 8 {
		req := benchRequest(12_000 + 700*writer)
		writers.Go(func() {
			for range 32 {
				if result := r.Write(t.Context(), req, patience); result.Verdict != wire.Delivered {
					t.Errorf("got %+v", result)
				}
			}
		})
	}
	writers.Wait()
	if kibibytes := r.memory("VmHWM"); kibibytes > 160<<10 {
		t.Errorf("%d KiB resident, with 30 MB in flight and 900 MB written", kibibytes)
	}
}

// memory returns one of the sizes that Linux reports of the plugin.
func (r *rig) memory(name string) (kibibytes int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.Status().PID))
	_, rest, _ := strings.Cut(string(status), name+":")
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		r.t.Fatal(name, err)
	}
	r.t.Logf("%s is %d KiB", name, kibibytes)
	return kibibytes
}

func BenchmarkWrite(b *testing.B) {
	for _, records := range []int{1, 1000, 16000} {
		b.Run(strconv.Itoa(records), func(b *testing.B) {
			r, req := openRig(b, Launch{Source: self()}), benchRequest(records)
			b.ReportAllocs()
			b.SetParallelism(4)
			b.ResetTimer()
			before := cpuTime()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if result := r.Write(b.Context(), req, patience); result.Verdict != wire.Delivered {
						b.Error(result)
					}
				}
			})
			_ = r.Close(b.Context())
			b.ReportMetric(float64(cpuTime()-before)/float64(b.N*records), "cpu-ns/record")
		})
	}
}

// cpuTime counts this process and its children that have exited.
func cpuTime() (nanoseconds int64) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage)
		nanoseconds += usage.Utime.Nano() + usage.Stime.Nano()
	}
	return nanoseconds
}
