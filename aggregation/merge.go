package aggregation

// Merger turns a closed group into one record.
type Merger interface {
	// Merge appends exactly one record to frame, at the place in Kafka of the last
	// source. There is at least one source, and their bytes last only until it returns.
	//
	// After an error it is called again on parts of the group, to find the records
	// at fault. Under exactly-once it must be deterministic. Calls never overlap.
	Merge(frame []byte, sources []Record, closed Closing) ([]byte, error)
}

// Closing says how a group came to be closed.
type Closing struct {
	// By is the reason, such as close_when, max_idle or memory.
	By string
	// Partial says that the group is known to lack some of its records.
	Partial bool
}
