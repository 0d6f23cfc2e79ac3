package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/version"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

const (
	unknownVersion   = "unknown"
	clusterIDTimeout = 2 * time.Second
)

type knownCluster struct {
	cfg *config.Config
	id  string
}

// serverInfo answers even while Kafka does not, with a null cluster id.
func (a *api) serverInfo(r *http.Request) (answer, error) {
	info := map[string]any{"version": version.String(), "commit": commit(), "kafka_cluster_id": nil}
	cfg := a.worker.Config()
	if known := a.cluster.Load(); known != nil && known.cfg == cfg {
		info["kafka_cluster_id"] = known.id
		return ok(info)
	}
	_ = a.withKafka(r.Context(), clusterIDTimeout, func(ctx context.Context, client *kafka.Client) error {
		id, err := client.ClusterID(ctx)
		if err == nil {
			info["kafka_cluster_id"] = id
			a.cluster.Store(&knownCluster{cfg, id})
		}
		return err
	})
	return ok(info)
}

func commit() string {
	if build, found := debug.ReadBuildInfo(); found {
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				return fmt.Sprintf("%.16s", setting.Value)
			}
		}
	}
	return unknownVersion
}

// connector is a connector's settings and its status.
type connector struct {
	cfg      *config.Config
	settings config.Connector
	status   status.Connector
}

func (a *api) find(name string) (connector, error) {
	cfg := a.worker.Config()
	current, err := a.worker.StatusOf(name)
	at := slices.IndexFunc(cfg.Connectors, func(c config.Connector) bool { return c.Name == name })
	if err != nil || at < 0 {
		return connector{}, fmt.Errorf("%w: %q", supervisor.ErrUnknownConnector, name)
	}
	return connector{cfg, cfg.Connectors[at], current}, nil
}

// named adapts an action on the connector in the path.
func (a *api) named(action func(*http.Request, connector) (answer, error)) func(*http.Request) (answer, error) {
	return func(r *http.Request) (answer, error) {
		c, err := a.find(r.PathValue("name"))
		if err != nil {
			return answer{}, err
		}
		return action(r, c)
	}
}

func (a *api) listConnectors(r *http.Request) (answer, error) {
	names := []string{}
	for _, c := range a.worker.Config().Connectors {
		names = append(names, c.Name)
	}
	expand, expanding := r.URL.Query()["expand"]
	if !expanding {
		return ok(names)
	}
	expanded := map[string]map[string]any{}
	for _, name := range names {
		c, err := a.find(name)
		if err != nil {
			continue // a reload has just removed it
		}
		expanded[name] = map[string]any{}
		if slices.Contains(expand, "status") {
			expanded[name]["status"] = a.stateOf(c.status)
		}
		if slices.Contains(expand, "info") {
			expanded[name]["info"] = a.infoOf(r.Context(), c)
		}
	}
	return ok(expanded)
}

type taskID struct {
	Connector string `json:"connector"`
	Task      int    `json:"task"`
}

// tasksOf gives a connector one task, which is this worker, unless it is stopped.
func tasksOf(c status.Connector) []taskID {
	if c.State == status.Stopped {
		return []taskID{}
	}
	return []taskID{{Connector: c.Name}}
}

func (a *api) infoOf(ctx context.Context, c connector) map[string]any {
	return map[string]any{"name": c.settings.Name, "config": a.configOf(ctx, c), "tasks": tasksOf(c.status), "type": "sink"}
}

func (a *api) connectorInfo(r *http.Request, c connector) (answer, error) {
	return ok(a.infoOf(r.Context(), c))
}

func (a *api) connectorConfig(r *http.Request, c connector) (answer, error) {
	return ok(a.configOf(r.Context(), c))
}

func (a *api) tasks(r *http.Request, c connector) (answer, error) {
	tasks := []map[string]any{}
	for _, id := range tasksOf(c.status) {
		tasks = append(tasks, map[string]any{"id": id, "config": a.configOf(r.Context(), c)})
	}
	return ok(tasks)
}

// topics answers for an unknown connector too, as Connect does.
func (a *api) topics(r *http.Request) (answer, error) {
	name, topics := r.PathValue("name"), []string{}
	if c, err := a.find(name); err == nil {
		topics = append(topics, c.settings.Topics...)
		for _, p := range c.status.Partitions {
			topics = append(topics, p.Topic)
		}
	}
	slices.Sort(topics)
	return ok(map[string]any{name: map[string]any{"topics": slices.Compact(topics)}})
}

// resetTopics answers as Connect does with topic.tracking.allow.reset=false.
func resetTopics(*http.Request) (answer, error) {
	return answer{}, refuse(http.StatusForbidden, "there is nothing to reset: the topics listed are always the present ones")
}

func change(apply func(name string) error, code int) func(*http.Request) (answer, error) {
	return func(r *http.Request) (answer, error) { return answer{code: code}, apply(r.PathValue("name")) }
}

func (a *api) restart(r *http.Request, c connector) (answer, error) {
	set := func(flag string) bool { return strings.EqualFold(r.URL.Query().Get(flag), "true") }
	if !set("onlyFailed") || c.status.State == status.Failed {
		if err := a.worker.Restart(c.status.Name); err != nil {
			return answer{}, err
		}
		c.status.Error, c.status.Failure = "", nil
		if c.status.State != status.Stopped {
			c.status.Condition = restarting
		}
	}
	if set("includeTasks") || set("onlyFailed") {
		return answer{http.StatusAccepted, a.stateOf(c.status)}, nil
	}
	return answer{code: http.StatusNoContent}, nil
}

func (a *api) restartTask(r *http.Request, c connector) (answer, error) {
	if err := checkTask(r, c); err != nil {
		return answer{}, err
	}
	return answer{code: http.StatusNoContent}, a.worker.Restart(c.status.Name)
}

func checkTask(r *http.Request, c connector) error {
	if r.PathValue("task") != "0" || len(tasksOf(c.status)) == 0 {
		return refuse(http.StatusNotFound, "no such task: a connector has task 0 alone, and none while it is stopped")
	}
	return nil
}

// restarting is a state that only Connect's API has, in the response to a restart.
const restarting status.Condition = "restarting"

type state struct {
	State    string `json:"state"`
	WorkerID string `json:"worker_id"`
	Version  string `json:"version"`
	Trace    string `json:"trace,omitempty"`
}

type taskState struct {
	ID int `json:"id"`
	state
}

type connectorState struct {
	Name      string      `json:"name"`
	Connector state       `json:"connector"`
	Tasks     []taskState `json:"tasks"`
	Type      string      `json:"type"`
}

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

func (a *api) stateOf(c status.Connector) connectorState {
	s := state{State: connectWord(c), WorkerID: a.workerID, Version: cmp.Or(c.PluginVersion, unknownVersion), Trace: c.Error}
	if c.Failure != nil {
		s.Trace += "\nfailed " + c.Outlook(time.Now())
	}
	whole := connectorState{Name: c.Name, Connector: s, Tasks: []taskState{}, Type: "sink"}
	for _, id := range tasksOf(c) {
		whole.Tasks = append(whole.Tasks, taskState{id.Task, s})
	}
	return whole
}

func (a *api) connectorStatus(_ *http.Request, c connector) (answer, error) {
	return ok(a.stateOf(c.status))
}

func (a *api) taskStatus(r *http.Request, c connector) (answer, error) {
	if err := checkTask(r, c); err != nil {
		return answer{}, err
	}
	return ok(a.stateOf(c.status).Tasks[0])
}
