package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/pipeline"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// Kind is what a command does.
type Kind string

// The kinds.
const (
	Restart Kind = "restart"
	Reload  Kind = "reload"
	Skip    Kind = "skip"
	// SetLogLevel lasts until the process ends.
	SetLogLevel Kind = "set_log_level"
	// applyState follows the state that was written just before it.
	applyState Kind = "apply_state"
)

// Command is something that an operator asks of a worker.
type Command struct {
	Kind Kind `json:"kind"`
	// Connector is empty for a command about the whole worker.
	Connector  string       `json:"connector,omitempty"`
	OnlyFailed bool         `json:"only_failed,omitempty"`
	Skip       *status.Skip `json:"skip,omitempty"`
	State      status.State `json:"state,omitempty"`
	Logger     string       `json:"logger,omitempty"`
	Level      string       `json:"level,omitempty"`
}

// Perform carries a command out on one worker, in a fleet or not. The outcome has the error's text too.
func Perform(ctx context.Context, worker *supervisor.Supervisor, command Command) (o status.Outcome, err error) {
	switch {
	case command.Kind == Restart:
		o.Message, err = restart(worker, command)
	case command.Kind == Reload:
		o, err = reload(ctx, worker)
	case command.Kind == Skip && command.Skip != nil:
		o, err = skip(worker, command.Connector, *command.Skip)
	case command.Kind == SetLogLevel:
		o.Message = "the level is set"
		if _, err = worker.SetLogLevel(command.Logger, command.Level); errors.Is(err, supervisor.ErrUnknownConnector) {
			o.Message, err = "it has no such connector", nil
		}
	default:
		err = errors.New("this worker does not know the command; upgrade it")
	}
	return conclude(o, err), err
}

// conclude marks an outcome as a success, or gives it the error.
func conclude(o status.Outcome, err error) status.Outcome {
	if o.OK = err == nil; err != nil {
		o.Message = err.Error()
	}
	return o
}

// Done says that a connector has been put in a state.
func Done(to status.State) string {
	if to == status.Running {
		return "resumed"
	}
	return string(to)
}

func restart(worker *supervisor.Supervisor, command Command) (string, error) {
	c, err := worker.StatusOf(command.Connector)
	switch {
	case err != nil:
		return "", err
	case command.OnlyFailed && c.State != status.Failed:
		return "left alone, as it has not failed", nil
	case c.State == status.Stopped:
		return "still stopped; holdfast resume starts it", nil
	}
	return "restarted", worker.Restart(command.Connector)
}

// ErrRefused means that a reload found the worker's config file unfit.
var ErrRefused = errors.New("the worker refused its config file, and nothing has changed")

func reload(ctx context.Context, worker *supervisor.Supervisor) (o status.Outcome, err error) {
	reloaded, err := worker.Reload(ctx)
	if err == nil {
		return status.Outcome{Message: "reloaded", Reloaded: &reloaded}, nil
	} else if errors.Is(err, supervisor.ErrNotRunning) {
		return o, err
	}
	problems, located := errors.AsType[config.Errors](err)
	if !located {
		problems = config.Errors{{Message: err.Error()}}
	}
	for _, problem := range problems {
		o.Problems = append(o.Problems, status.Problem(problem))
	}
	return o, ErrRefused
}

func skip(worker *supervisor.Supervisor, name string, request status.Skip) (status.Outcome, error) {
	current, err := worker.Pipeline(name)
	if err != nil {
		return status.Outcome{}, err
	}
	skipped, err := current.Skip(request)
	switch {
	case errors.Is(err, pipeline.ErrNotRunning):
		return status.Outcome{}, fmt.Errorf("the connector %s is not running, so there is nothing to skip; %s", name, whyNotRunning(worker, name))
	case err != nil:
		return status.Outcome{}, err
	case request.Held:
		return status.Outcome{Message: "the hold is over", Skipped: &skipped}, nil
	case skipped.Pending:
		return status.Outcome{Message: "to be skipped if the write under way fails", Skipped: &skipped}, nil
	}
	return status.Outcome{Message: "skipped", Skipped: &skipped}, nil
}

func whyNotRunning(worker *supervisor.Supervisor, name string) string {
	switch c, err := worker.StatusOf(name); {
	case err != nil:
		return "see holdfast status"
	case c.Failure != nil:
		return "it has been failed " + c.Outlook(time.Now())
	case c.State == status.Stopped:
		return "it is stopped until holdfast resume " + name
	default:
		return "it is " + string(c.Condition)
	}
}
