//go:build real

package s3

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

// tally counts the calls that pass a proxy. It answers those for which status returns other than 0.
type tally struct {
	status func(call string, count int) int

	mu     sync.Mutex
	counts map[string]int
}

func (c *tally) answer(w http.ResponseWriter, r *http.Request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	call := callOf(r)
	if c.counts[call]++; c.status == nil {
		return false
	}
	status := c.status(call, c.counts[call])
	if status != 0 {
		w.WriteHeader(status)
	}
	return status != 0
}

// expect checks the calls since it was last used, but for look-ups.
func (c *tally) expect(t *testing.T, want string) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.counts, "head")
	if got := fmt.Sprint(c.counts); got != "map["+want+"]" {
		t.Errorf("the store saw %s, want %s", got, want)
	}
	clear(c.counts)
}

// threeParts returns a batch of eleven lines of 1 MiB and then the others, and the text of the eleven.
func threeParts(others ...string) (*connectors.Batch, string) {
	var lines []string
	for i := range byte(11) {
		lines = append(lines, fixture.Noise(i, 1<<20))
	}
	return fixture.Batch(append(lines, others...)...), strings.Join(lines, "\n") + "\n"
}

func writePieces(t *testing.T, sink connectors.Sink, batch *connectors.Batch, want string) {
	t.Helper()
	if err := fixture.Cut(batch, 2).WriteTo(t.Context(), sink); fixture.Verdict(err) != want {
		t.Fatalf("got %v, want %s", err, want)
	}
}

func (s *realStore) expectOnly(t *testing.T, want map[string]string) {
	t.Helper()
	if got := s.contents(t); !maps.Equal(got, want) {
		t.Errorf("got %.80q, want %.80q", got, want)
	}
	s.expectNoUploads(t)
}

const byLastOffset = `{"name": "{last_offset}-{batch_id}"}`

func TestRealPiecesAreUploadedOnceAndRecognised(t *testing.T) {
	const customerKey = `{"encryption": {"type": "customer", "customer_key": "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="}}`
	for _, settings := range []string{`{"conditional_writes": false}`, customerKey} {
		store, calls := newRealStore(t), new(tally)
		sink := store.open(t, store.through(t, calls.answer), byLastOffset, settings)
		batch, text := threeParts()
		writePieces(t, sink, fixture.Sealed(batch), "ok")
		calls.expect(t, "begin:1 complete:1 part:3")

		batch, _ = threeParts()
		writePieces(t, sink, fixture.Sealed(batch), "ok")
		calls.expect(t, "get:3")
		if batch.LargestStored() != int64(len(text)) {
			t.Errorf("a repeat stored %d bytes", batch.LargestStored())
		}
		fixture.Write(t, sink, batch, strings.Repeat("ok ", 10)+"ok")
		calls.expect(t, "get:1")

		batch.Records[7].Value[0] = '!'
		writePieces(t, sink, batch, "fatal")
		if settings != customerKey {
			store.expectOnly(t, map[string]string{"00000000000000000020-" + fixture.ID: text})
		}
	}
}

func TestRealPiecesRecogniseAWholeBatchByItsDigest(t *testing.T) {
	store, calls := newRealStore(t), new(tally)
	batch, _ := threeParts()
	if err := store.open(t).Write(t.Context(), fixture.Sealed(batch)); err != nil {
		t.Fatal(err)
	}
	writePieces(t, store.open(t, store.through(t, calls.answer)), batch, "ok")
	calls.expect(t, "")
}

func TestRealAWrongGuessAtTheNameIsUploadedAgain(t *testing.T) {
	store, calls := newRealStore(t), new(tally)
	sink := store.open(t, store.through(t, calls.answer), `{"name": "{first_offset}-{last_offset}-{batch_id}"}`)
	batch, text := threeParts("bad\n")
	batch.Records[0].Value = nil
	writePieces(t, sink, fixture.Sealed(batch), "ok")
	if got := fixture.Verdicts(batch, nil); got != "reject "+strings.Repeat("ok ", 10)+"reject" {
		t.Errorf("got %s", got)
	}
	calls.expect(t, "abort:1 begin:2 complete:1 part:6")
	store.expectOnly(t, map[string]string{"00000000000000000011-00000000000000000020-" + fixture.ID: text[1<<20+1:]})
}

func TestRealPiecesThatLoseARaceReplaceNothing(t *testing.T) {
	store := newRealStore(t)
	const name = `{"name": "{topic}-{partition}-{first_offset}"}`
	// The first two looks find nothing, as when another worker writes just after them.
	late := &tally{status: func(call string, count int) int {
		if call == "head" && count <= 2 {
			return http.StatusNotFound
		}
		return 0
	}}
	sink := store.open(t, store.through(t, late.answer), name)
	batch, text := threeParts("a")
	writePieces(t, store.open(t, name), batch, "ok")
	writePieces(t, sink, batch, "ok")
	late.expect(t, "abort:1 begin:1 complete:1 get:1 part:3")
	batch.Records[11].Value = []byte("b")
	writePieces(t, sink, batch, "ok")
	if err := sink.Write(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
	got := store.contents(t)
	if got["orders-3-00000000000000000010"] != text+"a\n" || !slices.Equal(slices.Sorted(maps.Values(got)), []string{text + "a\n", text + "b\n"}) {
		t.Errorf("got %.60q", got)
	}
	store.expectNoUploads(t)
}

func TestRealPiecesThatFailMidwayLeaveNothing(t *testing.T) {
	for _, fault := range []string{"part", "complete", "pieces", "cancel"} {
		store := newRealStore(t)
		calls := &tally{status: func(call string, count int) int {
			if call == fault && (call != "part" || count == 2) {
				return http.StatusServiceUnavailable
			}
			return 0
		}}
		batch, _ := threeParts()
		ctx, cancel := context.WithCancel(t.Context())
		cutter := fixture.Cut(batch, 1)
		cutter.Before = func(start int) error {
			if cutter.Passes == 2 && start == 11 && fault == "pieces" {
				return errors.New("the spool is damaged")
			} else if cutter.Passes == 2 && start == 8 && fault == "cancel" {
				cancel()
			}
			return nil
		}
		if err := cutter.WriteTo(ctx, store.open(t, store.through(t, calls.answer))); fixture.Verdict(err) != "retry" {
			t.Errorf("%s: got %v", fault, err)
		}
		cancel()
		store.expectOnly(t, nil)
	}
}

func TestRealManyObjectsGetThroughAFlakyStore(t *testing.T) {
	store := newRealStore(t)
	calls := &tally{status: func(call string, count int) int {
		if call == "head" && count%100 == 0 {
			return http.StatusServiceUnavailable
		}
		return 0
	}}
	sink := store.open(t, store.through(t, calls.answer), `{"name": "{key}-{batch_id}"}`)
	batch, text := threeParts(slices.Repeat([]string{"late"}, 300)...)
	want := map[string]string{"@null-" + fixture.ID: text}
	for i := 11; i < len(batch.Records); i++ {
		batch.Records[i].Key = fmt.Append(nil, i)
		want[fmt.Sprint(i, "-", fixture.ID)] = "late\n"
	}
	for fixture.Sealed(batch); fixture.Cut(batch, 5).WriteTo(t.Context(), sink) != nil; batch.Attempt++ {
		if batch.Seal.InDoubt = true; batch.Attempt == 10 {
			t.Fatal("the retries make no progress")
		}
	}
	calls.expect(t, "begin:1 complete:1 part:3 put:300")
	store.expectOnly(t, want)
}
