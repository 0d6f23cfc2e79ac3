package protocol

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

const (
	// Before a frame this large, the plugin collects its garbage. The sink's encoded copy then takes
	// the place of the last one, which would otherwise be freed only after it.
	bulkyFrame = 8 << 20
	// After a frame this large, the plugin returns its free memory to the system at once.
	hugeFrame = 64 << 20
)

// serve gives a write to the sink, and then releases it.
func (w *incomingWrite) serve(ctx context.Context, service Service) (*sinkpb.WriteResponse, error) {
	size := len(w.request.Frame)
	if size >= bulkyFrame && size >= scannedBytes() {
		runtime.GC()
	}
	response, err := service.Write(ctx, &w.request)
	if w.release(); size >= hugeFrame {
		go debug.FreeOSMemory()
	}
	return response, err
}

// scannedBytes is what a collection has to read, and so its cost.
func scannedBytes() int {
	sample := []metrics.Sample{{Name: "/gc/scan/total:bytes"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}
