package ledger

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

var start = time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC)

// commit records a batch in the properties, as a catalog would.
func commit(t *testing.T, properties map[string]string, seal connectors.Seal, entry Entry, now time.Time) {
	t.Helper()
	book := Of(properties)
	entry.Last = seal.Last
	if err := book.Add(&seal, entry, now); err != nil {
		t.Fatal(err)
	}
	set, remove, err := book.Changes(now)
	if err != nil {
		t.Fatal(err)
	}
	maps.Copy(properties, set)
	for _, key := range remove {
		delete(properties, key)
	}
}

func TestFormatOneIsWrittenAndRead(t *testing.T) {
	const golden = "testdata/format1.json"
	var rejected Set
	rejected.Add(1)
	rejected.Add(100)
	properties := map[string]string{}
	commit(t, properties, connectors.Seal{Stream: "s", Last: 9}, Entry{ID: "a", Snapshot: 1}, start)
	commit(t, properties, connectors.Seal{Stream: "s", Last: 300, Floor: 10}, Entry{ID: "c", Snapshot: 1<<63 - 1, Rejected: rejected, Reason: "why"}, start)
	commit(t, properties, connectors.Seal{Stream: "s", Last: 10, Floor: 5}, Entry{ID: "b", Snapshot: 3}, start)
	text, _ := json.MarshalIndent(properties, "", " ")
	fixture.Golden(t, golden, append(text, '\n'))

	text, _ = os.ReadFile(golden)
	var stored map[string]string
	if err := json.Unmarshal(text, &stored); err != nil {
		t.Fatal(err)
	}
	entry, _, err := Of(stored).Find("c", &connectors.Seal{Stream: "s", Last: 300})
	if err != nil || entry.Snapshot != 1<<63-1 || !entry.Rejected.Has(1) || entry.Rejected.Has(2) || !entry.Rejected.Has(100) || entry.Rejected.Has(999) {
		t.Errorf("got %+v, %v", entry, err)
	}
	for last, want := range map[int64]bool{9: true, 10: false} {
		if entry, settled, err := Of(stored).Find("a", &connectors.Seal{Stream: "s", Last: last}); entry != nil || settled != want || err != nil {
			t.Errorf("a batch that ends at %d: got %v, %v, %v", last, entry, settled, err)
		}
	}
}

func TestWhatCannotBeReadIsNeverTakenForNothing(t *testing.T) {
	for text, want := range map[string]string{
		`{"format":2,"batches":7}`: "upgrade", `{"format":1,"stream":"s","floor":`: "damaged", `{}`: "damaged", ``: "damaged",
		`{"format":1,"stream":"s","batches":[{"id":"a","rejected":"AAAA"}]}`: "damaged",
	} {
		_, _, err := Of(map[string]string{keyOf("s"): text}).Find("a", &connectors.Seal{Stream: "s"})
		if fixture.Verdict(err) != "fatal" || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestOnlyStreamsThatAreOldAndOutnumberedAreForgotten(t *testing.T) {
	properties := map[string]string{"owner": "me"}
	const streams = keptStreams + 10
	for i := range streams {
		commit(t, properties, connectors.Seal{Stream: fmt.Sprint(i)}, Entry{}, start.Add(time.Duration(i)*time.Second))
	}
	if len(properties) != streams+1 {
		t.Fatalf("%d properties are left of streams in use", len(properties))
	}
	commit(t, properties, connectors.Seal{Stream: "0"}, Entry{}, start.Add(2*maxIdle))
	if len(properties) != keptStreams+1 || properties[keyOf("0")] == "" || properties[keyOf("10")] != "" || properties[keyOf("11")] == "" {
		t.Errorf("%d properties are left", len(properties))
	}
}

func TestRejectionsTakeLittleRoom(t *testing.T) {
	var set Set
	for place := 0; place < 10_000_000; place += 1000 {
		set.Add(place + place/1000*place%997)
	}
	if text, err := set.MarshalText(); err != nil || len(text) > 40<<10 {
		t.Errorf("10,000 rejections take %d bytes: %v", len(text), err)
	}
}
