package pipeline

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// A notice outlasts its cause, which comes and goes, so that a person sees it at any moment.
const (
	throttleNoticeFor = 10 * time.Second
	earlyNoticeFor    = time.Minute // and max_wait more
)

// earlyCloses are the reasons for which a batch closes short of every limit that the config sets.
var earlyCloses = [...]struct {
	reason        status.CloseReason
	cause, advice string
}{
	{status.ClosedMemory, "for lack of memory", "raise memory_limit, or use fewer groups in aggregation.group_by"},
	{status.ClosedSpool, "as the spool is full or failing", "raise spool.limit, or free or mend its disk"},
	{status.ClosedMetadata, "to fit their seals in the commit's metadata", "use fewer groups in aggregation.group_by, or raise the brokers' offset.metadata.max.bytes"},
}

// watchedCount is a counter's last value, and when it last rose.
type watchedCount struct {
	count int64
	rose  time.Time
}

func (w *watchedCount) see(count int64, now time.Time) {
	if count > w.count {
		*w = watchedCount{count, now}
	}
}

// throttle is the latest pause that a broker's quota asked for.
type throttle struct {
	broker string
	pause  time.Duration
	until  time.Time
}

func (p *Pipeline) throttled(broker string, pause time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	until := time.Now().Add(pause)
	if added := min(until.Sub(p.report.throttle.until), pause); added > 0 {
		p.totals.ThrottledSeconds += added.Seconds()
		p.report.throttle = throttle{broker, pause, until}
	}
}

func (p *Pipeline) watchCounts(now time.Time) {
	for i, early := range earlyCloses {
		p.report.earlyCloses[i].see(p.totals.BatchesClosed[early.reason], now)
	}
	p.report.forgotten.see(p.totals.IDsForgotten, now)
}

// newReport starts from the counters of earlier runs, which are no news.
func newReport(totals status.Totals) (r report) {
	for i, early := range earlyCloses {
		r.earlyCloses[i].count = totals.BatchesClosed[early.reason]
	}
	r.forgotten.count = totals.IDsForgotten
	return r
}

// addNotices says what slows the connector. A buffer's advice assumes that it may fill, so that is replaced too.
func (p *Pipeline) addNotices(now time.Time, s *status.Connector) {
	if t := p.report.throttle; now.Sub(t.until) < throttleNoticeFor {
		s.Notices = append(s.Notices, fmt.Sprintf("a quota on broker %s pauses fetching, last for %s; raise consumer_byte_rate or request_percentage for this user or the client id %q",
			t.broker, t.pause, p.spec.Kafka.ClientID))
	}
	if s.Pace.DelayedSeconds > 0 {
		s.Notices = append(s.Notices, fmt.Sprintf("the destination has asked for a delay, so no write starts for %.0fs; if it has a quota, set delivery.rate_limit to no more than that, divided by the number of workers", math.Ceil(s.Pace.DelayedSeconds)))
	} else if s.Pace.RateLimited {
		s.Notices = append(s.Notices, "writes wait for delivery.rate_limit, which allows each worker "+rateLimitText(p.spec.Connector.Delivery.RateLimit))
	} else if rate := s.Pace.WritesPerSecond; rate > 0 {
		s.Notices = append(s.Notices, fmt.Sprintf("writes are spaced out to %.1f a second, as the destination has refused more; if it has a quota, delivery.rate_limit would spare it the refusals", rate))
	}
	p.watchCounts(now)
	if seen := p.report.forgotten; now.Sub(seen.rose) < earlyNoticeFor {
		s.Notices = append(s.Notices, fmt.Sprintf("dedupe is forgetting ids for lack of memory (%s so far), so repeats may be delivered; raise memory_limit, or shorten dedupe.window",
			humanize.Comma(seen.count)))
	}
	what := "batches are closing early"
	if p.spec.Connector.Aggregation.Merge != nil || p.spec.Parts.Strategies.Find(p.spec.Connector.Aggregation.Strategy) != nil {
		what = "merged records are partial, as groups are closing early"
	}
	for i, early := range earlyCloses {
		seen := p.report.earlyCloses[i]
		if now.Sub(seen.rose) >= earlyNoticeFor+p.spec.Connector.Aggregation.MaxWait {
			continue
		}
		if early.reason == status.ClosedMemory {
			early.advice += p.spoolAdvice()
		}
		s.Notices = append(s.Notices, fmt.Sprintf("%s %s (%s so far); %s", what, early.cause, humanize.Comma(seen.count), early.advice))
		for _, part := range s.Partitions {
			if part.Hold != nil && part.Hold.Stage == status.StageBuffer {
				part.Hold.Advice = "it may close early " + early.cause + "; " + early.advice
			}
		}
	}
}

// spoolAdvice adds to the advice for a lack of memory what a spool would do, or why it does not help.
func (p *Pipeline) spoolAdvice() string {
	switch {
	case p.spec.Spool == nil && p.maySpool:
		return ", or set spool.dir"
	case p.spec.Spool != nil && !p.maySpool:
		return "; a connector that merges, or has exactly_once with ordering: key, does not use the spool"
	case p.spec.Spool != nil && !p.plugin.TakesPieces:
		return "; its sink takes each batch whole, so one must fit in memory even with the spool"
	}
	return ""
}

// Room returns what a connector with this much memory may buffer before batches
// close early, and what it may have in flight. It follows the engine's budget.
func Room(memory int64) (buffers, inFlight int64) {
	budget := engineShare(memory)
	return budget - budget/8, max(budget/4, 8<<20)
}

// rateLimitText writes a limit as a config does.
func rateLimitText(l *config.RateLimit) string {
	text := "{"
	if l.Writes > 0 {
		text += fmt.Sprintf("writes: %d, ", l.Writes)
	}
	if l.Records > 0 {
		text += fmt.Sprintf("records: %d, ", l.Records)
	}
	if l.Bytes > 0 {
		text += fmt.Sprintf("bytes: %s, ", l.Bytes)
	}
	return fmt.Sprintf("%sper: %s}", text, l.Per)
}
