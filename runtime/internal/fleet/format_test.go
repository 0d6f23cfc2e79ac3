package fleet

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// covers reports whether got has every field of want, with the same value.
func covers(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			if field, has := fields[name]; !has || !covers(field, value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := got.([]any)
		for i := range want {
			if len(items) != len(want) || !covers(items[i], want[i]) {
				return false
			}
		}
		return true
	}
	return got == want
}

func rewrite[T any](t *testing.T, kind, name, value string) (key, again string) {
	body, err := decode[T]([]byte(value))
	if err != nil {
		t.Fatalf("%s/%s %v", kind, name, err)
	}
	message := (&Fleet{}).message(kind, name, body)
	return string(message.Key), string(message.Value)
}

// The golden file is never rewritten. Fields may be added, but none that it has may be lost or changed.
func TestVersionOneIsReadAndWrittenWhole(t *testing.T) {
	golden, err := os.ReadFile("testdata/records.golden")
	if err != nil {
		t.Fatal(err)
	}
	rewriters := map[string]func(*testing.T, string, string, string) (string, string){
		reportKind: rewrite[report], stateKind: rewrite[state], requestKind: rewrite[request], answerKind: rewrite[answer],
	}
	seen := map[string]bool{}
	for line := range strings.Lines(string(golden)) {
		key, value, _ := strings.Cut(line, " ")
		kind, name, _ := strings.Cut(key, "/")
		keyAgain, again := rewriters[kind](t, kind, name, value)
		var got, want any
		if json.Unmarshal([]byte(again), &got) != nil || json.Unmarshal([]byte(value), &want) != nil || keyAgain != key || !covers(got, want) {
			t.Errorf("%s %s\nis now written as\n%s %s", key, value, keyAgain, again)
		}
		seen[kind] = true
	}
	if len(seen) != len(rewriters) {
		t.Errorf("the golden file has only %v", seen)
	}
}

func TestARecordThatCannotBeReadIsToldUntilItIsReplaced(t *testing.T) {
	for value, want := range map[string]string{
		`{"v":2,"body":[]}`:                      `the state of "c" is in format 2, and this worker reads 1; upgrade it`,
		`hello`:                                  "is not in format 1",
		`{"v":1,"body":{"state":"hibernating"}}`: "does not know",
	} {
		b := newBoard()
		b.take(time.Now(), stateKind, "c", []byte(`{"v":1,"body":{"state":"paused"}}`))
		b.take(time.Now(), stateKind, "c", []byte(value))
		if err := b.fault(); err == nil || !strings.Contains(err.Error(), want) || b.states["c"].State != status.Paused {
			t.Errorf("%s: the fault is %v, and the state %q", value, err, b.states["c"].State)
		}
		if b.take(time.Now(), stateKind, "c", []byte(`{"v":1,"body":{"state":"running","later":1}}`)); b.fault() != nil || b.states["c"].State != status.Running {
			t.Errorf("%s: once replaced, the fault is %v", value, b.fault())
		}
	}
}
