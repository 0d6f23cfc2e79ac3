package sinktest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/holdfast-sink/holdfast/plugins/sinktest"
)

// In a Go test, Binary and Plugin take the same options and report subtests.
func ExampleCheck() {
	results := sinktest.Check(context.Background(), "./holdfast-sink-mydb", sinktest.Options{
		Config:   map[string]any{"path": "scratch.jsonl"},
		ReadBack: sinktest.Command("cat scratch.jsonl"),
	})
	for _, result := range results {
		fmt.Println(result.Verdict, result.Check, result.Reason)
	}
}

// The command prints an object, a null, and other bytes in base64.
func ExampleCommand() {
	readBack := sinktest.Command(`printf '%s\n' '{"id":"a"}' null '"YW5jaG9y"'`)
	values, err := readBack(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, value := range values {
		fmt.Printf("%q, null: %t\n", value, value == nil)
	}
	// Output:
	// "{\"id\":\"a\"}", null: false
	// "", null: true
	// "anchor", null: false
}
