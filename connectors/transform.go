package connectors

// Transform changes or drops one record at a time.
type Transform interface {
	// Apply changes the record, or returns false to drop it. Changes to its place
	// in Kafka are ignored. It must leave KeyJSON, ValueJSON and the schemas true
	// of the bytes; a schema is shared, so replace it rather than change it.
	// An error or a panic sends the record to the DLQ, as its original.
	//
	// Calls on one Transform never overlap, but a connector runs several at once,
	// and may give them a record more than once. The record's bytes are a copy,
	// which Apply may change. They and any that it puts in their place need last
	// only until the next call.
	Apply(record *Record) (keep bool, err error)
}

// TransformFunc makes a function a [Transform].
type TransformFunc func(record *Record) (keep bool, err error)

// Apply calls f.
func (f TransformFunc) Apply(record *Record) (keep bool, err error) { return f(record) }

// TransformPlugin describes a transform whose settings are the struct C, which
// takes the tags that are listed at [Plugin].
type TransformPlugin[C any] struct {
	// Name is the key of a step in transforms. The settings are under that key.
	Name    string
	Summary string

	// Deterministic promises what exactly-once delivery needs: the same settings
	// and record give the same result, on any worker and at any time.
	Deterministic bool

	// New makes a transform. It is called to check the config too, and from
	// several goroutines at once. What it makes is never closed.
	New func(config C) (Transform, error)
}
