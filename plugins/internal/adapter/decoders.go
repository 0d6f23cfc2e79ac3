package adapter

import (
	"math"
	"reflect"
	"sync"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/buffers"
)

var recordSize = int(reflect.TypeFor[connectors.Record]().Size())

// decoders recycles decoders, each of which holds an array of records.
type decoders struct {
	schemas wire.Schemas
	small   sync.Pool
	large   buffers.Shelf[wire.Decoder]
}

func (d *decoders) get(records int) (decoder *wire.Decoder) {
	if size := records * recordSize; size <= buffers.MaxSmall {
		decoder, _ = d.small.Get().(*wire.Decoder)
	} else if decoder = d.large.Take(size, math.MaxInt); decoder == nil {
		decoder = d.large.Take(0, size) // one that is too small still saves some growing
	}
	if decoder == nil {
		decoder = &wire.Decoder{Schemas: &d.schemas}
	}
	return decoder
}

func (d *decoders) put(decoder *wire.Decoder, records []connectors.Record, frameSize int) {
	size := cap(records) * recordSize
	if size > buffers.MaxPooled {
		return
	}
	if frameSize > buffers.MaxPooled {
		decoder.Forget()
	}
	if len(records)*recordSize <= buffers.MaxSmall {
		d.small.Put(decoder)
	} else {
		d.large.Put(decoder, size)
	}
}
