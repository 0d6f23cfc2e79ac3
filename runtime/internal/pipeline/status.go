package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/meter"
	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// rateSamples is how many seconds the rate is averaged over.
const rateSamples = 10

// ErrNotRunning is why Skip refuses before a pipeline has started, and once it has begun to end.
var ErrNotRunning = errors.New("the connector is not running")

// report is what is kept only to be shown.
type report struct {
	samples       []sample
	recentLetters []status.DeadLetter
	letterLog     logLimit
	// atFailure keeps the holds that a failure left, after the partitions go.
	atFailure   []status.Partition
	outages     []status.Outage
	throttle    throttle
	earlyCloses [len(earlyCloses)]watchedCount
	forgotten   watchedCount
}

type sample struct {
	at      time.Time
	settled int64
}

// sampleRate also notices what begins or ends while no one asks for a status.
func (p *Pipeline) sampleRate(ctx context.Context) error {
	for running := true; running; running = sleep.For(ctx, time.Second) {
		// The pump after this is needed too. It resumes writing after a rejoin that
		// changed no partition, and wakes a reader for a chunk that has waited too long.
		p.locked(func(now time.Time) {
			samples := append(p.report.samples, sample{now, p.totals.Settled()})
			p.report.samples = samples[max(len(samples)-rateSamples, 0):]
			if p.state == status.Running && p.err == nil {
				p.outages(now)
				p.watchCounts(now)
				p.reportSpool()
			}
		})
	}
	return nil
}

// Status reports on the connector, during its run or after it.
func (p *Pipeline) Status() status.Connector {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, c := time.Now(), p.spec.Connector
	s := status.Connector{
		Name: c.Name, Group: c.Group, Topics: c.Topics, TopicsRegex: c.TopicsRegex,
		Plugin: c.Sink.Plugin, PluginVersion: p.plugin.Version, DLQTopic: c.DLQ.Topic,
		State: p.state, MemoryLimitBytes: p.memory.Load(),
		Partitions: []status.Partition{}, Instances: []status.Instance{},
		RecentDeadLetters: slices.Clone(p.report.recentLetters),
	}
	slices.Reverse(s.RecentDeadLetters)
	if p.sink != nil {
		s.Instances = withoutOrderlyExits(p.sink.Status())
	}
	if p.engine != nil {
		s.BufferedBytes, s.InFlightBatches = p.engine.Usage()
		s.BufferedBytes += p.chunks.Bytes()
		s.SpooledBytes, _ = p.engine.Spooled()
	}
	if p.err != nil {
		p.addFailure(&s)
	} else if p.engine != nil {
		p.addProgress(now, &s)
	}
	s.Totals = p.totals.Clone()
	p.addPluginMetrics(&s)
	s.Conclude()
	return s
}

// metricsNotice quotes nothing of the plugin's, as a fleet shares notices.
const metricsNotice = "some of the plugin's metrics are left out, as they break a limit or it does not give them; the worker's log says which"

func (p *Pipeline) addPluginMetrics(s *status.Connector) {
	table := new(plugins.Metrics)
	if publisher, started := p.sink.(interface{ Metrics() *plugins.Metrics }); started {
		table = publisher.Metrics()
	}
	s.PluginMetrics = table.Samples(p.spec.Totals.PluginCounters)
	s.Totals.PluginCounters = meter.Counters(s.PluginMetrics)
	if table.Problem() != nil {
		s.Notices = append(s.Notices, metricsNotice)
	}
}

// withoutOrderlyExits leaves out the clean exit of a process that the worker closed. One that ends
// by itself has that as its error until it is up again.
func withoutOrderlyExits(instances []status.Instance) []status.Instance {
	for n := range instances {
		i := &instances[n]
		clean := strings.HasPrefix(i.LastExit, "exit status 0") || i.LastExit == "the sink has ended" // the latter is an embedded sink's
		if clean && !i.Up && !strings.Contains(i.Error, i.LastExit) {
			i.LastExit, i.LastExitTime = "", time.Time{}
		}
	}
	return instances
}

func (p *Pipeline) addFailure(s *status.Connector) {
	s.State, s.Error = status.Failed, p.err.Error()
	for _, part := range p.report.atFailure {
		// A record that only waited in its buffer says nothing of the failure.
		if part.Hold != nil && part.Hold.Stage != status.StageBuffer {
			s.HeldAtFailure = append(s.HeldAtFailure, status.PartitionHold{Topic: part.Topic, Partition: part.Partition, Hold: *part.Hold})
		}
	}
}

func (p *Pipeline) addProgress(now time.Time, s *status.Connector) {
	s.Partitions = p.partitionStatus(now)
	if p.state == status.Running {
		if p.paused {
			s.State = status.Paused
		}
		s.Joined = p.group.Joined() && p.troubles.lasting("group") == 0
		s.Stalled = max(p.troubles.lasting("fetch"), p.troubles.lasting("commit")) >= p.spec.Connector.StallAfter
		s.Troubles, s.Outages = p.troubles.list(), p.outages(now)
		if err := p.fetcher.Doubt(); err != nil {
			s.Troubles = append(s.Troubles, "lag: "+err.Error())
		}
		if len(p.report.samples) > 0 {
			oldest := p.report.samples[0]
			s.Rate = float64(p.totals.Settled()-oldest.settled) / max(now.Sub(oldest.at).Seconds(), 1)
		}
		s.Pace = new(p.engine.Pace(now))
		p.addNotices(now, s)
	}
	p.addLag(s)
	for _, part := range s.Partitions {
		s.Stalled = s.Stalled || part.Stalled
		if part.Hold != nil {
			s.OldestUnsettledSeconds = max(s.OldestUnsettledSeconds, part.Hold.Seconds)
		}
	}
}

func compareNames(a, b connectors.TopicPartition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

func (p *Pipeline) partitionStatus(now time.Time) []status.Partition {
	patience := p.spec.Connector.StallAfter
	all := []status.Partition{}
	shown := map[connectors.TopicPartition]*partition{}
	for _, part := range p.byHandle {
		if shown[part.TopicPartition] == nil || p.owns(part) {
			shown[part.TopicPartition] = part
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(shown), compareNames) {
		part := shown[name]
		s := p.engine.Status(now, part.handle, patience)
		p.addPartitionLag(now, part, &s)
		if waited := now.Sub(part.outage.since); s.Hold == nil && part.outage.err != nil {
			s.Stalled = waited >= patience
			s.Hold = &status.Hold{
				Offset: s.Held, Stage: status.StageIntake, Seconds: waited.Seconds(),
				WaitingFor: part.outage.awaits + ", after: " + part.outage.err.Error(), Advice: part.outage.advice,
			}
		}
		all = append(all, s)
	}
	return all
}

// Why adds the hot keys and the group's other owners to the status. If Kafka
// does not answer before ctx ends, the owners are left out.
func (p *Pipeline) Why(ctx context.Context) (why status.Why) {
	p.mu.Lock()
	running := p.state == status.Running && p.err == nil
	if running {
		why.HotKeys = p.engine.HotKeys()
	}
	p.mu.Unlock()
	var (
		members []kafka.Member
		err     error
	)
	if running {
		members, err = p.client.GroupMembers(ctx, p.spec.Connector.Group)
	}
	why.Connector = p.Status() // after the wait, so that it is current
	if err != nil {
		why.Troubles = append(why.Troubles, "the group's other members are not known: "+err.Error())
	}
	for _, member := range members {
		for _, name := range member.Partitions {
			if member.ID != p.group.MemberID() {
				why.Elsewhere = append(why.Elsewhere, status.Owner{Topic: name.Topic, Partition: name.Partition, Member: cmp.Or(member.InstanceID, member.ID), Host: member.Host})
			}
		}
	}
	slices.SortFunc(why.Elsewhere, func(a, b status.Owner) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return why
}

// Skip sends the record that holds a partition, or its batch, to the DLQ, or ends the outages.
func (p *Pipeline) Skip(request status.Skip) (skipped status.Skipped, err error) {
	p.locked(func(now time.Time) {
		part := p.partitions[connectors.TopicPartition{Topic: request.Topic, Partition: request.Partition}]
		switch {
		case p.err != nil || p.state != status.Running:
			err = ErrNotRunning
		case request.Held:
			err = p.releaseHeld(now)
		case part == nil || part.handle == nil:
			err = fmt.Errorf("this worker does not own %s/%d; holdfast why names its owner", request.Topic, request.Partition)
		default:
			skipped, err = p.engine.Skip(now, part.handle, request.Offset, request.Batch)
		}
	})
	if err == nil && !request.Held {
		if !skipped.Pending {
			p.troubles.report("sink", nil) // any other batch that is failing reports it again
		}
		p.log.Warn("an operator skipped records", "topic", request.Topic, "partition", request.Partition, "offset", request.Offset, "records", skipped.Records)
	}
	return skipped, err
}
