package deadletters

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

const testEnd = 20_000

func testQueue() *Queue {
	held := kafka.PartitionRange{TopicID: [16]byte{1, 2, 15: 15}, End: testEnd}
	return &Queue{spec: Spec{Connector: config.Connector{Group: "holdfast-orders"}}, ranges: []kafka.PartitionRange{held, held}}
}

func encode(t *testing.T, receipts []receipt) []byte {
	var lines bytes.Buffer
	for _, r := range receipts {
		if err := json.NewEncoder(&lines).Encode(r); err != nil {
			t.Fatal(err)
		}
	}
	return lines.Bytes()
}

func replayedBy(t *testing.T, q *Queue, lines []byte) []Place { return withFate(t, q, lines, Replayed) }

func withFate(t *testing.T, q *Queue, lines []byte, fate Fate) (letters []Place) {
	set := fates{}
	for line := range bytes.Lines(lines) {
		if err := q.applyReceipt(line, set); err != nil {
			t.Fatal(err)
		}
	}
	for partition := range int32(2) {
		for offset := range int64(testEnd) {
			if set.of(Place{partition, offset}) == fate {
				letters = append(letters, Place{partition, offset})
			}
		}
	}
	return letters
}

func TestReceiptsOfVersion1(t *testing.T) {
	golden, err := os.ReadFile("testdata/receipts-v1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	q := testQueue()
	receipts := append(q.receiptsFor([]Place{{1, 6}, {0, 5}, {0, 1500}, {0, 3}, {0, 4}}, Replayed), q.receiptsFor([]Place{{0, 4}}, Pending)...)
	if written := encode(t, receipts); !bytes.Equal(written, golden) {
		t.Errorf("the format has changed:\n%s", written)
	}
	if got := replayedBy(t, q, golden); !slices.Equal(got, []Place{{0, 3}, {0, 5}, {0, 1500}, {1, 6}}) {
		t.Errorf("read %v", got)
	}
}

func TestReceiptsOfDismissalsAndCorrections(t *testing.T) {
	golden, err := os.ReadFile("testdata/receipts-v1-as.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	q := testQueue()
	receipts := slices.Concat(
		q.receiptsFor([]Place{{0, 3}, {0, 4}, {0, 5}}, Dismissed), q.receiptsFor([]Place{{0, 4}}, Corrected), q.receiptsFor([]Place{{0, 5}}, Replayed))
	if written := encode(t, receipts); !bytes.Equal(written, golden) {
		t.Errorf("the format has changed:\n%s", written)
	}
	for fate, want := range map[Fate]Place{Dismissed: {0, 3}, Corrected: {0, 4}, Replayed: {0, 5}} {
		if got := withFate(t, q, golden, fate); !slices.Equal(got, []Place{want}) {
			t.Errorf("%s: %v", fate, got)
		}
	}
}

func TestReceiptsHoldExactlyTheirLetters(t *testing.T) {
	q, random := testQueue(), rand.New(rand.NewPCG(1, 2))
	for _, density := range []float64{0.001, 0.5, 0.999} {
		var want []Place
		for i := range 2 * testEnd {
			if random.Float64() < density {
				want = append(want, Place{int32(i / testEnd), int64(i % testEnd)})
			}
		}
		shuffled := slices.Clone(want)
		random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		if got := replayedBy(t, q, encode(t, q.receiptsFor(shuffled, Replayed))); !slices.Equal(got, want) {
			t.Errorf("at density %v, %d letters came back as %d", density, len(want), len(got))
		}
	}
}

func TestOddReceipts(t *testing.T) {
	q := testQueue()
	endless, nowhere := q.newReceipt(1, Replayed), q.newReceipt(2, Replayed)
	endless.Offsets = [][2]int64{{testEnd - 1, 1<<63 - 1}, {-1 << 63, 0}, {9, 3}}
	nowhere.Offsets = endless.Offsets
	if got := replayedBy(t, q, encode(t, []receipt{endless, nowhere})); !slices.Equal(got, []Place{{1, 0}, {1, testEnd - 1}}) {
		t.Errorf("read %v", got)
	}
	for _, text := range []string{"", "{}", "[]", `{"version":1,"offsets":7}`} {
		if err := q.applyReceipt([]byte(text), fates{}); err == nil || !strings.Contains(err.Error(), "not a receipt") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

// It could otherwise dismiss a letter that another command has corrected meanwhile.
func TestADismissalStopsOnceItHasLostItsTurn(t *testing.T) {
	lost := &lock{}
	lost.lost.Store(true)
	m := marker{fate: Dismissed, lock: lost, waiting: []Place{{}}}
	if err := m.flush(t.Context()); !errors.Is(err, errLockLost) || m.marked != 0 {
		t.Errorf("got %v, with %d marked", err, m.marked)
	}
}
