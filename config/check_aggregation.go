package config

import (
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/internal/options"
)

const (
	// contentMaxWait is the least max_wait, if that is unset, of a buffer that closes by content.
	contentMaxWait = time.Hour
	longestMaxWait = 168 * time.Hour

	mostRecords = 10_000_000
	// A batch in memory goes to its sink in one call.
	mostBytesInMemory = 1 << 30
	mostBytesSpooled  = 16 << 30
)

// aggregationAsTyped returns the keys that the user gave a connector's aggregation.
func aggregationAsTyped(tree map[string]any, connector int) map[string]any {
	return sectionAsTyped(tree, connector, "aggregation")
}

// complete replaces the defaults that would keep another setting from taking effect.
func (a *Aggregation) complete(typed map[string]any, hasSpool bool) {
	if _, given := typed["max_records"]; !given && a.FileSize > 0 {
		a.MaxRecords = mostRecords
	}
	if _, given := typed["max_bytes"]; !given && a.FileSize > 0 {
		if a.MaxBytes = mostBytesInMemory; hasSpool {
			a.MaxBytes = mostBytesSpooled
		}
	}
	if _, given := typed["max_wait"]; !given && (a.CloseWhen != nil || a.MaxIdle > 0) {
		a.MaxWait = min(max(contentMaxWait, 10*a.MaxIdle), longestMaxWait)
	}
	if _, given := typed["strategy"]; !given && a.Merge != nil {
		a.Strategy = "merge"
	}
	if _, given := typed["max_records"]; !given && (a.CloseWhen != nil || a.MaxIdle > 0) && a.Strategy != "keep_all" && a.Strategy != "latest_per_key" {
		a.MaxRecords = mostRecords // or a large group would give two results that each seem whole
	}
}

// checkAggregation knows only the strategies that it names. Any other may be a program's own.
func (f *findings) checkAggregation(c *Connector, typed map[string]any, path []string) {
	a := c.Aggregation
	for _, key := range []string{"close_when", "merge"} {
		if value, given := typed[key]; given && value == nil {
			f.report(at(path, key), "has no value; give it an expression, or remove it")
		}
	}
	_, hasBatch := typed["batch"]
	switch {
	case f.doubtful(at(path, "strategy")):
	case a.Strategy == "merge" && a.Merge == nil && !f.doubtful(at(path, "merge")):
		f.report(at(path, "merge"), "is required with strategy: merge; give it an expression over records, such as 'map(records, .value)'")
	case a.Strategy != "merge" && a.Merge != nil && options.Suggest(a.Strategy, []string{"merge"}) != "":
		f.report(at(path, "strategy"), `is %.80q, which does not take the key merge; did you mean "merge"?`, a.Strategy)
	case a.Strategy != "merge" && a.Merge != nil:
		f.report(at(path, "merge"), "has no effect with the strategy %.80s; remove it, or set strategy: merge", a.Strategy)
	case hasBatch && slices.Contains([]string{"keep_all", "latest_per_key"}, a.Strategy) && !f.doubtful(at(path, "merge")):
		f.report(at(path, "batch"), "gathers merged records, so it has no effect with the strategy %s; set aggregation.max_records and max_wait instead", a.Strategy)
	}
	if c.Sink.Plugin == "postgres" && c.Sink.Config["mode"] == "mirror" && a.Strategy != "keep_all" && !f.doubtful(at(path, "strategy")) {
		f.report(at(path, "strategy"), "cannot be %.80s in a mirror, which needs every event, as a later one may leave out a large value; remove it", a.Strategy)
	}
	if a.MaxIdle > 0 && a.MaxWait <= a.MaxIdle && !f.doubtful(at(path, "max_wait")) {
		f.report(at(path, "max_idle"), "is %s, but max_wait closes every buffer within %s; lower it, or raise or remove max_wait",
			options.FormatDuration(a.MaxIdle), options.FormatDuration(a.MaxWait))
	}
	if a.Dedupe != nil && c.Delivery.Guarantee == "exactly_once" {
		f.report(at(path, "dedupe"), "cannot be used with exactly_once, since which records it drops depends on memory that a partition's next owner lacks; remove one")
	}
}

func (f *findings) checkSizesInMemory(a Aggregation, path []string) {
	const needsSpool = "must be at most 1GiB without a spool; lower it, or set spool.dir"
	if a.MaxBytes > mostBytesInMemory {
		f.report(at(path, "max_bytes"), needsSpool)
	}
	if a.FileSize > mostBytesInMemory {
		f.report(at(path, "file_size"), needsSpool)
	}
}
