package dlq

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-sink/holdfast/connectors"
)

func sampleLetter() Letter {
	return Letter{
		Record: connectors.Record{
			Topic: "orders", SourceTopic: "orders", Partition: 7, Offset: 9007199254740993, Key: []byte{}, Timestamp: time.UnixMilli(5),
			Headers: []connectors.Header{{Key: "trace", Value: []byte{0, 255}}, {Key: "empty", Value: []byte{}}, {Key: "null"}},
		},
		Cause:     Cause{Stage: StageSink, Kind: KindRejected, Message: "HTTP 422", Attempts: 3, BatchID: "00112233445566778899aabbccddeeff"},
		Connector: "billing", Component: "holdfast-sink-http",
		FailedAt: time.Date(2024, 3, 1, 0, 59, 59, 123e6, time.FixedZone("", 3600)),
	}
}

func stored(l Letter) connectors.Record {
	r := l.Record
	r.Topic, r.SourceTopic, r.Partition, r.Offset, r.Headers = "dlq", "dlq", 0, 12, l.Headers()
	r.Timestamp = l.FailedAt
	return r
}

// The golden file's headers are in DLQs already. A change needs a new version.
func TestTheHeadersAreFixed(t *testing.T) {
	want, err := os.ReadFile("testdata/headers-v2.golden")
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	for _, header := range stored(sampleLetter()).Headers {
		if header.Value == nil {
			fmt.Fprintf(&got, "%s null\n", header.Key)
		} else {
			fmt.Fprintf(&got, "%s %q\n", header.Key, header.Value)
		}
	}
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestALetterOfVersion1IsReadAsItWas(t *testing.T) {
	golden, err := os.ReadFile("testdata/headers.golden")
	if err != nil {
		t.Fatal(err)
	}
	want := sampleLetter()
	old := connectors.Record{Topic: "dlq", Offset: 12, Key: want.Record.Key, Timestamp: want.Record.Timestamp}
	for line := range strings.Lines(string(golden)) {
		key, quoted, _ := strings.Cut(strings.TrimSpace(line), " ")
		header := connectors.Header{Key: key}
		if value, err := strconv.Unquote(quoted); err == nil {
			header.Value = []byte(value)
		}
		old.Headers = append(old.Headers, header)
	}
	got, known := Parse(old)
	if diff := cmp.Diff(want, got); diff != "" || !known {
		t.Error(known, diff)
	}
}

func TestALetterIsReadBackAsItWas(t *testing.T) {
	timeless, atEpoch := sampleLetter(), sampleLetter()
	timeless.Record.Timestamp, atEpoch.Record.Timestamp = time.Time{}, time.UnixMilli(0)
	ofALetter := sampleLetter()
	ofALetter.Record, ofALetter.Message = stored(sampleLetter()), "it failed again"
	for _, want := range []Letter{sampleLetter(), ofALetter, timeless, atEpoch} {
		got, known := Parse(stored(want))
		if diff := cmp.Diff(want, got); diff != "" || !known {
			t.Error(known, diff)
		}
	}
}

func TestALongMessageIsCutAndStaysText(t *testing.T) {
	letter := sampleLetter()
	letter.Message = "\xff" + strings.Repeat("é", 1<<20)
	if got, _ := Parse(stored(letter)); len(got.Message) > maxMessage+10 || len(got.Message) < maxMessage || !utf8.ValidString(got.Message) {
		t.Errorf("the message has %d bytes: %.20q", len(got.Message), got.Message)
	}
}

func TestLettersOfOtherWriters(t *testing.T) {
	with := func(pairs ...string) connectors.Record {
		r := connectors.Record{Topic: "dlq", Offset: 12}
		for i := 0; i < len(pairs); i += 2 {
			r.Headers = append(r.Headers, connectors.Header{Key: "__connect.errors." + pairs[i], Value: []byte(pairs[i+1])})
		}
		return r
	}
	got, known := Parse(with("topic", "orders", "partition", "1", "offset", "5", "stage", "VALUE_CONVERTER"))
	if !known || got.Record.SourceTopic != "orders" || got.Record.Offset != 5 || got.Stage != StageValue || !got.FailedAt.IsZero() {
		t.Errorf("Kafka Connect's letter is read as %+v", got)
	}
	for _, unknown := range []connectors.Record{
		with(),
		with("topic", "orders", "partition", "one", "offset", "5"),
		with("topic", strings.Repeat("t", 300), "partition", "1", "offset", "5"),
	} {
		if got, known := Parse(unknown); known || !cmp.Equal(got.Record, unknown) {
			t.Errorf("%+v is read as %+v", unknown, got)
		}
	}
}
