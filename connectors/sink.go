// Package connectors is what a sink author sees: a [Sink] that writes a
// [Batch] of records, the classes of error that it can answer with, and the
// [Plugin] that names it and its config.
package connectors

import (
	"context"
	"iter"
)

// Sink writes batches to one destination.
//
// A sink that also implements io.Closer is closed after its last write.
type Sink interface {
	// Write returns nil only once every unmarked record is durable. An error
	// stands for every unmarked record; see [Reject], [Fatal] and [RetryAfter].
	//
	// Write is called concurrently, and must return soon after ctx ends. The
	// batch and all its bytes are reused afterwards, so copy what you keep.
	Write(ctx context.Context, batch *Batch) error
}

// SinkFunc makes a function a [Sink].
type SinkFunc func(ctx context.Context, batch *Batch) error

// Write calls f.
func (f SinkFunc) Write(ctx context.Context, batch *Batch) error { return f(ctx, batch) }

// PieceSink is a sink that can also take a batch which is too large for memory.
type PieceSink interface {
	Sink
	// WritePieces is Write for a batch that has no Records. They come in pieces, in
	// order, each a batch like this one that lasts until the next. The pieces may be
	// ranged over any number of times, one loop at a time. An error ends them, and must
	// be returned. It may follow the last piece, so publish nothing until a loop has ended.
	//
	// Where pieces begin means nothing, and the same batch may come to Write another
	// time, so it must be recognised as the same. Mark a record on its piece, and only to
	// reject it. Past 10,000 rejections the error is a [Reject], unless the batch is
	// [Seal.InDoubt].
	//
	// ctx ends when the sink has taken no piece for delivery.timeout.
	WritePieces(ctx context.Context, batch *Batch, pieces iter.Seq2[*Batch, error]) error
}

// TopicPartition names one Kafka partition.
type TopicPartition struct {
	Topic     string
	Partition int32
}

// AssignmentListener is a sink that wants to know which partitions its worker
// owns. The notice is advice: it may arrive after a partition's first batch.
type AssignmentListener interface {
	// Assigned is given the whole set each time that it changes.
	Assigned(ctx context.Context, owned []TopicPartition)
}

// SinglePartitionSink is a sink that may need every batch to come from one
// partition, for instance to name a file after its offsets.
type SinglePartitionSink interface {
	// SinglePartition is asked once, after the sink is opened.
	SinglePartition() bool
}

// Plugin describes a sink whose settings are the struct C.
//
// Validation, defaults, secret masking and the reference docs all come from
// C's fields, which take these tags:
//
//	yaml:"name"      the key; required on every exported field
//	doc:"..."        one sentence for the reference
//	default:"30s"    the value when the key is absent
//	required:"true"  the key must be given
//	enum:"a,b"       the values allowed
//	min:"1" max:"9"  bounds of a number, size or duration
//
// A field is a string, bool, integer, float, time.Duration, [ByteSize],
// [Secret], any, or a struct, pointer, slice or string-keyed map of those. An
// embedded struct adds its fields to its parent. A struct with a method
// Validate() error is checked by it too, without touching the destination.
type Plugin[C any] struct {
	// Name is what follows "holdfast-sink-" in the binary's name.
	Name    string
	Version string
	Summary string

	// Idempotent promises what exactly-once delivery needs: a batch with a
	// [Seal] whose ID was written before changes nothing, and gets the same
	// marks as it did then. If none of its records was written, it is judged
	// afresh. If only some configs can keep that promise, give C a
	// method ValidateIdempotent() error that refuses the others.
	Idempotent bool

	// StoresFiles promises that the sink calls [Batch.Stored], which aggregation.file_size needs.
	StoresFiles bool

	// Env names the worker's environment variables that the sink needs. A
	// trailing * matches a prefix.
	Env []string

	// Open makes the sink. An error is retried unless it is [Fatal]. ctx is for
	// [ConnectorName], [NewCounter] and [NewGauge] too.
	Open func(ctx context.Context, config C) (Sink, error)
}
