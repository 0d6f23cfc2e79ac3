package admin

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/pipeline"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// ownersTimeout is short, since holdfast why is needed most when Kafka is in trouble.
const ownersTimeout = 3 * time.Second

func (a *api) status(*http.Request) (answer, error) { return ok(a.worker.Status()) }

func (a *api) why(r *http.Request) (answer, error) {
	ctx, cancel := context.WithTimeout(r.Context(), ownersTimeout)
	defer cancel()
	why, err := a.worker.Why(ctx, r.PathValue("name"))
	return answer{http.StatusOK, why}, err
}

func (a *api) skip(r *http.Request) (answer, error) {
	current, err := a.worker.Pipeline(r.PathValue("name"))
	if err != nil {
		return answer{}, err
	}
	request := status.Skip{Partition: -1, Offset: -1} // so that one left out does not mean 0
	if err := readJSON(r, &request); err != nil {
		return answer{}, err
	}
	switch {
	case request.Held && request != status.Skip{Partition: -1, Offset: -1, Held: true}:
		return answer{}, refuse(http.StatusBadRequest, "held lets all of the connector's held records through, so give nothing beside it")
	case !request.Held && (request.Topic == "" || request.Partition < 0 || request.Offset < 0):
		return answer{}, refuse(http.StatusBadRequest, "give the topic, partition and offset of the held record, or held alone")
	}
	skipped, err := current.Skip(request)
	if errors.Is(err, pipeline.ErrNotRunning) {
		return answer{}, a.nothingToSkip(r.PathValue("name"))
	} else if err != nil {
		return answer{}, refuse(http.StatusConflict, "%v", err)
	}
	return ok(skipped)
}

// nothingToSkip refuses a skip for a connector that is not running, and says when it will be.
func (a *api) nothingToSkip(name string) error {
	var reason string
	switch c, err := a.worker.StatusOf(name); {
	case err != nil:
		reason = "see holdfast status"
	case c.Failure != nil:
		reason = "it has been failed " + c.Outlook(time.Now())
	case c.State == status.Stopped:
		reason = "it is stopped until PUT /connectors/" + name + "/resume"
	default:
		reason = "it is " + string(c.Condition)
	}
	return refuse(http.StatusConflict, "the connector %s is not running, so there is nothing to skip; %s", name, reason)
}

func (a *api) reload(r *http.Request) (answer, error) {
	reloaded, err := a.worker.Reload(r.Context())
	if err == nil {
		return ok(reloaded)
	} else if errors.Is(err, supervisor.ErrNotRunning) {
		return answer{}, err
	}
	problems, located := errors.AsType[config.Errors](err)
	if !located {
		problems = config.Errors{{Message: err.Error()}}
	}
	failure := &Failure{Code: http.StatusBadRequest, Message: "the worker refused its config file, and nothing has changed"}
	for _, problem := range problems {
		failure.Problems = append(failure.Problems, Problem(problem))
	}
	return answer{}, failure
}
