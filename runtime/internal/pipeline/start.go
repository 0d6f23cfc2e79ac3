package pipeline

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/decode"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
	"github.com/holdfast-sink/holdfast/runtime/internal/prepare"
	"github.com/holdfast-sink/holdfast/runtime/internal/sinks"
)

const (
	// Readers decompress, decode and transform. Beyond usualReaders, each needs memoryPerReader
	// of the connector's share, so that many small connectors do not each keep one for every core.
	usualReaders    = 8
	memoryPerReader = 4 << 20
	// metadataLimitPatience lets a new cluster elect a coordinator.
	metadataLimitPatience = 10 * time.Second
)

func (p *Pipeline) start(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	plan, problems := prepare.Compile(p.spec.Connector, p.spec.Parts)
	if len(problems) > 0 {
		// The settings were checked when they were loaded, so a secret has changed, and the message may quote it.
		setting := origin.ErrorAt(&config.Config{}, problems[0].Path, "").Path
		return fmt.Errorf("%s is not valid with what its ${file:PATH} now holds; the reason may quote a secret, so only holdfast validate gives it", setting)
	}
	preparers, err := p.newPreparers(plan)
	if err != nil {
		return err
	}
	group, err := p.groupConfig()
	if err != nil {
		return err
	}
	p.locked(func(time.Time) { group.ReadBefore = maps.Clone(p.history.topicIDs) })
	// The group is joined only once the sink is open, so a worker whose sink does not work takes no partitions.
	info, err := p.openSink(ctx, plan)
	if err != nil {
		return err
	}
	connected, err := p.newCluster(group, (*membership)(p), p.fetchConfig(group.ReadCommitted))
	if err != nil {
		return err
	}
	cfg := plan.EngineConfig(p.spec.Connector)
	if cfg.Merger != nil {
		cfg.MetadataLimit = p.metadataLimit(ctx, connected.client)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.cluster, p.plan, p.readers = connected, plan, len(preparers)
	cfg.SinglePartition, cfg.Memory, cfg.Totals = info.SinglePartition, p.engineBudget(), &p.totals
	cfg.Rejections, cfg.TakesPieces = &p.history.sinkRejections, info.TakesPieces
	cfg.MergesInTasks, cfg.LazyIDs = true, true
	p.useSpool(&cfg)
	plan.CarryOn(&p.history.registryRejections)
	p.plugin, p.state, p.engine = info, status.Running, delivery.New(cfg, time.Now())

	for _, run := range []func(context.Context) error{p.group.Run, p.fetcher.Run, p.receiveChunks, p.commitRegularly, p.postLetters, p.sampleRate, p.checkUnwatched} {
		p.goroutines.Go(func() {
			if err := run(p.working); err != nil && p.working.Err() == nil {
				p.fail(err)
			}
		})
	}
	for _, preparer := range preparers {
		p.goroutines.Go(func() { p.readChunks(preparer) })
	}
	return nil
}

// FetchCuts finds the sizes in kafka.fetch that a connector with this much memory cannot reach.
func FetchCuts(fetch config.Fetch, memory int64) []kafka.FetchCut {
	return kafka.FetchCuts(fetch, fetchShare(memory))
}

func (p *Pipeline) fetchConfig(readCommitted bool) kafka.FetchConfig {
	for _, cut := range FetchCuts(p.spec.Kafka.Fetch, p.memory.Load()) {
		p.log.Warn("kafka.fetch." + cut.Key + ": " + cut.Message)
	}
	return kafka.FetchConfig{
		ReadCommitted: readCommitted, Rack: p.spec.Kafka.ClientRack, Tuning: p.spec.Kafka.Fetch,
		MaxBytes: p.fetchBudget, OnTrouble: p.troubles.reporter("fetch"), OnThrottle: p.throttled,
	}
}

// metadataLimit asks the brokers how much a commit can hold, which bounds the span of the open groups.
func (p *Pipeline) metadataLimit(ctx context.Context, brokers client) int {
	asking, cancel := context.WithTimeout(ctx, metadataLimitPatience)
	defer cancel()
	limit, err := brokers.MetadataLimit(asking, p.spec.Connector.Group)
	if err != nil && ctx.Err() == nil {
		p.log.Warn("could not read the brokers' offset.metadata.max.bytes; their default is assumed until the connector restarts", "error", err)
	}
	return limit
}

func (p *Pipeline) openSink(ctx context.Context, plan *prepare.Plan) (plugins.Info, error) {
	started, err := p.startSink(plan.Schemas)
	if err != nil {
		return plugins.Info{}, err
	}
	p.locked(func(time.Time) { p.sink = started })

	c := p.spec.Connector
	info, err := started.Ready(ctx)
	if err == nil && c.Delivery.Guarantee == "exactly_once" && !info.Idempotent {
		err = sinks.ErrNotIdempotent
	}
	if err != nil {
		return info, fmt.Errorf("open the %s sink: %w", c.Sink.Plugin, err)
	}
	return info, nil
}

func readersFor(cores int, memory int64) int {
	return min(cores, max(int(memory/memoryPerReader), usualReaders))
}

func (p *Pipeline) newPreparers(plan *prepare.Plan) ([]*prepare.Preparer, error) {
	registry, err := decode.NewRegistry(p.spec.Kafka.SchemaRegistry)
	if err != nil {
		return nil, err
	}
	preparers := make([]*prepare.Preparer, readersFor(runtime.GOMAXPROCS(0), p.memory.Load()))
	for i := range preparers {
		if preparers[i], err = plan.NewPreparer(registry); err != nil {
			return nil, err
		}
	}
	return preparers, nil
}

func (p *Pipeline) groupConfig() (kafka.GroupConfig, error) {
	c := p.spec.Connector
	group := kafka.GroupConfig{
		Name: c.Group, Topics: c.Topics, Exclude: []string{c.DLQ.Topic},
		StartFromLatest: c.StartFrom == "latest",
		ReadCommitted:   c.Isolation == "read_committed",
		NeedsFencing:    c.Delivery.Guarantee == "exactly_once",
		OnDeleted:       p.deleted,
		OnTrouble:       p.troubles.reporter("group"),
	}
	if c.TopicsRegex != "" {
		var err error
		if group.Regex, err = regexp.Compile("^(?:" + c.TopicsRegex + ")$"); err != nil {
			return group, fmt.Errorf("topics_regex: %w", err)
		}
	}
	return group, nil
}
