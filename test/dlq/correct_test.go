package dlq

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func TestALetterIsReplayedWithACorrectedValue(t *testing.T) {
	s := newScene(t, "value: {format: json}", "transforms: [{insert_metadata: {at: offset}}]")
	twin := s.letter(7, `{"a":"other"}`)
	twin.Record.Partition = 1
	s.post(0, s.letter(7, `{"a":`), twin)
	correct := []string{"--partition", "0", "--offset", "7", "--value", "-"}

	s.run(2, append([]string{"replay"}, correct...)...).wantText("--value is empty")
	s.stdin = `{"a":"bad"}`
	s.run(2, "replay", "--value", "-").wantText("name it with --offset")
	s.run(2, "replay", "--offset", "7", "--value", "-", "--dry-run").wantText("belongs to one letter", "/0@7", "/1@7")
	s.run(2, "replay", "--offset", "8", "--value", "-", "--dry-run").wantText("select none")
	s.http.Refuse("bad", 422)
	s.run(exitFailedAgain, append([]string{"replay"}, correct...)...).wantText("the letter is as it was", "422")

	// As Notepad saves it.
	file := filepath.Join(t.TempDir(), "mended.json")
	if err := os.WriteFile(file, []byte("\ufeff{\r\n  \"a\": \"mended\"\r\n}\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.want(s.replay(counts{Replayed: 1}, "--partition", "0", "--offset", "7", "--value", file), `{"a":"mended","at":7}`)
	s.run(1, append([]string{"replay", "--dry-run"}, correct...)...).wantText("was corrected before", "--again")
	s.replay(counts{FailedAgain: 1}, append(correct, "--again")...)
	s.run(0, "replay", "--again").wantText("1 replayed, 0 failed again, 1 replayed before", "left out 1 letter that was replayed with a corrected value")
	s.run(0, "list").wantText("2 replayed (1 with a corrected value)")
	for _, receipt := range s.kafka.ReadAll(s.receiptsTopic()) {
		if bytes.Contains(receipt.Value, []byte("mended")) {
			t.Errorf("a receipt has the value: %s", receipt.Value)
		}
	}
}

func TestAvroIsCorrectedAsJSON(t *testing.T) {
	s := newScene(t)
	registry := srfake.New()
	t.Cleanup(registry.Close)
	registry.SeedSchema("s", 1, 5, sr.Schema{Type: sr.TypeAvro, Schema: `{"type":"record","name":"o","fields":[
		{"name":"id","type":"int"},{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}}]}`})
	s.configure("^  schema_registry: {url: '"+registry.URL()+"'}", "value: {format: avro}")
	const encoded = "\x00\x00\x00\x00\x05\x0e\x02\xff"
	s.post(0, s.letter(0, encoded), s.letter(1, `{"id":8,"price":2}`), s.letter(2, "junk"))

	if shown := s.run(0, "show", "--offset", "0", "--value").stdout.String(); shown != `{"id":7,"price":-0.01}`+"\n" {
		t.Fatalf("got %q", shown)
	}
	s.stdin = `{"id":7,"price":"free"}`
	s.run(exitFailedAgain, "replay", "--offset", "0", "--value", "-", "--dry-run").wantText("at price: found a string")
	s.stdin = `{"price":1.5,"id":7}`
	s.want(s.replay(counts{Replayed: 1}, "--offset", "0", "--value", "-"), `{"id":7,"price":1.50}`)
	s.run(exitFailedAgain, "replay", "--offset", "1", "--value", "-", "--dry-run").wantText("names no schema", "--schema-id")
	s.want(s.replay(counts{Replayed: 1}, "--offset", "1", "--value", "-", "--schema-id", "5"), `{"id":7,"price":1.50}`)
	s.run(1, "show", "--offset", "2", "--value").wantText("cannot be decoded", "--raw")
	s.stdin = s.run(0, "show", "--offset", "0", "--value", "--raw").stdout.String()
	s.want(s.replay(counts{Replayed: 1}, "--offset", "2", "--value", "-", "--raw"), `{"id":7,"price":-0.01}`)
}

func TestAMergeWithoutADismissedLetterIsPartial(t *testing.T) {
	s := newScene(t, merging("")...)
	s.post(0, s.rejected(0, orderLine(1, 1, false), orderLine(1, 2, true))...)
	s.post(0, s.rejected(2, orderLine(2, `"much"`, true))...)
	s.stdin = orderLine(2, 5, true)
	s.want(s.replay(counts{Replayed: 1}, "--offset", "2", "--value", "-"), `[2,5,"close_when",false]`)
	s.run(0, "dismiss", "--offset", "0")
	s.want(s.replay(counts{Replayed: 1, Dismissed: 1, AlreadyReplayed: 1}), `[1,2,"close_when",true]`)
}

func TestAValueThatIsNotTextIsNeverAltered(t *testing.T) {
	s := newScene(t)
	// The first three look like UTF-16, and the last ends like a line.
	binary := []string{"\x08\x00\x10\x01", "\x00\x07ab", "\xff\xfe\x00\xd8a", "a\r"}
	for offset, value := range binary {
		s.post(0, s.letter(offset, value))
	}
	for _, s.stdin = range binary[:3] {
		s.run(2, "replay", "--offset", "0", "--value", "-", "--dry-run").wantText("--raw")
	}
	for offset, value := range binary {
		shown := s.run(0, "show", "--offset", strconv.Itoa(offset), "--value")
		if shown.stdout.String() != value {
			t.Errorf("got %q, want %q", shown.stdout.String(), value)
		}
		shown.wantText("--raw")
	}
	s.stdin = "\xff\xfeo\x00k\x00\r\x00\n\x00" // as PowerShell saves it
	s.want(s.replay(counts{Replayed: 1}, "--offset", "0", "--value", "-"), "ok")
}
