package admin

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/version"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

const (
	unknownVersion   = "unknown"
	clusterIDTimeout = 2 * time.Second
	acceptedWait     = 2 * time.Second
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
	// elsewhere says that this worker has no settings for it. They then hold only what its status tells.
	elsewhere bool
	// refused says that a fault keeps it from starting here, so its settings are partly guessed.
	refused bool
}

func (a *api) withSettings(current status.Connector) connector {
	cfg := a.worker.Config()
	if at := slices.IndexFunc(cfg.Connectors, func(c config.Connector) bool { return c.Name == current.Name }); at >= 0 {
		return connector{cfg: cfg, settings: cfg.Connectors[at], status: current, refused: origin.HomeOf(cfg, at).Refused()}
	}
	told := config.Connector{Name: current.Name, Group: current.Group, Topics: current.Topics, TopicsRegex: current.TopicsRegex, Sink: config.Sink{Plugin: current.Plugin}}
	return connector{cfg: cfg, settings: told, status: current, elsewhere: true}
}

func (a *api) find(ctx context.Context, name string) (connector, error) {
	statusOf := a.worker.StatusOf
	if f := a.fleetOf(ctx); f != nil {
		statusOf = f.Connector
	}
	current, err := statusOf(name)
	return a.withSettings(current), err
}

// action is something done to the connector in the path.
type action func(*http.Request, connector) (answer, error)

// anywhere adapts an action on a connector that any worker of the fleet has.
func (a *api) anywhere(act action) func(*http.Request) (answer, error) {
	return func(r *http.Request) (answer, error) {
		c, err := a.find(r.Context(), r.PathValue("name"))
		if err != nil {
			return answer{}, err
		}
		return act(r, c)
	}
}

// named adapts an action that needs the connector's settings. A change is not made to a group that is guessed.
func (a *api) named(act action) func(*http.Request) (answer, error) {
	return a.anywhere(func(r *http.Request, c connector) (answer, error) {
		if c.elsewhere || c.refused && r.Method != http.MethodGet && r.Method != http.MethodHead {
			return answer{}, refuse(http.StatusConflict, "this worker has no usable settings for %s; mend them, or call a worker that has", c.status.Name)
		}
		return act(r, c)
	})
}

func (a *api) listConnectors(r *http.Request) (answer, error) {
	expand, expanding := r.URL.Query()["expand"]
	names, expanded := []string{}, map[string]map[string]any{}
	for _, c := range a.statusFor(r.Context()).Connectors {
		names, expanded[c.Name] = append(names, c.Name), map[string]any{}
		if slices.Contains(expand, "status") {
			expanded[c.Name]["status"] = a.stateOf(c)
		}
		if slices.Contains(expand, "info") {
			expanded[c.Name]["info"] = a.infoOf(r.Context(), a.withSettings(c))
		}
	}
	if expanding {
		return ok(expanded)
	}
	return ok(names)
}

func (a *api) infoOf(ctx context.Context, c connector) map[string]any {
	return map[string]any{"name": c.settings.Name, "config": a.configOf(ctx, c), "tasks": a.taskIDs(c.status), "type": "sink"}
}

func (a *api) connectorInfo(r *http.Request, c connector) (answer, error) {
	return ok(a.infoOf(r.Context(), c))
}

func (a *api) connectorConfig(r *http.Request, c connector) (answer, error) {
	return ok(a.configOf(r.Context(), c))
}

// topics answers for an unknown connector too, as Connect does.
func (a *api) topics(r *http.Request) (answer, error) {
	name, topics := r.PathValue("name"), []string{}
	if c, err := a.find(r.Context(), name); err == nil {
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

// connectBecome succeeds once a fleet has stored the state, as Connect does. Only a stop waits long for the workers.
func (a *api) connectBecome(to status.State) action {
	return func(r *http.Request, c connector) (answer, error) {
		ctx, code := r.Context(), http.StatusNoContent
		if to != status.Stopped {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, acceptedWait)
			defer cancel()
			code = http.StatusAccepted
		}
		_, err := a.setState(ctx, c.status.Name, to)
		if err == nil && to == status.Running && c.settings.Paused {
			err = supervisor.ErrPausedInFile
		}
		return answer{code: code}, err
	}
}
