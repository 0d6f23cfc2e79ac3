package cli

import (
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/runtime/internal/preview"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

type previewFlags struct {
	samples  string
	limit    int
	full     bool
	patience time.Duration
}

func previewCommand(setup supervisor.Setup) *cobra.Command {
	command := &cobra.Command{
		Use:   "preview [CONNECTOR]",
		Short: "Show what a connector would do with its newest records, or with samples",
		Long: `Show what each step of a connector does to a few records, and what its sink
would get. Steps and fields that matched none of the records are named.

The records are the newest of the connector's topics, or those of a file. A
preview joins no group, starts no plugin, and commits and writes nothing.`,
	}
	path, asJSON := configFlag(command), jsonFlag(command)
	takeConnectorName(command, path)
	var f previewFlags
	command.Flags().StringVar(&f.samples, "samples", "", "read this `file` and not Kafka: a value on each line, JSON, or a YAML list of records")
	command.Flags().IntVarP(&f.limit, "limit", "n", 10, "take this many records: the newest in Kafka or, if it is given, the first of a file")
	command.Flags().BoolVar(&f.full, "full", false, "do not shorten long keys, values and headers; JSON never does")
	command.Flags().DurationVar(&f.patience, "retry-for", 10*time.Second, "how long Kafka or the registry may keep failing")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := f.check(command); err != nil {
			return err
		}
		tried, err := loadTried(*path, args, setup.Parts)
		if err != nil {
			return err
		}
		sample, err := f.take(command, tried)
		if err != nil {
			return err
		}
		trial, err := tried.NewTrial(sample.Encoded)
		if err != nil {
			return err
		}
		result, err := trial.Run(command.Context(), sample.Inputs)
		if err != nil {
			return terminalError(err)
		}
		if result.MergesPartitions() {
			printTerminalLine(command.ErrOrStderr(), "note: a group spans partitions; a sink that keeps them apart, as for files named by offset, would get a result for each")
		}
		warnings := locateInConnector(tried.cfg, tried.index, trial.Warnings())
		if *asJSON {
			return printTerminalJSON(command.OutOrStdout(), previewJSON(tried.Connector.Name, result, warnings))
		}
		defer printWarnings(command, warnings)
		return printPreview(command.OutOrStdout(), &tried.Connector, result, f.full)
	}
	return command
}

func (f *previewFlags) check(command *cobra.Command) error {
	switch {
	case f.limit < 1 || f.limit > preview.MaxRecords:
		return exitError{exitUsage, fmt.Sprintf("--limit must be from 1 to %d", preview.MaxRecords)}
	case f.patience <= 0:
		return exitError{exitUsage, "--retry-for must be more than 0s"}
	case f.samples == "" && command.Flag("samples").Changed:
		return exitError{exitUsage, "--samples is empty; give it a value, or leave it out"}
	}
	return nil
}

func (f *previewFlags) take(command *cobra.Command, tried *triedConnector) (sample preview.Sample, err error) {
	kafka := tried.cfg.KafkaOf(tried.Connector)
	tried.Registry, tried.Patience = kafka.SchemaRegistry, f.patience
	if f.samples != "" {
		if sample, err = tried.ReadSamples(f.samples); err != nil {
			return sample, inputFileError(err, "")
		}
		if command.Flag("limit").Changed {
			sample.Inputs = sample.Inputs[:min(f.limit, len(sample.Inputs))]
		}
		if sample.Encoded != (preview.Sides{}) {
			err = tried.need("kafka.schema_registry")
		}
		return sample, err
	}
	if err := tried.need("kafka"); err != nil {
		return sample, err
	}
	stderr := command.ErrOrStderr()
	notes := log.New(stderr, "note: ", 0)
	sample, err = tried.Newest(command.Context(), preview.Request{
		Kafka: kafka, Limit: f.limit,
		Log:  slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
		Note: func(note string) { notes.Print(terminalText(note)) },
	})
	return sample, terminalError(err)
}
