package connectors

// Strategy turns a closed group into one record. The runtime keeps the tie to the
// group's records: they settle with the result, or go to the DLQ as their originals.
type Strategy interface {
	// Merge returns the record to send. The runtime gives it the place in Kafka of
	// the group's last record, and that record's Topic and Timestamp if it has none.
	// Set KeyJSON and ValueJSON for bytes that are JSON.
	//
	// After an error or a panic, Merge is called on parts of the group to find the
	// records at fault. They go to the DLQ, and the rest are merged as partial.
	//
	// Calls never overlap. They hold up the connector, so they must not wait for
	// I/O. The group's bytes are a copy, which Merge may change or return. They and
	// the result's bytes need last only until the next call.
	Merge(group Group) (Record, error)
}

// Group is the records of one closed buffer.
type Group struct {
	// Records are decoded and transformed. There is at least one, and those of one
	// partition are in offset order.
	Records []Record
	// ClosedBy is why the buffer closed, such as close_when, max_idle or memory.
	ClosedBy string
	// Partial says that the group is known to lack records. If it is false, some
	// may still have been sent before a restart or a rebalance.
	Partial bool
}

// StrategyFunc makes a function a [Strategy].
type StrategyFunc func(group Group) (Record, error)

// Merge calls f.
func (f StrategyFunc) Merge(group Group) (Record, error) { return f(group) }

// StrategyPlugin describes a strategy whose settings are the struct C, which
// takes the tags that are listed at [Plugin].
type StrategyPlugin[C any] struct {
	// Name is what aggregation.strategy says. The settings are in aggregation.config.
	Name    string
	Summary string

	// Deterministic promises what exactly-once delivery needs: the same settings
	// and group give the same result, on any worker and at any time.
	Deterministic bool

	// New makes a strategy. It is called to check the config too, and from
	// several goroutines at once. What it makes is never closed.
	New func(config C) (Strategy, error)
}
