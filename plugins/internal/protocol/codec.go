package protocol

import (
	"fmt"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/holdfast-sink/holdfast/plugins/internal/buffers"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

const frameField = 15

var pool buffers.Pool

// codec is protobuf on the wire. It differs from gRPC's own in never
// allocating for a write's frame.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(message any) (mem.BufferSlice, error) {
	switch message := message.(type) {
	case *outgoingWrite:
		return message.marshal()
	case proto.Message:
		encoded, err := proto.Marshal(message)
		return mem.BufferSlice{mem.SliceBuffer(encoded)}, err
	}
	return nil, fmt.Errorf("cannot encode a %T", message)
}

func (codec) Unmarshal(data mem.BufferSlice, message any) error {
	switch message := message.(type) {
	case *incomingWrite:
		return message.unmarshal(data)
	case proto.Message:
		whole := data.MaterializeToBuffer(pool)
		defer whole.Free()
		return proto.Unmarshal(whole.ReadOnlyData(), message)
	}
	return fmt.Errorf("cannot decode a %T", message)
}

// incomingWrite is a request whose frame is a view of a pooled buffer.
type incomingWrite struct {
	request sinkpb.WriteRequest
	buffer  *[]byte
}

func (w *incomingWrite) unmarshal(data mem.BufferSlice) error {
	w.buffer = pool.Get(data.Len())
	data.CopyTo(*w.buffer)
	return w.parse()
}

// parse reads the request from the buffer.
func (w *incomingWrite) parse() error {
	merge := proto.UnmarshalOptions{Merge: true}
	message, start := *w.buffer, 0
	for at := 0; at < len(message); {
		number, kind, size := protowire.ConsumeField(message[at:])
		if size < 0 {
			return protowire.ParseError(size)
		}
		if number == frameField && kind == protowire.BytesType {
			if err := merge.Unmarshal(message[start:at], &w.request); err != nil {
				return err
			}
			_, _, tagSize := protowire.ConsumeTag(message[at:])
			w.request.Frame, _ = protowire.ConsumeBytes(message[at+tagSize:])
			start = at + size
		}
		at += size
	}
	if start == len(message) {
		return nil
	}
	return merge.Unmarshal(message[start:], &w.request)
}

func (w *incomingWrite) release() {
	pool.Put(w.buffer)
	w.request.Frame, w.buffer = nil, nil
}
