package testenv

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestClusterReadsBackRecordsAndCommits(t *testing.T) {
	c := Kafka(t)
	topic, group := c.Name("late"), c.Name("group")
	if got := c.ReadAll(topic); got != nil {
		t.Fatalf("a missing topic holds %v", got)
	}
	c.CreateTopic(topic, 3, "retention.ms=-1")
	if got := c.ReadAll(topic); got == nil || len(got) != 0 {
		t.Fatalf("an empty topic holds %#v", got)
	}

	big := bytes.Repeat([]byte("holdfast"), 1<<18)
	c.Produce(&kgo.Record{Topic: topic, Partition: 2, Value: big}, &kgo.Record{Topic: topic, Value: []byte("a")})
	got := c.ReadAll(topic)
	if len(got) != 2 || string(got[0].Value) != "a" || got[1].Partition != 2 || !bytes.Equal(got[1].Value, big) {
		t.Fatalf("read %d records, which are not the two produced", len(got))
	}

	if offset, _ := c.Committed(group, topic, 2); offset != -1 {
		t.Fatalf("a new group is at %d", offset)
	}
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, Partition: 2, At: 1, LeaderEpoch: -1, Metadata: "note"})
	if err := c.Admin().CommitAllOffsets(t.Context(), group, offsets); err != nil {
		t.Fatal(err)
	}
	if offset, metadata := c.Committed(group, topic, 2); offset != 1 || metadata != "note" {
		t.Fatalf("committed %d %q", offset, metadata)
	}
}

func TestBinaryBuildsOnceUnderItsFoldersName(t *testing.T) {
	const pkg = "./internal/testenv/testdata/hello"
	binary := Binary(t, pkg)
	if filepath.Base(binary) != "hello" || Binary(t, pkg) != binary {
		t.Fatalf("built %s", binary)
	}
	if output, err := exec.Command(binary).CombinedOutput(); err != nil || string(output) != "hello\n" {
		t.Fatalf("it printed %q, %v", output, err)
	}
}
