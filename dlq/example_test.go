package dlq_test

import (
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/dlq"
)

func ExamplePolicy_Decide() {
	policy := dlq.Policy{Isolate: true}
	names := map[dlq.Action]string{dlq.Retry: "retry", dlq.Halve: "split", dlq.DeadLetter: "dead letter"}

	fmt.Println("a day's outage:", names[policy.Decide(dlq.Failure{Verdict: dlq.VerdictRetry, Records: 100, Failing: 24 * time.Hour})])
	fmt.Println("a rejected batch:", names[policy.Decide(dlq.Failure{Verdict: dlq.VerdictRejected, Records: 100})])
	fmt.Println("a rejected record:", names[policy.Decide(dlq.Failure{Verdict: dlq.VerdictRejected, Records: 1})])
	// Output:
	// a day's outage: retry
	// a rejected batch: split
	// a rejected record: dead letter
}

// A program that consumes a DLQ topic gets back each record's origin, and why it failed.
func ExampleParse() {
	written := dlq.Letter{
		Record:    connectors.Record{SourceTopic: "orders", Partition: 2, Offset: 41},
		Cause:     dlq.Cause{Stage: dlq.StageSink, Kind: dlq.KindRejected, Message: "no such customer"},
		Connector: "orders",
	}
	consumed := connectors.Record{SourceTopic: "orders.dlq", Value: []byte(`{"id":7}`), Headers: written.Headers()}

	if letter, known := dlq.Parse(consumed); known {
		record := letter.Record
		fmt.Printf("%s/%d at %d: %s\n%s: %s\n", record.SourceTopic, record.Partition, record.Offset, record.Value, letter.Kind, letter.Message)
	}
	// Output:
	// orders/2 at 41: {"id":7}
	// holdfast.Rejected: no such customer
}
