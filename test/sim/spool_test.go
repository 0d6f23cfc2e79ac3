package sim

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
)

// addSpool gives a scenario batches that are larger than its memory, and a disk with faults of its own.
func (s *scenario) addSpool(r *rand.Rand) {
	sometimes := func(most float64) float64 { return pick(r, 0, 0, 1.0) * most * r.Float64() }
	s.SpoolLimit, s.TakesPieces, s.TaskLatency = pick(r, 4<<10, 32<<10, 1<<30, 1<<30), r.IntN(4) > 0, pick(r, ms, ms, 50*ms)
	s.DiskFails, s.DiskDamages = sometimes(.8), sometimes(.1)
	s.Records = max(s.Records, pick(r, 0, 100, 200))
	if s.StuckPartitions == 0 {
		s.Memory = pick[int64](r, 4<<10, 8<<10, 16<<10, 32<<10)
	}
	if r.IntN(3) > 0 {
		s.Limits.MaxRecords, s.Limits.MaxBytes = pick(r, 20, 60, 1000), pick[int64](r, 5000, 1<<20)
	}
	if r.IntN(4) == 0 {
		s.FileSize = pick[int64](r, 300, 3000)
	}
	if r.IntN(8) == 0 && !s.ExactlyOnce && s.StuckPartitions == 0 && s.GroupBy != "time" {
		s.IDs, s.Window, s.Slab = 100, 24*time.Hour, 1
	}
}

var errDisk = errors.New("the disk is full or failing")

// disk is a worker's spool.
type disk struct {
	onDisk, tasks int
	// peeking says that the model reads, which meets no faults.
	peeking, damaged bool
	// loosened says that the worker may have lost track of what has settled.
	loosened bool
}

type extent struct {
	of    *worker
	bytes []byte
}

func (k *worker) Put(data []byte) (delivery.Extent, error) {
	if k.onDisk+len(data) > k.SpoolLimit {
		k.saw("spool full")
		return nil, errDisk
	} else if k.fault(k.DiskFails) {
		k.saw("spool failed")
		return nil, errDisk
	}
	k.onDisk += len(data)
	return &extent{k, slices.Clone(data)}, nil
}

func (e *extent) Read(into []byte) error {
	k := e.of
	if clear(into); e.bytes != nil && len(into) != len(e.bytes) {
		k.violate("exact bytes", "%d bytes were read of %d", len(into), len(e.bytes))
	}
	if copy(into, e.bytes); !k.peeking && k.fault(k.DiskDamages) {
		if k.damaged = true; k.chance(.5) {
			return errDisk
		}
		into[k.random.IntN(len(into))] ^= 1
	}
	return nil
}

func (e *extent) Free() {
	if e.bytes == nil {
		e.of.violate("conservation", "an extent was freed twice")
	}
	e.of.onDisk, e.bytes = e.of.onDisk-len(e.bytes), nil
}

func (k *worker) startTasks() {
	for task := k.engine.NextTask(k.now()); task != nil; task = k.engine.NextTask(k.now()) {
		k.tasks++
		k.after(k.upTo(k.TaskLatency), func() {
			err := task.Run()
			k.after(k.upTo(k.TaskLatency), func() {
				k.log("w%d ends a task: %v", k.id, err)
				k.tasks--
				k.engine.TaskDone(k.now(), task)
			})
		})
	}
}

// readPieces joins a write's pieces as a sink would get them.
func readPieces(write *delivery.Write) (frame []byte, err error) {
	for piece, err := range write.Pieces.Frames() {
		if err != nil {
			return nil, err
		}
		frame = append(frame, piece...)
	}
	return frame, nil
}

// peek gives a write in pieces its frame, and returns its sources.
func (k *worker) peek(write *delivery.Write) (sources []byte) {
	k.saw("written in pieces")
	k.peeking = true
	defer func() { k.peeking = false }()
	frame, err := readPieces(write)
	if write.Frame = frame; err != nil || !write.Probe && int64(len(frame)) != write.Pieces.Size() {
		k.violate("exact bytes", "pieces of %d bytes say %d: %v", len(frame), write.Pieces.Size(), err)
	}
	if int64(len(frame)) > k.Memory {
		k.saw("batch larger than memory")
	}
	if !k.TakesPieces && int64(len(frame)) > k.Memory+int64((k.Slab+1)*largestRecord) && !write.Seal.InDoubt {
		k.violate("the memory budget", "a sink that takes no pieces was sent %d bytes", len(frame))
	}
	if write.Probe {
		k.saw("probe from the spool")
	} else if write.Seal != nil && write.Seal.InDoubt && write.Attempt == 1 {
		k.saw("seal rebuilt in the spool")
	}
	for _, record := range write.Sources() {
		sources = append(sources, record...)
	}
	return sources
}

// shed leaves spooled records to the next owner.
func (k *worker) shed(tenures []*tenure) {
	for _, handle := range k.engine.Shed(k.now(), handlesOf(tenures)...) {
		t := k.tenureOf(handle)
		k.log("%v is shed", t)
		k.saw("shed")
		t.halted, t.shed = true, true
	}
}
