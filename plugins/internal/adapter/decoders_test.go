package adapter

import (
	"math"
	"runtime"
	"testing"
	"weak"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/buffers"
)

func TestADecoderIsKeptWithoutItsLargeFrame(t *testing.T) {
	const count = 2000
	var frame []byte
	for range count {
		frame = wire.Append(frame, &connectors.Record{Value: []byte("v"), Headers: []connectors.Header{{Key: "k", Value: []byte("v")}}}, 0, 0)
	}
	var d decoders
	decoder, viewed := d.get(count), weak.Make(&frame[0])
	records, err := decode(decoder, frame, count)
	if err != nil {
		t.Fatal(err)
	}
	d.put(decoder, records, buffers.MaxPooled+1)
	if runtime.GC(); viewed.Value() != nil {
		t.Error("the frame is still in memory")
	}
	if d.get(count) != decoder {
		t.Error("the decoder was not kept")
	}
}

func TestAFalseCountReservesNothing(t *testing.T) {
	records, err := decode(new(wire.Decoder), wire.Append(nil, &connectors.Record{}, 0, 0), math.MaxUint32)
	if err == nil || cap(records) > 8 {
		t.Errorf("room for %d records, and %v", cap(records), err)
	}
}
