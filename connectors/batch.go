package connectors

import "time"

// Batch is the records of one write. Those of one partition are in offset
// order, unless the connector's ordering is by key or none, or it merges records.
//
// A merged record has the topic, partition and offset of its last source, and the
// headers holdfast.closed_by, holdfast.partial and holdfast.count. A batch that spans
// partitions lists such records in the order in which their groups closed. Without a
// [Seal], a replay may bring other content at the same offsets, so do not replace or
// skip what is stored by offset alone.
type Batch struct {
	// ID is 32 hex digits that follow from which records the batch holds. It
	// is the same on every attempt.
	ID string
	// Connector is the connector's name in the worker's config.
	Connector string
	// Attempt counts this worker's tries, from 1.
	Attempt int
	// Seal is set under exactly-once delivery.
	Seal    *Seal
	Records []Record
	// Logs describes each partition that the records were just read from. It is
	// empty for other batches, as when dead letters are replayed.
	Logs []Log
	// Witness says that the one record is a copy of one that was delivered, sent
	// only to learn whether the destination still takes it. The sink need not
	// store it, and must not let it replace other records. It is never sealed.
	Witness bool
	// DoneReading is set for a batch that a worker sends in pieces. Few of those are in
	// flight at once. A sink that has read one and now only waits, as for a commit that
	// others could share, calls it outside its loops to be sent more. It returns when
	// the write times out.
	DoneReading func() (deadline time.Time) `json:"-"`

	marks   map[int]error
	largest int64
}

// Stored is told the size of each file that holds some of the batch, so that
// later batches can be cut to aggregation.file_size. It is not safe for concurrent use.
func (b *Batch) Stored(size int64) { b.largest = max(b.largest, size) }

// LargestStored returns the largest size given to [Batch.Stored].
func (b *Batch) LargestStored() int64 { return b.largest }

// Mark gives the record at index its own outcome, whatever Write returns: nil
// for durable, or an error of any class. It panics on an index outside Records,
// and is not safe for concurrent use.
func (b *Batch) Mark(index int, outcome error) {
	_ = b.Records[index]
	if b.marks == nil {
		b.marks = make(map[int]error)
	}
	b.marks[index] = outcome
}

// Marks returns the outcomes given to [Batch.Mark], by index.
func (b *Batch) Marks() map[int]error { return b.marks }

// Log describes a partition, for a sink that compares the offsets that it is
// given with offsets that it has stored.
type Log struct {
	TopicPartition
	// Tag changes when the topic is deleted and made again. It is 0 if the
	// brokers have no topic ids.
	Tag uint32
	// End is the offset after the partition's last record, or 0 if not known.
	End int64
}

// Seal says that a batch's boundaries are stored in Kafka, so any worker that
// sends these records sends them under this ID. It also lets a sink forget
// old IDs safely.
type Seal struct {
	// Stream names one partition as one consumer group reads it. It changes
	// when the group's offset is reset or the topic is made again.
	Stream string
	// Last is the highest offset that the batch covers.
	Last int64
	// Floor is an offset below which all of the stream is settled for good. A
	// batch whose Last is below any Floor seen before is a repeat.
	Floor int64
	// InDoubt says that an earlier attempt under this ID may have been stored.
	// A sink that cannot look the ID up must then not [Reject] the batch, since
	// its halves would be written again under new IDs.
	InDoubt bool
}

// Record is one Kafka record, after decoding and transforms. A nil Key, Value
// or header value is Kafka's null; an empty one is not.
type Record struct {
	// Topic is where the record is routed: SourceTopic, unless a transform
	// changed it.
	Topic string
	// SourceTopic, Partition and Offset are the record's place in Kafka.
	SourceTopic string
	Partition   int32
	Offset      int64
	// Timestamp has millisecond precision, and is zero if the record has none.
	Timestamp time.Time

	Key     []byte
	Value   []byte
	Headers []Header

	// KeyJSON and ValueJSON say that the runtime decoded the bytes, which are
	// now compact JSON. Otherwise they are as they were in Kafka.
	KeyJSON   bool
	ValueJSON bool
	// KeySchema and ValueSchema type that JSON, if its format has a schema.
	// They may be kept, and compared by pointer as a fast test of sameness.
	KeySchema   *Schema
	ValueSchema *Schema
}

// Header is one record header. Keys may repeat.
type Header struct {
	Key   string
	Value []byte
}
