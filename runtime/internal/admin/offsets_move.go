package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

const (
	// leaveGrace is how long a member that has been told to stop may still show in its group.
	leaveGrace = 3 * time.Second
	// moveMargin is more than a move takes beside the drain and the members' sessions.
	moveMargin     = 2 * time.Minute
	memberInterval = 200 * time.Millisecond
)

// moveOffsets stops a connector, commits new offsets and puts it back as it was. It goes on if the caller leaves.
func (a *api) moveOffsets(r *http.Request, c connector) (answer, error) {
	var move Move
	if err := readJSON(r, &move); err != nil {
		return answer{}, err
	}
	// What can be refused is refused before anything stops.
	var plan movePlan
	err := a.withKafkaOf(r.Context(), c, func(ctx context.Context, client *kafka.Client) (err error) {
		if plan, err = planMove(ctx, client, c.settings, move); err != nil {
			return err
		}
		members, err := client.Workers(ctx, c.settings.Group)
		if err == nil && len(members) > max(len(c.status.Tasks), 1) {
			return groupInUse(c, members)
		}
		return err
	})
	if err != nil || move.DryRun {
		return answer{http.StatusOK, plan.Offsets}, err
	}

	ctx := context.WithoutCancel(r.Context())
	was := a.stateAsked(ctx, c.settings.Name)
	plan, err = a.stopAndMove(ctx, c, move)
	switch plan.Unrestored = a.restore(ctx, c.settings.Name, was); {
	case err != nil && plan.Unrestored != "":
		return answer{}, refuse(failed(err).code, "%v; %s", err, plan.Unrestored)
	case err != nil:
		return answer{}, err
	case was != status.Running:
		plan.notice("the connector was %s, and stays so until holdfast resume %s", was, c.settings.Name)
	}
	return ok(plan.Offsets)
}

func (a *api) stopAndMove(ctx context.Context, c connector, move Move) (plan movePlan, err error) {
	stopped, err := a.stopForMove(ctx, c)
	if err == nil {
		err = a.awaitEmptyGroup(c, stopped.Workers)
	}
	if err != nil {
		return plan, err
	}
	err = a.withKafkaOf(ctx, c, func(ctx context.Context, client *kafka.Client) (err error) {
		// The drain has moved the commits on, so the plan is made again.
		if plan, err = planMove(ctx, client, c.settings, move); err != nil {
			return err
		}
		return client.AlterGroupOffsets(ctx, c.settings.Group, plan.commits, nil)
	})
	if plan.Moved = err == nil; plan.Moved {
		for _, p := range plan.Partitions {
			a.worker.Log.Warn("an operator has moved a partition's offset", "connector", c.settings.Name, "topic", p.Topic, "partition", p.Partition,
				"from", *cmp.Or(p.Committed, new(int64(-1))), "to", *p.To, "skipped", p.Skipped, "repeated", p.Repeated)
		}
	}
	return plan, err
}

// stopForMove waits for no other worker's drain once this one is stopping, so that it has time to undo the stop.
func (a *api) stopForMove(ctx context.Context, c connector) (status.Changed, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.running, cancel)()
	if f := a.fleetOf(ctx); f != nil {
		return f.StopFor(ctx, c.settings.Name, c.cfg.ShutdownTimeout+c.cfg.KafkaOf(c.settings).SessionTimeout+moveMargin)
	}
	return status.Changed{}, a.worker.Suspend(c.settings.Name)
}

// awaitEmptyGroup removes the static members of the workers that have stopped. Any other static
// member may have stopped too, so it gets its session's time to expire.
func (a *api) awaitEmptyGroup(c connector, stopped []status.Outcome) error {
	settings, began := c.cfg.KafkaOf(c.settings), time.Now()
	isOurs := func(m kafka.Member) bool {
		return m.InstanceID == settings.InstanceID || slices.ContainsFunc(stopped, func(o status.Outcome) bool { return o.OK && o.Worker == m.InstanceID })
	}
	err := a.withClient(a.running, settings, settings.SessionTimeout+offsetsTimeout, func(ctx context.Context, client *kafka.Client) error {
		for {
			members, err := client.Workers(ctx, c.settings.Group)
			if err != nil || len(members) == 0 {
				return err
			}
			patience := leaveGrace + settings.SessionTimeout
			for _, m := range members {
				if m.InstanceID == "" {
					patience = leaveGrace
				} else if isOurs(m) {
					_ = client.RemoveMember(ctx, c.settings.Group, m) // it is then waited for like any other
				}
			}
			if time.Since(began) > patience || !sleep.For(ctx, memberInterval) {
				return groupInUse(c, members)
			}
		}
	})
	if err != nil && a.running.Err() != nil {
		return refuse(http.StatusServiceUnavailable, "this worker is stopping; no offset has changed")
	}
	return err
}

func groupInUse(c connector, members []kafka.Member) error {
	var names []string
	for _, m := range members {
		names = append(names, fmt.Sprintf("%s at %s", cmp.Or(m.InstanceID, m.ClientID), strings.TrimPrefix(m.Host, "/")))
	}
	return refuse(http.StatusConflict, "the group %s has a member that this worker cannot stop, among %.1000s; stop the connector on each worker that shares no fleet with this one, "+
		"or wait %v for one that has died; no offset has changed", c.settings.Group, strings.Join(names, ", "), c.cfg.KafkaOf(c.settings).SessionTimeout)
}

// restore undoes a move's stop, unless someone has set another state meanwhile. It says why if it cannot.
func (a *api) restore(ctx context.Context, name string, was status.State) (unrestored string) {
	if was == status.Stopped || a.stateAsked(ctx, name) != was {
		return ""
	}
	changed, err := a.setState(ctx, name, was)
	if errors.Is(err, supervisor.ErrPausedInFile) {
		return ""
	}
	why := failures(slices.DeleteFunc(changed.Workers, func(o status.Outcome) bool {
		return strings.Contains(o.Message, supervisor.ErrPausedInFile.Error())
	}))
	if err != nil {
		why = err.Error()
	} else if why == "" {
		return ""
	}
	command := map[status.State]string{status.Running: "resume", status.Paused: "pause"}[was]
	return fmt.Sprintf("the connector may still be stopped (%s); run holdfast %s %s", why, command, name)
}
