package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/fleet"
)

// restarting is a state that only Connect's API has, in the response to a restart.
const restarting = "RESTARTING"

type (
	taskID struct {
		Connector string `json:"connector"`
		Task      int    `json:"task"`
	}
	state struct {
		State    string `json:"state"`
		WorkerID string `json:"worker_id"`
		Version  string `json:"version"`
		Trace    string `json:"trace,omitempty"`
	}
	taskState struct {
		ID int `json:"id"`
		state
	}
	connectorState struct {
		Name      string      `json:"name"`
		Connector state       `json:"connector"`
		Tasks     []taskState `json:"tasks"`
		Type      string      `json:"type"`
	}
)

// connectWord is Connect's nearest word for a connector's condition.
func connectWord(c status.Connector) string {
	switch c.Condition {
	case status.Condition(status.Starting), status.Condition(status.Stopping):
		return "UNASSIGNED"
	case status.Joining, status.Holding, status.Stalled: // Connect says only whether such a one is paused
		return strings.ToUpper(string(c.State))
	}
	return strings.ToUpper(string(c.Condition))
}

func stateOn(worker string, c status.Connector) state {
	s := state{State: connectWord(c), WorkerID: worker, Version: cmp.Or(c.PluginVersion, unknownVersion), Trace: c.Error}
	if c.Failure != nil {
		s.Trace += "\nfailed " + c.Outlook(time.Now())
	}
	return s
}

// stateOf gives a connector a task for each worker that has it, unless it is stopped there.
func (a *api) stateOf(c status.Connector) connectorState {
	tasks, self := c.Tasks, a.self()
	if tasks == nil {
		tasks = []status.Task{{Worker: self, Connector: c}}
	}
	whole := connectorState{Name: c.Name, Connector: stateOn(self, c), Tasks: []taskState{}, Type: "sink"}
	for id, t := range tasks {
		s := stateOn(t.Worker, t.Connector)
		if t.Silent {
			s.State, s.Trace = "UNASSIGNED", fmt.Sprintf("its worker has been silent for %.0fs", t.AgeSeconds)
		}
		if t.State != status.Stopped && c.State != status.Stopped {
			whole.Tasks = append(whole.Tasks, taskState{id, s})
		}
	}
	return whole
}

func (a *api) taskIDs(c status.Connector) []taskID {
	ids := []taskID{}
	for _, t := range a.stateOf(c).Tasks {
		ids = append(ids, taskID{c.Name, t.ID})
	}
	return ids
}

func (a *api) tasks(r *http.Request, c connector) (answer, error) {
	tasks, settings := []map[string]any{}, a.configOf(r.Context(), c)
	for _, id := range a.taskIDs(c.status) {
		tasks = append(tasks, map[string]any{"id": id, "config": settings})
	}
	return ok(tasks)
}

func (a *api) task(r *http.Request, c connector) (taskState, error) {
	tasks := a.stateOf(c.status).Tasks
	at := slices.IndexFunc(tasks, func(t taskState) bool { return strconv.Itoa(t.ID) == r.PathValue("task") })
	if at < 0 {
		return taskState{}, refuse(http.StatusNotFound, "no such task: a connector has one for each worker, from 0 up, and none while it is stopped")
	}
	return tasks[at], nil
}

func (a *api) connectorStatus(_ *http.Request, c connector) (answer, error) {
	return ok(a.stateOf(c.status))
}

func (a *api) taskStatus(r *http.Request, c connector) (answer, error) {
	task, err := a.task(r, c)
	return answer{http.StatusOK, task}, err
}

func (a *api) connectRestart(r *http.Request, c connector) (answer, error) {
	set := func(flag string) bool { return strings.EqualFold(r.URL.Query().Get(flag), "true") }
	if err := a.restartOn(r, fleet.Command{Kind: fleet.Restart, Connector: c.status.Name, OnlyFailed: set("onlyFailed")}); err != nil {
		return answer{}, err
	}
	if !set("includeTasks") && !set("onlyFailed") {
		return answer{code: http.StatusNoContent}, nil
	}
	whole := a.stateOf(c.status)
	mark := func(s *state) {
		if s.State == "FAILED" || !set("onlyFailed") && s.State != "STOPPED" {
			s.State, s.Trace = restarting, ""
		}
	}
	mark(&whole.Connector)
	for i := range whole.Tasks {
		mark(&whole.Tasks[i].state)
	}
	return answer{http.StatusAccepted, whole}, nil
}

func (a *api) restartTask(r *http.Request, c connector) (answer, error) {
	task, err := a.task(r, c)
	if err != nil {
		return answer{}, err
	}
	if c.status.Tasks != nil && c.status.Tasks[task.ID].Silent {
		return answer{}, refuse(http.StatusConflict, "the task cannot be restarted, as %s", task.Trace)
	}
	return answer{code: http.StatusNoContent}, a.restartOn(r, fleet.Command{Kind: fleet.Restart, Connector: c.status.Name}, task.WorkerID)
}

func (a *api) restartOn(r *http.Request, command fleet.Command, workers ...string) error {
	outcomes, err := a.command(r.Context(), command, workers...)
	if causes := failures(outcomes); err == nil && causes != "" {
		return refuse(http.StatusConflict, "it was not restarted everywhere: %s", causes)
	}
	return err
}
