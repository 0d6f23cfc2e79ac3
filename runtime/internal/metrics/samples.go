package metrics

import (
	"runtime"
	"strconv"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// Every state and stage is always shown, so that rate() sees a first increase.
var (
	states = []status.State{status.Starting, status.Running, status.Paused, status.Stopping, status.Stopped, status.Failed}
	stages = []status.Stage{
		status.StageIntake, status.StageBuffer, status.StageOrdering, status.StageSeal,
		status.StageSlot, status.StageSink, status.StageBackoff, status.StageDLQ,
	}
)

func (s scrape) worker(w *status.Worker) {
	s.put(buildInfo, 1, w.Version, runtime.Version())
	s.count(configProblems, int64(len(w.Problems)))
	if w.Spool != nil {
		s.count(spoolUsed, w.Spool.UsedBytes)
		s.count(spoolLimit, w.Spool.LimitBytes)
	}
	if w.Fleet != nil {
		s.fleet(w.Fleet)
	}
}

func (s scrape) fleet(f *status.Fleet) {
	silent := 0
	for _, member := range f.Workers {
		if member.Silent {
			silent++
		}
	}
	s.count(fleetWorkers, int64(len(f.Workers)-silent), "reporting")
	s.count(fleetWorkers, int64(silent), "silent")
	s.flag(fleetReachable, f.Error == "")
	s.count(fleetDiffering, int64(len(f.Differing)))
}

func (s scrape) connector(c *status.Connector) {
	s.put(connectorInfo, 1, c.Group, c.Plugin, c.PluginVersion)
	for _, candidate := range status.Conditions {
		s.flag(condition, c.Condition == candidate, string(candidate))
	}
	for _, candidate := range states {
		s.flag(state, c.State == candidate, string(candidate))
	}
	s.flag(ready, c.Ready)
	s.flag(stalled, c.Stalled)
	s.flag(lagOfGroup, c.LagOfGroup)
	if c.LagAgeSeconds != nil {
		s.count(lag, c.Lag)
		s.put(lagAge, *c.LagAgeSeconds)
	}
	s.put(oldest, c.OldestUnsettledSeconds)
	s.count(buffered, c.BufferedBytes)
	s.count(memoryLimit, c.MemoryLimitBytes)
	s.count(spooled, c.SpooledBytes)
	s.count(inFlight, int64(c.InFlightBatches))
	if c.Pace != nil {
		s.count(inFlightLimit, int64(c.Pace.InFlightLimit))
		s.put(quota, c.Pace.WritesPerSecond)
		s.flag(rateLimited, c.Pace.RateLimited)
		for _, reason := range status.LimitReasons {
			s.flag(limitReason, c.Pace.Reason == reason, reason)
		}
	}
	for i, instance := range c.Instances {
		// Prometheus has its own use for a label named instance.
		process := s.with(strconv.Itoa(i))
		process.flag(pluginUp, instance.Up)
		process.count(pluginBacklog, instance.Backlog)
		process.count(pluginRestarts, int64(instance.Restarts))
	}
}

func (s scrape) failure(now time.Time, f *status.Failure) {
	s.flag(needsOperator, f != nil && f.Manual)
	if f == nil {
		return
	}
	s.put(failedFor, now.Sub(f.Since).Seconds())
	if !f.NextAttempt.IsZero() {
		s.put(nextAttempt, max(f.NextAttempt.Sub(now), 0).Seconds())
	}
}

func (s scrape) outages(current []status.Outage) {
	ages := map[string]float64{"sink": 0, "registry": 0}
	for _, outage := range current {
		ages[outage.Source] = outage.Seconds
	}
	for source, age := range ages {
		s.put(outageAge, age, source)
	}
}

func (s scrape) totals(t *status.Totals) {
	s.count(recordsRead, t.Read)
	s.count(records, t.Delivered, "delivered")
	s.count(records, t.Replaced, "replaced")
	s.count(records, t.Dropped, "dropped")
	s.count(records, t.Deduplicated, "deduplicated")
	s.count(records, t.DeadLettered, "dead_lettered")
	s.count(records, t.Remembered, "remembered")
	s.count(records, t.Abandoned, "abandoned")
	s.count(unsettled, t.Unsettled())

	for _, reason := range status.CloseReasons {
		s.count(batchesClosed, t.BatchesClosed[reason], string(reason))
	}
	s.histogram(batchRecords, t.BatchRecords)
	s.histogram(batchBytes, t.BatchBytes)
	s.histogram(writeTime, t.WriteSeconds)
	s.histogram(residence, t.ResidenceSeconds)
	for _, stage := range stages {
		s.put(stageTime, t.StageSeconds[stage], string(stage))
	}

	s.count(idsForgotten, t.IDsForgotten)
	s.count(retries, t.Retries)
	s.count(splits, t.Splits)
	s.count(dlqFailures, t.DLQFailures)
	s.count(commits, t.Commits)
	s.count(commitFailures, t.CommitFailures)
	s.count(spoolFailures, t.SpoolFailures)
	s.count(spoolDamaged, t.SpoolDamaged)
	s.count(logGone, t.LogGone)
	s.count(restarts, t.Restarts)
	s.count(outages, t.Outages)
	s.put(throttled, t.ThrottledSeconds)
}

func (s scrape) partition(p status.Partition) {
	s = s.with(p.Topic, strconv.Itoa(int(p.Partition)))
	if p.Committed >= 0 {
		s.count(committedOffset, p.Committed)
	}
	s.count(heldOffset, p.Held)
	if p.End >= 0 {
		s.count(endOffset, p.End)
	}
	if p.LagAgeSeconds != nil {
		s.count(partitionLag, p.Lag)
	}
	var age float64
	if p.Hold != nil {
		age = p.Hold.Seconds
	}
	s.put(partitionOldest, age)
	s.flag(partitionStalled, p.Stalled)
}
