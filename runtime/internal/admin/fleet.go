package admin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/fleet"
)

// digestBytes is enough to tell two configs apart.
const digestBytes = 4

// ofOneWorker are the settings of a connector that rightly differ between workers.
var ofOneWorker = []string{"kafka.instance_id", "kafka.client_rack", "kafka.client_id"}

// identity gives the worker a name that it keeps through restarts, so that its new report replaces the old.
func (a *api) identity() fleet.Identity {
	cfg := a.worker.Config()
	name, _ := os.Hostname()
	if _, port, err := net.SplitHostPort(a.address); err == nil {
		name = net.JoinHostPort(name, port)
	}
	return fleet.Identity{Worker: cmp.Or(cfg.Fleet.Worker, cfg.Kafka.InstanceID, name), Admin: a.workerID, Digests: a.digests}
}

// digests hashes the settings as the REST API shows them, so no secret can be guessed from a hash.
func (a *api) digests(ctx context.Context, cfg *config.Config) fleet.Digests {
	all := fleet.Digests{}
	for i, c := range cfg.Connectors {
		if origin.HomeOf(cfg, i).Refused() {
			continue
		}
		described, err := a.describe(ctx, cfg, c.Sink)
		flat, texts := map[string]string{}, map[string]string{}
		for key, node := range maskedTree(cfg, c, described.Options, a.worker.Parts) {
			clear(flat)
			flatten(flat, key, node)
			for _, path := range slices.Sorted(maps.Keys(flat)) {
				if !slices.Contains(ofOneWorker, path) {
					texts[key] += fmt.Sprintf("%q=%q\n", path, flat[path])
				}
			}
		}
		all[c.Name] = map[string]string{}
		for key, text := range texts {
			sum := sha256.Sum256([]byte(text))
			all[c.Name][key] = hex.EncodeToString(sum[:digestBytes])
		}
		if err != nil {
			all[c.Name]["sink"] = "" // all its settings are masked, so they cannot be compared
		}
	}
	return all
}

type localKey struct{}

// withScope notes in the request's context that ?local=true confines it to this worker.
func withScope(r *http.Request) (*http.Request, error) {
	local, err := flag(r, "local")
	if local {
		r = r.WithContext(context.WithValue(r.Context(), localKey{}, true))
	}
	return r, err
}

// flag refuses a value that it does not know, since a command would otherwise do more than was asked.
func flag(r *http.Request, name string) (bool, error) {
	if !r.URL.Query().Has(name) {
		return false, nil
	}
	set, err := strconv.ParseBool(strings.ToLower(r.URL.Query().Get(name)))
	if err != nil {
		return false, refuse(http.StatusBadRequest, "%s must be true or false", name)
	}
	return set, nil
}

// fleetOf returns the fleet that a request is about, or nil if it is about this worker alone.
func (a *api) fleetOf(ctx context.Context) *fleet.Fleet {
	if ctx.Value(localKey{}) != nil {
		return nil
	}
	return a.fleet
}

// local is this worker's own status, with the list of its fleet's workers.
func (a *api) local() status.Worker {
	if a.fleet != nil {
		return a.fleet.Local()
	}
	return a.worker.Status()
}

func (a *api) statusFor(ctx context.Context) status.Worker {
	if f := a.fleetOf(ctx); f != nil {
		return f.Status()
	}
	own := a.local()
	own.Fleet = nil
	return own
}

// self is this worker's name in an outcome.
func (a *api) self() string {
	if a.fleet != nil {
		return a.fleet.Self()
	}
	return a.workerID
}

// setState makes a connector Running, Paused or Stopped on every worker that the request is about.
func (a *api) setState(ctx context.Context, name string, to status.State) (status.Changed, error) {
	if f := a.fleetOf(ctx); f != nil {
		return f.SetState(ctx, name, to)
	}
	set := func(name string, to status.State) error { return fleet.SetLocalState(a.worker, name, to) }
	if a.fleet != nil {
		set = a.fleet.SetOwnState
	}
	if err := set(name, to); err != nil {
		return status.Changed{}, err
	}
	changed := status.Changed{Workers: []status.Outcome{{Worker: a.self(), OK: true, Message: fleet.Done(to)}}}
	if to != status.Running {
		changed.Notices = []string{"this is for this worker alone, and ends with its process"}
	}
	return changed, nil
}

// stateAsked returns the state that an operator last gave a connector, whatever it shows now. A move's stop does not count.
func (a *api) stateAsked(ctx context.Context, name string) status.State {
	if f := a.fleetOf(ctx); f != nil {
		return f.StateOf(name)
	}
	return a.worker.StateAsked(name)
}

// command has the named workers, or else all that the request is about, carry a command out. Outside
// a fleet, a refusal is the error too.
func (a *api) command(ctx context.Context, command fleet.Command, workers ...string) ([]status.Outcome, error) {
	if f := a.fleetOf(ctx); f != nil {
		return f.Ask(ctx, command, workers...), nil
	}
	outcome, err := fleet.Perform(ctx, a.worker, command)
	outcome.Worker = a.self()
	return []status.Outcome{outcome}, err
}

// failures says which workers did not do as asked, and why. It is empty if all did.
func failures(outcomes []status.Outcome) string {
	var causes []string
	for _, o := range outcomes {
		if !o.OK {
			causes = append(causes, "on "+o.Worker+": "+o.Message)
		}
	}
	return strings.Join(causes, "; ")
}
