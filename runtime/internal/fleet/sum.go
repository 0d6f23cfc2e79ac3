package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

const maxRecentLetters = 20

// worstFirst orders the conditions. A paused worker keeps its partitions still, but a stopped one hands them to the others.
var worstFirst = []status.Condition{
	status.Condition(status.Failed), status.Holding, status.Stalled, status.Joining, status.Condition(status.Starting),
	status.Condition(status.Stopping), status.Condition(status.Paused), status.Condition(status.Running), status.Condition(status.Stopped),
}

type place struct {
	topic     string
	partition int32
}

// sum makes one connector of its tasks. Those that are silent are listed, and count for nothing.
func sum(tasks []status.Task, measured supervisor.Lag) status.Connector {
	live := slices.DeleteFunc(slices.Clone(tasks), func(t status.Task) bool { return t.Silent })
	worst := tasks[0]
	if len(live) > 0 {
		worst = slices.MinFunc(live, func(a, b status.Task) int {
			return cmp.Compare(slices.Index(worstFirst, a.Condition), slices.Index(worstFirst, b.Condition))
		})
	}
	c := status.Connector{
		Name: worst.Name, Group: worst.Group, Topics: worst.Topics, TopicsRegex: worst.TopicsRegex,
		Plugin: worst.Plugin, PluginVersion: worst.PluginVersion, DLQTopic: worst.DLQTopic,
		State: worst.State, Failure: worst.Failure, Joined: worst.Joined,
		Totals: *status.NewTotals(), Partitions: partitionsOf(live), Instances: []status.Instance{}, Tasks: tasks,
	}
	if len(live) == 0 {
		c.State, c.Failure, c.Joined, c.Error = status.Failed, nil, false, "every worker that has it is silent"
	} else if worst.Error != "" {
		c.Error = sentences(live, func(t status.Task) []string { return []string{t.Error} }, worst.Error)[0]
	}
	c.Troubles = sentences(live, func(t status.Task) []string { return t.Troubles })
	c.Notices = sentences(live, func(t status.Task) []string { return t.Notices })
	for _, t := range live {
		add(&c, t)
	}
	slices.SortStableFunc(c.RecentDeadLetters, func(a, b status.DeadLetter) int { return b.Time.Compare(a.Time) })
	c.RecentDeadLetters = c.RecentDeadLetters[:min(len(c.RecentDeadLetters), maxRecentLetters)]
	addLag(&c, live, measured)
	c.Conclude()
	return c
}

func add(c *status.Connector, t status.Task) {
	c.Stalled = c.Stalled || t.Stalled
	c.Rate += t.Rate
	c.BufferedBytes += t.BufferedBytes
	c.MemoryLimitBytes += t.MemoryLimitBytes
	c.InFlightBatches += t.InFlightBatches
	c.SpooledBytes += t.SpooledBytes
	c.OldestUnsettledSeconds = max(c.OldestUnsettledSeconds, t.OldestUnsettledSeconds)
	c.GroupPartitions = max(c.GroupPartitions, t.GroupPartitions)
	c.Totals.Add(t.Totals)
	c.Outages = append(c.Outages, changed(t.Outages, func(o *status.Outage) { o.Worker = t.Worker })...)
	c.Instances = append(c.Instances, changed(t.Instances, func(i *status.Instance) { i.Worker = t.Worker })...)
	c.HeldAtFailure = append(c.HeldAtFailure, changed(t.HeldAtFailure, func(p *status.PartitionHold) { p.Worker = t.Worker })...)
	c.RecentDeadLetters = append(c.RecentDeadLetters, changed(t.RecentDeadLetters, func(l *status.DeadLetter) { l.Worker = t.Worker })...)
}

// sentences gives each of the tasks' texts once, after the workers that say it. With only, it gives just those.
func sentences(tasks []status.Task, of func(status.Task) []string, only ...string) (all []string) {
	sayers := map[string][]string{}
	for _, t := range tasks {
		for _, text := range of(t) {
			if sayers[text] == nil && (len(only) == 0 || slices.Contains(only, text)) {
				all = append(all, text)
			}
			sayers[text] = append(sayers[text], t.Worker)
		}
	}
	return changed(all, func(text *string) { *text = "on " + strings.Join(sayers[*text], ", ") + ": " + *text })
}

// partitionsOf takes a partition from the newest report that has it, since two do while it changes hands.
func partitionsOf(tasks []status.Task) []status.Partition {
	all, seen := []status.Partition{}, map[place]bool{}
	for _, t := range slices.SortedStableFunc(slices.Values(tasks), func(a, b status.Task) int { return cmp.Compare(a.AgeSeconds, b.AgeSeconds) }) {
		for _, p := range t.Partitions {
			if at := (place{p.Topic, p.Partition}); !seen[at] {
				seen[at], p.Worker = true, t.Worker
				all = append(all, p)
			}
		}
	}
	slices.SortFunc(all, func(a, b status.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return all
}

// unowned counts the partitions that no report has.
func unowned(c status.Connector) int { return max(c.GroupPartitions-len(c.Partitions), 0) }

func unownedNotice(c status.Connector, count int) string {
	return fmt.Sprintf("%d of its %d partitions belong to no worker that reports: they are changing hands, or their owner is silent or not in the fleet", count, c.GroupPartitions)
}

// addLag sums the partitions' lags only if every partition is there. Otherwise it takes the newest
// measurement of the whole group, or leaves the lag unknown.
func addLag(c *status.Connector, live []status.Task, measured supervisor.Lag) {
	if count := unowned(*c); count > 0 {
		c.Notices = append(c.Notices, unownedNotice(*c, count))
	} else if len(c.Partitions) > 0 {
		age := 0.0
		for _, p := range c.Partitions {
			if p.LagAgeSeconds == nil {
				c.Lag = 0
				return
			}
			c.Lag, age = c.Lag+p.Lag, max(age, *p.LagAgeSeconds)
		}
		c.LagAgeSeconds = &age
		return
	}
	for _, t := range live {
		if t.LagOfGroup && t.LagAgeSeconds != nil && (measured.AgeSeconds == nil || *t.LagAgeSeconds < *measured.AgeSeconds) {
			measured = supervisor.Lag{Records: t.Lag, AgeSeconds: t.LagAgeSeconds}
		}
	}
	c.Lag, c.LagAgeSeconds, c.LagOfGroup = measured.Records, measured.AgeSeconds, true
}
