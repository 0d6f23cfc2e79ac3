package fleet

import (
	"slices"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// task runs a connector of three partitions, and has a lag of 10 on each of these.
func task(worker string, age float64, partitions ...int32) status.Task {
	c := status.Connector{Name: "c", State: status.Running, Joined: true, GroupPartitions: 3, LagAgeSeconds: &age, Totals: status.Totals{Delivered: 1}}
	for _, p := range partitions {
		c.Partitions = append(c.Partitions, status.Partition{Topic: "t", Partition: p, Lag: 10, LagAgeSeconds: &age})
	}
	c.Conclude()
	return status.Task{Worker: worker, AgeSeconds: age, Connector: c}
}

func with(t status.Task, change func(*status.Task)) status.Task {
	change(&t)
	t.Conclude()
	return t
}

func TestASumNeverFlatters(t *testing.T) {
	const unknown = -1
	silent := func(t *status.Task) { t.Silent = true }
	in := func(state status.State) func(*status.Task) { return func(t *status.Task) { t.State = state } }
	failed := func(t *status.Task) {
		t.Failure, t.GroupPartitions, t.Lag, t.LagOfGroup = &status.Failure{}, 0, 77, true
	}
	for name, c := range map[string]struct {
		tasks    []status.Task
		measured supervisor.Lag
		want     status.Condition
		lag      int64
	}{
		"all is well":                  {tasks: []status.Task{task("a", 0, 0), task("b", 1, 1, 2)}, want: "running", lag: 30},
		"a partition changes hands":    {tasks: []status.Task{task("a", 0, 0, 1), task("b", 1, 1, 2)}, want: "running", lag: 30},
		"a peer is stalled":            {tasks: []status.Task{task("a", 0, 0), with(task("b", 1, 1, 2), func(t *status.Task) { t.Stalled = true })}, want: "stalled", lag: 30},
		"a peer is paused":             {tasks: []status.Task{task("a", 0, 0), with(task("b", 1, 1, 2), in(status.Paused))}, want: "paused", lag: 30},
		"a peer is stopped":            {tasks: []status.Task{task("a", 0, 0, 1, 2), with(task("b", 1), in(status.Stopped))}, want: "running", lag: 30},
		"a peer has failed":            {tasks: []status.Task{task("a", 0, 0), with(task("b", 1), failed)}, want: "failed", lag: 77},
		"a silent peer has partitions": {tasks: []status.Task{task("a", 0, 0), with(task("b", 20, 1, 2), silent)}, want: "running", lag: unknown},
		"a stranger has partitions":    {tasks: []status.Task{task("a", 0, 0)}, measured: supervisor.Lag{Records: 500, AgeSeconds: new(1.0)}, want: "running", lag: 500},
		"all are silent":               {tasks: []status.Task{with(task("b", 20, 0, 1, 2), silent)}, want: "failed", lag: unknown},
	} {
		got := sum(c.tasks, c.measured)
		if got.LagAgeSeconds == nil {
			got.Lag = unknown
		}
		if got.Condition != c.want || got.Lag != c.lag {
			t.Errorf("%s: it is %s with a lag of %d, want %s and %d", name, got.Condition, got.Lag, c.want, c.lag)
		}
	}
}

func TestASumSaysWhoseEachPartIs(t *testing.T) {
	troubled := func(t *status.Task) { t.Troubles = []string{"fetch: slow"} }
	c := sum([]status.Task{with(task("a", 2, 0, 1), troubled), task("b", 1, 1), with(task("c", 0, 2), troubled)}, supervisor.Lag{})
	var owners []string
	for _, p := range c.Partitions {
		owners = append(owners, p.Worker)
	}
	if !slices.Equal(owners, []string{"a", "b", "c"}) || !slices.Equal(c.Troubles, []string{"on a, c: fetch: slow"}) || c.Totals.Delivered != 3 || *c.LagAgeSeconds != 2 {
		t.Errorf("got %+v", c)
	}
}
