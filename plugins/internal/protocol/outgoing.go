package protocol

import (
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

// pieceSize is small enough for a piece to stay in the processor's cache.
const pieceSize = 32 << 10

// outgoingWrite passes a frame to gRPC for one call.
//
// gRPC may still read a message after its call has returned, for example when its writer is stuck
// on a frozen plugin's socket, and it does not always report when it has finished. But the caller
// reuses the frame as soon as the call returns, so gRPC must never see the caller's memory. It gets
// the frame in pieces, and each piece copies itself to a pooled buffer when the writer first reads
// it. This needs no second copy of the whole frame, and a cancelled call does not wait for gRPC.
type outgoingWrite struct {
	request *sinkpb.WriteRequest
	// sent is called once, when the last piece has been taken.
	sent       func()
	marshalled bool
	pieces     []piece
}

func (w *outgoingWrite) marshal() (mem.BufferSlice, error) {
	w.marshalled = true
	frame := w.request.Frame
	w.request.Frame = nil
	head, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, 0, 128), w.request)
	w.request.Frame = frame
	if err != nil {
		return nil, err
	}
	head = protowire.AppendTag(head, frameField, protowire.BytesType)
	head = protowire.AppendVarint(head, uint64(len(frame)))

	w.pieces = make([]piece, (len(frame)+pieceSize-1)/pieceSize)
	message := append(make(mem.BufferSlice, 0, 1+len(w.pieces)), mem.SliceBuffer(head))
	for i := range w.pieces {
		p := &w.pieces[i]
		p.size = min(pieceSize, len(frame))
		p.borrowed, frame = frame[:p.size], frame[p.size:]
		p.references.Store(1)
		if len(frame) == 0 {
			p.taken = w.sent
		}
		message = append(message, p)
	}
	return message, nil
}

// detach copies the pieces that gRPC has not read yet, so that none refers to the caller's frame.
// After a response, it has read them all.
func (w *outgoingWrite) detach() {
	for i := range w.pieces {
		w.pieces[i].ReadOnlyData()
	}
}

// piece is a mem.Buffer that copies its part of the frame when it is first read.
type piece struct {
	// Embedded for the interface's unexported methods, which only receiving uses.
	mem.SliceBuffer

	size       int
	taken      func()
	references atomic.Int32

	mu       sync.Mutex
	borrowed []byte
	owned    *[]byte
}

func (p *piece) Len() int { return p.size }

func (p *piece) Ref() { p.references.Add(1) }

func (p *piece) Free() {
	if p.references.Add(-1) != 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.owned != nil {
		pool.Put(p.owned)
	}
	p.borrowed, p.owned = nil, nil
}

func (p *piece) ReadOnlyData() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.borrowed != nil {
		p.owned = pool.Get(p.size)
		copy(*p.owned, p.borrowed)
		p.borrowed = nil
		if p.taken != nil {
			p.taken()
		}
	}
	if p.owned == nil {
		return nil
	}
	return *p.owned
}

func (p *piece) Slice(start, end int) mem.Buffer {
	return mem.Copy(p.ReadOnlyData()[start:end], pool)
}
