package protocol

import (
	"bytes"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

func sampleWrite(size int) *sinkpb.WriteRequest {
	frame := bytes.Repeat([]byte("1234567"), size/7+1)[:size]
	return &sinkpb.WriteRequest{BatchId: "id", Attempt: 2, Seal: &sinkpb.Seal{Stream: "s", Last: 5}, DeadlineUnixMillis: 9, RecordCount: 1, Frame: frame}
}

func TestAWriteIsPlainProtobufAndOutlivesItsFrame(t *testing.T) {
	for _, size := range []int{0, 1, pieceSize, pieceSize + 1, 5 * pieceSize} {
		write := &outgoingWrite{request: sampleWrite(size)}
		message, err := codec{}.Marshal(write)
		if err != nil {
			t.Fatal(err)
		}
		write.detach()
		clear(write.request.Frame)

		var got sinkpb.WriteRequest
		if err := proto.Unmarshal(message.Materialize(), &got); err != nil || !proto.Equal(&got, sampleWrite(size)) {
			t.Errorf("a frame of %d bytes changed: %v", size, err)
		}
		message.Free()
	}
}

// FuzzCodec holds the codec to protobuf's own reading of any bytes.
func FuzzCodec(f *testing.F) {
	seed, _ := proto.Marshal(sampleWrite(20))
	f.Add(seed, uint16(3))
	f.Add(append(seed, seed...), uint16(40))
	f.Add(append(seed, 0x10, 7, 0x78, 1), uint16(0))
	f.Add(seed[:len(seed)-1], uint16(9))
	f.Fuzz(func(t *testing.T, data []byte, cut uint16) {
		at := min(int(cut), len(data))
		var want sinkpb.WriteRequest
		var got incomingWrite
		wantErr := proto.Unmarshal(data, &want)
		gotErr := codec{}.Unmarshal(mem.BufferSlice{mem.SliceBuffer(data[:at]), mem.SliceBuffer(data[at:])}, &got)
		defer got.release()
		if (wantErr == nil) != (gotErr == nil) || wantErr == nil && !proto.Equal(&want, &got.request) {
			t.Errorf("got %v (%v), want %v (%v)", &got.request, gotErr, &want, wantErr)
		}
	})
}
