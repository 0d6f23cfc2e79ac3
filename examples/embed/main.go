// This program embeds a worker, with a sink in its own process:
//
//	go run ./examples/embed examples/embed/holdfast.yaml
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime"
)

type printer struct {
	Prefix string `yaml:"prefix" doc:"Printed before each record."`
}

func (p printer) Write(_ context.Context, batch *connectors.Batch) error {
	for _, record := range batch.Records {
		if _, err := fmt.Printf("%s%d %q\n", p.Prefix, record.Offset, record.Value); err != nil {
			return err
		}
	}
	return nil
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: embed CONFIG")
	}
	cfg, err := config.Load(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	err = runtime.Run(ctx, cfg, runtime.WithSink(connectors.Plugin[printer]{
		Name: "printer",
		Open: func(_ context.Context, p printer) (connectors.Sink, error) { return p, nil },
	}))
	if err != nil {
		log.Fatal(err)
	}
}
