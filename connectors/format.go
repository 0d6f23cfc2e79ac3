package connectors

// Format decodes keys or values.
type Format interface {
	// Decode returns data as JSON, with its schema or nil. It is given the record's
	// headers, and is not called for Kafka's null. Return the same pointer for the
	// same schema. An error or a panic sends the record to the DLQ, as its original.
	//
	// Calls on one Format never overlap, but a connector runs several at once.
	// data and headers are a copy, which Decode may change or return. They and the
	// JSON need last only until the next call.
	Decode(data []byte, headers []Header) (json []byte, schema *Schema, err error)
}

// FormatFunc makes a function a [Format].
type FormatFunc func(data []byte, headers []Header) (json []byte, schema *Schema, err error)

// Decode calls f.
func (f FormatFunc) Decode(data []byte, headers []Header) (json []byte, schema *Schema, err error) {
	return f(data, headers)
}

// FormatPlugin describes a format whose settings are the struct C, which takes
// the tags that are listed at [Plugin].
type FormatPlugin[C any] struct {
	// Name is what key.format or value.format says. The settings are in config, beside it.
	Name    string
	Summary string

	// Deterministic promises what exactly-once delivery needs: the same settings
	// and bytes give the same result, on any worker and at any time.
	Deterministic bool

	// New makes a format. It is called to check the config too, and from several
	// goroutines at once. What it makes is never closed.
	New func(config C) (Format, error)
}
