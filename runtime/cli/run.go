package cli

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/runtime/internal/admin"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// heapAllowance is what the worker needs beside its records.
const heapAllowance = 32 << 20

// gcPercent is low because the heap is mostly plain bytes, which cost nothing to mark.
const gcPercent = 30

func runCommand(setup supervisor.Setup) *cobra.Command {
	command := &cobra.Command{
		Use:   "run",
		Short: "Run a worker",
		Long: `Run a worker until it is told to stop.

SIGTERM or SIGINT flushes, commits and leaves the group; another, half a second
or more later, exits at once. SIGHUP reloads the config file.`,
		Args: cobra.NoArgs,
	}
	path := configFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		defer signal.Stop(hangups)

		cfg, err := setup.Load(ctx, *path)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		setup.Applied = boundHeap
		worker := supervisor.New(cfg, setup)
		go reloadOn(ctx, hangups, worker)
		return admin.Run(ctx, worker)
	}
	return command
}

func reloadOn(ctx context.Context, hangups <-chan os.Signal, worker *supervisor.Supervisor) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			_, _ = worker.Reload(ctx) // Reload logs its own result
		}
	}
}

// boundHeap tunes the garbage collector. By default the heap would grow to twice its live data,
// which is twice memory_limit when the buffers are full.
func boundHeap(cfg *config.Config) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(cfg.MemoryLimit+cfg.MemoryLimit/4) + heapAllowance)
	}
}
