package admin

import (
	"errors"
	"net/http"
	"strings"

	"github.com/holdfast-sink/holdfast/runtime/internal/fleet"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

func (a *api) loggers(*http.Request) (answer, error) { return ok(a.worker.LogLevels()) }

func (a *api) logger(r *http.Request) (answer, error) {
	name := r.PathValue("logger")
	if strings.EqualFold(name, supervisor.RootLogger) {
		name = supervisor.RootLogger
	}
	level, found := a.worker.LogLevels()[name]
	if !found {
		return answer{}, refuse(http.StatusNotFound, "no such logger: %.200q; there are root, and connector.NAME for each connector", name)
	}
	return ok(level)
}

func (a *api) setLogger(r *http.Request) (answer, error) {
	var body struct {
		Level string `json:"level"`
	}
	if err := readJSON(r, &body); err != nil {
		return answer{}, err
	} else if body.Level == "" {
		return answer{}, refuse(http.StatusBadRequest, `give the level, as in {"level": "DEBUG"}`)
	}
	logger, everywhere := r.PathValue("logger"), strings.EqualFold(r.URL.Query().Get("scope"), "cluster")
	changed, err := a.worker.SetLogLevel(logger, body.Level)
	switch {
	case errors.Is(err, supervisor.ErrUnknownLevel):
		return answer{}, refuse(http.StatusNotFound, "%v", err) // as Connect does
	case err != nil:
		return answer{}, err
	case !everywhere:
		return ok(changed)
	case len(changed) > 0 && a.fleetOf(r.Context()) != nil:
		outcomes, _ := a.command(r.Context(), fleet.Command{Kind: fleet.SetLogLevel, Logger: logger, Level: body.Level}) // a fleet gives outcomes alone
		if why := failures(outcomes); why != "" {
			return answer{}, refuse(http.StatusServiceUnavailable, "the level is not set on every worker: %s", why)
		}
	}
	return answer{code: http.StatusNoContent}, nil
}
