package config

import (
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
)

// evenWrites is how many batches a rate limit is spread over, where their size is left open.
const evenWrites = 10

// batchSize is a setting that bounds what one write counts for under a rate limit.
type batchSize struct {
	// key is its path under aggregation, and limitKey that of its limit under rate_limit.
	key, limitKey string
	typed         bool
	value, limit  int64
	set           func(int64)
}

// batchSizes leaves out the size of a group that is merged, since a lower one would change the results.
func (c *Connector) batchSizes(typed map[string]any) []batchSize {
	a, l := &c.Aggregation, c.Delivery.RateLimit
	if a.Strategy != "keep_all" && a.Strategy != "latest_per_key" {
		batch, _ := typed["batch"].(map[string]any)
		return []batchSize{{"batch.max_records", "records", batch["max_records"] != nil, int64(a.Batch.MaxRecords), l.Records, func(n int64) { a.Batch.MaxRecords = int(n) }}}
	}
	return []batchSize{
		{"max_records", "records", typed["max_records"] != nil, int64(a.MaxRecords), l.Records, func(n int64) { a.MaxRecords = int(n) }},
		{"max_bytes", "bytes", typed["max_bytes"] != nil, int64(a.MaxBytes), int64(l.Bytes), func(n int64) { a.MaxBytes = connectors.ByteSize(n) }},
		{"file_size", "bytes", true, int64(a.FileSize), int64(l.Bytes), nil},
	}
}

// fitRateLimit lowers the default sizes of a batch, so that a rate limit is spent evenly.
func (c *Connector) fitRateLimit(typed map[string]any) {
	l := c.Delivery.RateLimit
	if l == nil {
		return
	}
	writes := int64(evenWrites)
	if c.Aggregation.FileSize > 0 {
		writes = 1
	} else if l.Writes > 0 {
		writes = min(writes, l.Writes)
	}
	for _, size := range c.batchSizes(typed) {
		if !size.typed && size.limit > 0 {
			size.set(min(size.value, max(size.limit/writes, 1)))
		}
	}
}

func (f *findings) checkRateLimit(c *Connector, typed map[string]any, path []string) {
	l, limitPath := c.Delivery.RateLimit, at(path, "delivery", "rate_limit")
	if l == nil {
		return
	}
	if l.Writes == 0 && l.Records == 0 && l.Bytes == 0 && !f.doubtful(at(limitPath, "writes")) && !f.doubtful(at(limitPath, "records")) && !f.doubtful(at(limitPath, "bytes")) {
		f.missing(limitPath, "needs writes, records or bytes, as in {writes: 10, per: 1s}")
	}
	for _, size := range c.batchSizes(typed) {
		if size.limit > 0 && size.value > size.limit {
			f.report(at(at(path, "aggregation"), strings.Split(size.key, ".")...),
				"lets one batch pass delivery.rate_limit.%s; lower or remove it, or raise that limit and its per together", size.limitKey)
		}
	}
}

// checkBareNumbers shows what to write for two settings that other tools give as a number.
// It runs before decoding, whose more general errors for them are then left out.
func (f *findings) checkBareNumbers(tree map[string]any) {
	list, _ := tree["connectors"].([]any)
	for i := range list {
		typed, path := sectionAsTyped(tree, i, "delivery"), []string{"connectors", index(i), "delivery"}
		if limit := typed["rate_limit"]; limit != nil {
			if _, isMapping := limit.(map[string]any); !isMapping {
				n, _ := countOr(limit, 100)
				f.report(at(path, "rate_limit"), "must say what it counts; write {writes: %d, per: 1s} for batches or {records: %[1]d, per: 1s} for records, or remove it for no limit", n)
			}
		}
		if n, isCount := countOr(typed["concurrency"], 0); isCount {
			f.report(at(path, "concurrency"), "must be fixed or adaptive; for %d batches at once, write max_in_flight: %[1]d instead", n)
		}
	}
}

// countOr returns a node's value if it is a whole number above 0.
func countOr(node any, otherwise int) (n int, isCount bool) {
	text, _ := options.Text(node)
	if n, err := strconv.Atoi(text); err == nil && n > 0 {
		return n, true
	}
	return otherwise, false
}
