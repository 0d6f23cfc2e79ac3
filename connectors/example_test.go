package connectors_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

// A sink marks the records at fault. Returning nil confirms the others.
func Example() {
	var sink connectors.Sink = connectors.SinkFunc(func(_ context.Context, batch *connectors.Batch) error {
		for i, record := range batch.Records {
			if !json.Valid(record.Value) {
				batch.Mark(i, connectors.Reject(errors.New("the value is not JSON")))
				continue
			}
			fmt.Printf("stored %s\n", record.Value)
		}
		return nil
	})

	batch := &connectors.Batch{Records: []connectors.Record{{Value: []byte(`{"id":1}`)}, {Value: []byte(`{"id":`)}}}
	fmt.Println("error:", sink.Write(context.Background(), batch))
	fmt.Println("marks:", batch.Marks())
	// Output:
	// stored {"id":1}
	// error: <nil>
	// marks: map[1:the value is not JSON]
}

// How a sink wraps an error decides what the worker does next.
func ExampleClassify() {
	next := map[connectors.Class]string{connectors.ClassRetry: "retry", connectors.ClassReject: "dead letter", connectors.ClassFatal: "stop"}
	for _, err := range []error{
		errors.New("connection refused"),
		connectors.RetryAfter(errors.New("too many requests"), 30*time.Second),
		connectors.Reject(errors.New("no such customer")),
		connectors.Fatal(errors.New("wrong password")),
	} {
		class, delay := connectors.Classify(err)
		fmt.Printf("%v: %s, %v\n", err, next[class], delay)
	}
	// Output:
	// connection refused: retry, 0s
	// too many requests: retry, 30s
	// no such customer: dead letter, 0s
	// wrong password: stop, 0s
}
