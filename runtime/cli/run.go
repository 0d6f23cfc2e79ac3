package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/runtime/internal/admin"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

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

		cfg, err := setup.LoadToRun(ctx, *path)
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
			// A reload logs its own result. The next need not wait for this one's drains.
			if finish, err := worker.BeginReload(ctx); err == nil {
				go finish()
			}
		}
	}
}
