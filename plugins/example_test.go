package plugins_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/plugins"
)

type printer struct {
	Prefix string `yaml:"prefix" doc:"Printed before each value."`
}

func (p printer) Write(_ context.Context, batch *connectors.Batch) error {
	for _, record := range batch.Records {
		fmt.Printf("%s%s\n", p.Prefix, record.Value)
	}
	return nil
}

// printerSource runs in this process. [plugins.Binary] gives a source that has its own.
var printerSource = plugins.InProcess(connectors.Plugin[printer]{
	Name: "printer",
	Open: func(_ context.Context, p printer) (connectors.Sink, error) { return p, nil },
})

// A program starts a sink and writes a batch to it, with no worker or broker.
func Example() {
	ctx := context.Background()
	instance := plugins.Start(plugins.Launch{Source: printerSource, Config: map[string]any{"prefix": "got "}})
	defer instance.Close(ctx)

	request, err := plugins.NewRequest(&connectors.Batch{ID: "first", Records: []connectors.Record{{Topic: "orders", Value: []byte("an anchor")}}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	result := instance.Write(ctx, request, time.Minute)
	fmt.Println("delivered:", result.Verdict == dlq.VerdictDelivered)
	// Output:
	// got an anchor
	// delivered: true
}

func ExampleValidate() {
	_, problems, err := plugins.Validate(context.Background(), plugins.Launch{Source: printerSource, Config: map[string]any{"prefx": "got "}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(problems)
	// Output: [prefx: unknown key; did you mean "prefix"?]
}
