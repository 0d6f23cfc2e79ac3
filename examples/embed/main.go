// This program embeds a worker, with a sink, a format, a transform and a strategy of its own:
//
//	go run ./examples/embed examples/embed/holdfast.yaml
//	go run ./examples/embed examples/embed/visits.yaml
//
// It also has every command of holdfast:
//
//	go run ./examples/embed validate -c examples/embed/visits.yaml
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime"
	"github.com/holdfast-sink/holdfast/runtime/cli"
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
	options := []runtime.Option{
		runtime.WithSink(connectors.Plugin[printer]{
			Name: "printer",
			Open: func(_ context.Context, p printer) (connectors.Sink, error) { return p, nil },
		}),
		runtime.WithFormat(csvFormat),
		runtime.WithTransform(pseudonymizeTransform),
		runtime.WithStrategy(tallyStrategy),
	}
	// A real program would choose one of these two ways.
	if len(os.Args) != 2 || filepath.Ext(os.Args[1]) != ".yaml" {
		cli.Main(options...)
	} else if err := run(os.Args[1], options); err != nil {
		log.Fatal(err)
	}
}

func run(path string, options []runtime.Option) error {
	cfg, err := config.Load(path)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return runtime.Run(ctx, cfg, options...)
}
