package protocol

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

// Plugins that are already built send and expect these bytes.
func TestTheGoldenMessagesOfPieces(t *testing.T) {
	for _, golden := range []struct {
		message   proto.Message
		text, hex string
	}{
		{&sinkpb.DescribeResponse{}, `stores_files: true`, "4801"},
		{&sinkpb.OpenResponse{}, `takes_pieces: true`, "1801"},
		{&sinkpb.PiecesRequest{}, `batch {batch_id: "b" record_count: 9}`, "0a05 0a0162 2809"},
		{&sinkpb.PiecesRequest{}, `piece {error: "e"}`, "1203 0a0165"},
		{&sinkpb.PiecesRequest{}, `piece {last: true deadline_unix_millis: 5 record_count: 2 frame: "f"}`, "1209 1001 1805 2002 3a0166"},
		{&sinkpb.PiecesRequest{}, `piece {shared_start: 3 shared_length: 4}`, "1204 2803 3004"},
		{&sinkpb.PiecesResponse{}, `pull {}`, "0a00"},
		{&sinkpb.PiecesResponse{}, `pull {restart: true}`, "0a02 0801"},
		{
			&sinkpb.PiecesResponse{}, `answer {response {outcome {verdict: VERDICT_OK} largest_file: 7} more_rejected: "\x02" more_rejected_message: "m"}`,
			"120e 0a06 0a020801 1807 120102 1a016d",
		},
	} {
		if err := prototext.Unmarshal([]byte(golden.text), golden.message); err != nil {
			t.Fatal(err)
		}
		if encoded, _ := proto.Marshal(golden.message); hex.EncodeToString(encoded) != strings.ReplaceAll(golden.hex, " ", "") {
			t.Errorf("%s is %x, want %s", golden.text, encoded, golden.hex)
		}
	}
}

func TestTheBitmapOfRejectedRecords(t *testing.T) {
	mark := func(index int, verdict wire.Verdict, message string) wire.Mark {
		return wire.Mark{Index: index, Outcome: wire.Outcome{Verdict: verdict, Message: message}}
	}
	result := func(verdict wire.Verdict, marks ...wire.Mark) wire.Result {
		return wire.Result{Outcome: wire.Outcome{Verdict: verdict}, Marks: marks}
	}
	own, late := mark(1, wire.Rejected, "own"), mark(16, wire.Rejected, "own")
	want := result(wire.Delivered, own, late)
	want.More, want.MoreReason = []byte{0b1, 0b100}, "shared"
	if diff := cmp.Diff(want, AddRejected(result(wire.Delivered, own, late), []byte{0b11, 0b100}, "shared", 17)); diff != "" {
		t.Error(diff)
	}
	want.Marks, want.More = []wire.Mark{mark(9, wire.Rejected, "shared")}, []byte{0, 0b100}
	if diff := cmp.Diff(want, AddRejected(result(wire.Delivered), []byte{0, 0b110}, "shared", 17)); diff != "" {
		t.Error("a bitmap alone:", diff)
	}
	if diff := cmp.Diff(result(wire.Rejected), AddRejected(result(wire.Rejected, own), []byte{1}, "shared", 17)); diff != "" {
		t.Error("a batch that was not delivered:", diff)
	}
	for reason, broken := range map[string]wire.Result{
		"marks record 10 in a batch of 10": AddRejected(result(wire.Delivered), []byte{0, 0b100}, "", 10),
		"other than REJECT":                AddRejected(result(wire.Delivered, mark(0, wire.Retry, "")), nil, "", 10),
	} {
		if broken.Verdict != wire.Retry || len(broken.Marks) > 0 || !strings.Contains(broken.Message, reason) {
			t.Errorf("got %+v, want %q", broken, reason)
		}
	}
}
