package aggregation

// Label is what a connector's expressions say of one record. It is worked out as
// the record is prepared, where a failure can still be blamed on that record.
type Label struct {
	// Group is a hash that separates buffers, as a [Dimension] does.
	Group [16]byte
	// ID is a hash of the id by which repeats are known. A record with none has zeros.
	ID [16]byte
	// Closes says that the record is the last of its buffer.
	Closes bool
}
