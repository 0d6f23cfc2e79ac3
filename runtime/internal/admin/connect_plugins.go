package admin

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

const (
	describeTimeout = 15 * time.Second
	// describeAgainAfter keeps a poller from running a broken plugin at every call.
	describeAgainAfter = 10 * time.Second
)

// descriptions remembers what each plugin said of itself, until its binary changes.
type descriptions struct {
	mu     sync.Mutex
	byName map[string]description
	// validating is held while a plugin checks a caller's config.
	validating sync.Mutex
}

type description struct {
	plugins.Description
	err    error
	at     time.Time
	binary os.FileInfo // nil for a sink in this process
}

func (a *api) describe(ctx context.Context, cfg *config.Config, sink config.Sink) (plugins.Description, error) {
	source, err := a.worker.Source(cfg, sink.Plugin)
	if err != nil {
		return plugins.Description{}, err
	}
	var binary os.FileInfo
	if _, inProcess := a.worker.Sinks[sink.Plugin]; !inProcess {
		if binary, err = os.Stat(source.String()); err != nil {
			return plugins.Description{}, err
		}
	}

	a.described.mu.Lock()
	defer a.described.mu.Unlock()
	known, found := a.described.byName[sink.Plugin]
	if !found || !supervisor.SameBinary(known.binary, binary) || known.err != nil && time.Since(known.at) > describeAgainAfter {
		// If the client disconnects, the cancellation must not be cached as the plugin's failure.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), describeTimeout)
		defer cancel()
		known.Description, known.err = plugins.Describe(ctx, plugins.Launch{Source: source, Env: sink.Env, SHA256: sink.SHA256})
		known.at, known.binary = time.Now(), binary
		a.described.byName[sink.Plugin] = known
	}
	return known.Description, known.err
}

type pluginInfo struct {
	Class   string `json:"class"`
	Type    string `json:"type"`
	Version string `json:"version"`
}

func (a *api) listPlugins(r *http.Request) (answer, error) {
	cfg := a.worker.Config()
	listed := []pluginInfo{}
	for _, name := range a.worker.PluginNames(cfg) {
		if described, err := a.describe(r.Context(), cfg, supervisor.SinkUsing(cfg, name)); err == nil {
			listed = append(listed, pluginInfo{Class: name, Type: "sink", Version: cmp.Or(described.Version, unknownVersion)})
		}
	}
	return ok(listed)
}
