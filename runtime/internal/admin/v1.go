package admin

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/fleet"
)

// ownersTimeout is short, since holdfast why is needed most when Kafka is in trouble.
const ownersTimeout = 3 * time.Second

func (a *api) status(r *http.Request) (answer, error) { return ok(a.statusFor(r.Context())) }

func (a *api) why(r *http.Request) (answer, error) {
	ctx, cancel := context.WithTimeout(r.Context(), ownersTimeout)
	defer cancel()
	explain := a.worker.Why
	if f := a.fleetOf(ctx); f != nil {
		explain = f.Why
	}
	why, err := explain(ctx, r.PathValue("name"))
	return answer{http.StatusOK, why}, err
}

func (a *api) become(to status.State) action {
	return func(r *http.Request, c connector) (answer, error) {
		changed, err := a.setState(r.Context(), c.status.Name, to)
		return answer{http.StatusOK, changed}, err
	}
}

func (a *api) restart(r *http.Request, c connector) (answer, error) {
	onlyFailed, err := flag(r, "only_failed")
	if err != nil {
		return answer{}, err
	}
	outcomes, err := a.command(r.Context(), fleet.Command{Kind: fleet.Restart, Connector: c.status.Name, OnlyFailed: onlyFailed})
	return answer{http.StatusOK, status.Changed{Workers: outcomes}}, err
}

func readSkip(r *http.Request) (status.Skip, error) {
	request := status.Skip{Partition: -1, Offset: -1} // so that one left out does not mean 0
	switch err := readJSON(r, &request); {
	case err != nil:
		return request, err
	case request.Held && request != status.Skip{Partition: -1, Offset: -1, Held: true}:
		return request, refuse(http.StatusBadRequest, "held lets all of the connector's held records through, so give nothing beside it")
	case !request.Held && (request.Topic == "" || request.Partition < 0 || request.Offset < 0):
		return request, refuse(http.StatusBadRequest, "give the topic, partition and offset of the held record, or held alone")
	}
	return request, nil
}

func (a *api) skip(r *http.Request, c connector) (answer, error) {
	request, err := readSkip(r)
	if err != nil {
		return answer{}, err
	}
	outcomes, err := a.command(r.Context(), fleet.Command{Kind: fleet.Skip, Connector: c.status.Name, Skip: &request}, holders(c.status, request)...)
	if err != nil {
		return answer{}, refuse(http.StatusConflict, "%v", err)
	}
	done := slices.IndexFunc(outcomes, func(o status.Outcome) bool { return o.Skipped != nil })
	if done < 0 {
		return answer{}, refuse(http.StatusConflict, "nothing is known to be skipped: %s", failures(outcomes))
	}
	skipped := status.SkipAnswer{Skipped: *outcomes[done].Skipped}
	if a.fleetOf(r.Context()) != nil {
		skipped.Workers = outcomes
	}
	return ok(skipped)
}

// holders returns the workers whose reports show what a skip is about. With none, all are asked.
func holders(c status.Connector, request status.Skip) (workers []string) {
	for _, outage := range c.Outages {
		if request.Held {
			workers = append(workers, outage.Worker)
		}
	}
	for _, p := range c.Partitions {
		if p.Topic == request.Topic && p.Partition == request.Partition {
			workers = append(workers, p.Worker)
		}
	}
	return workers
}

// reload starts with this worker, so that a file which it refuses reaches no other.
func (a *api) reload(r *http.Request) (answer, error) {
	own, err := fleet.Perform(r.Context(), a.worker, fleet.Command{Kind: fleet.Reload})
	if errors.Is(err, fleet.ErrRefused) {
		return answer{}, &Failure{Code: http.StatusBadRequest, Message: err.Error(), Problems: own.Problems}
	} else if err != nil {
		return answer{}, err
	}
	reloaded := *own.Reloaded
	if f := a.fleetOf(r.Context()); f != nil {
		own.Worker = f.Self()
		// A caller that hangs up must not leave the fleet half reloaded.
		reloaded.Workers = append([]status.Outcome{own}, f.AskOthers(context.WithoutCancel(r.Context()), fleet.Command{Kind: fleet.Reload})...)
	}
	return ok(reloaded)
}
