package config_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/holdfast-sink/holdfast/config"
)

func ExampleParse() {
	cfg, err := config.Parse("holdfast.yaml", []byte(`
connectors:
  - name: orders
    topics: [orders]
    aggregation: {max_wait: "${ORDERS_MAX_WAIT:-2s}"}
    sink: {plugin: file, config: {dir: out}}
`))
	if err != nil {
		log.Fatal(err)
	}
	orders := cfg.Connectors[0]
	fmt.Println(orders.Group, orders.Aggregation.MaxRecords, orders.Aggregation.MaxWait)
	// Output: holdfast-orders 1000 2s
}

// Every problem is reported at once, each with its line.
func ExampleErrors() {
	_, err := config.Parse("holdfast.yaml", []byte(`connectors:
  - name: orders
    topic: [orders]
    aggregation: {max_wait: 500}
    sink: {plugin: file}
`))
	problems, _ := errors.AsType[config.Errors](err)
	for _, problem := range problems {
		fmt.Printf("line %d, %s: %s\n", problem.Line, problem.Path, problem.Message)
	}
	// Output:
	// line 3, connectors[0].topic: unknown key; did you mean "topics"?
	// line 4, connectors[0].aggregation.max_wait: needs a unit: ms, s, m, h or d (got "500")
}
