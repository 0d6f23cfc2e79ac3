package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/runtime/internal/pipeline"
)

// The file does not say how large records are, nor how many partitions and groups
// there are. The warnings assume these figures, which docs/operating.md states.
const (
	usualRecordBytes = 1 << 10
	usualPartitions  = 8
	usualGroups      = 32
)

// defaults returns a section as it is when left out. A limit that is left at its
// default was not chosen, so it matters less that it is not reached.
func defaults[T any]() (section T) {
	options.Decode(map[string]any{}, &section)
	return section
}

// overriddenLimits finds the limits that will not be reached, because another comes first.
func overriddenLimits(cfg *config.Config, traits []traits, only ...int) (warnings config.Errors) {
	for i, c := range connectorsAt(cfg, only) {
		share := int64(cfg.MemoryOf(c))
		warn := func(message string, path ...string) {
			if message != "" {
				warnings = append(warnings, config.Error(origin.ErrorAt(cfg, append([]string{"connectors", strconv.Itoa(i)}, path...), message)))
			}
		}
		spools := cfg.Spool != nil && traits[i].maySpool
		if spools {
			warn(spooledWarning(c.Aggregation, traits[i], int64(cfg.Spool.Limit), share), "aggregation", sizeKey(c.Aggregation))
		} else if warning := buffersWarning(c.Aggregation, share); warning != "" {
			warn(warning+spoolAdvice(cfg, traits[i]), "aggregation", sizeKey(c.Aggregation))
		}
		for _, cut := range fileSizeWarnings(c.Aggregation) {
			warn(cut.message, "aggregation", cut.key)
		}
		warn(omissionWarning(c), "transforms")
		warn(mergedBatchWarning(c.Aggregation), "aggregation", "batch", "max_records")
		warn(inFlightWarning(c, share, spools && traits[i].storesFiles), "delivery", "max_in_flight")
		if c.Sink.Instances > c.Delivery.MaxInFlight {
			warn(fmt.Sprintf("delivery.max_in_flight lets only %d of these %d processes write at once; raise it", c.Delivery.MaxInFlight, c.Sink.Instances), "sink", "instances")
		}
		if giveUp := c.Delivery.Retry.GiveUpAfter; giveUp > 0 && giveUp < c.DLQ.HoldFor && c.DLQ.HoldFor != defaults[config.DLQ]().HoldFor {
			warn(fmt.Sprintf("delivery.retry.give_up_after sends held records to the DLQ after %s; raise or remove it", options.FormatDuration(giveUp)), "dlq", "hold_for")
		}
		for _, warning := range fetchWarnings(cfg, c, i) {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}

// fetchWarnings are placed at the worker's settings, unless the connector's own make the difference.
func fetchWarnings(cfg *config.Config, c config.Connector, index int) (warnings config.Errors) {
	fetch, owner := cfg.KafkaOf(c).Fetch, []string(nil)
	if fetch != cfg.Kafka.Fetch || c.MemoryLimit > 0 {
		owner = []string{"connectors", strconv.Itoa(index)}
	}
	for _, cut := range pipeline.FetchCuts(fetch, int64(cfg.MemoryOf(c))) {
		warnings = append(warnings, config.Error(origin.ErrorAt(cfg, slices.Concat(owner, []string{"kafka", "fetch", cut.Key}), cut.Message)))
	}
	return warnings
}

// fullBatch is the size that a batch is meant to reach. Someone who raised max_bytes means that.
// For a file_size it is a low guess, as if records took as much room stored as they do in memory.
func fullBatch(a config.Aggregation) int64 {
	if a.FileSize > 0 || a.MaxBytes > defaults[config.Aggregation]().MaxBytes {
		return largestBatch(a)
	}
	return min(int64(a.MaxBytes), int64(a.MaxRecords)*usualRecordBytes)
}

// largestBatch is like fullBatch, but does not assume that max_records comes first.
func largestBatch(a config.Aggregation) int64 {
	return int64(min(cmp.Or(a.FileSize, a.MaxBytes), a.MaxBytes))
}

// sizeKey names the setting that sizes a full batch.
func sizeKey(a config.Aggregation) string {
	if a.FileSize > 0 && a.FileSize < a.MaxBytes {
		return "file_size"
	}
	return "max_bytes"
}

// usualBuffers returns how many buffers may fill at once, and what has one each.
func usualBuffers(a config.Aggregation) (buffers int64, each string) {
	buffers, each = usualPartitions, "partition"
	if len(a.GroupBy) > 0 {
		each = "partition and each group of group_by"
	}
	if slices.ContainsFunc(a.GroupBy, func(by config.GroupBy) bool { return by.Key || by.Header != "" || by.Field != "" || by.Expr != "" }) {
		buffers = usualGroups
	}
	return buffers, each
}

func buffersWarning(a config.Aggregation, share int64) string {
	room, _ := pipeline.Room(share)
	budget := fmt.Sprintf("this connector's share of memory_limit (%s) has %s for buffers", bytesText(share), bytesText(room))
	if size := largestBatch(a); size > room {
		return fmt.Sprintf("batches will close early for memory, before they reach %s: %s; raise memory_limit, or lower %s", bytesText(size), budget, sizeKey(a))
	}
	buffers, each := usualBuffers(a)
	cost := fullBatch(a) * 5 / 4 // with its bookkeeping and spare capacity
	usual := defaults[config.Aggregation]()
	// A buffer that closes by content has a long max_wait, but is not meant to fill.
	lingers := largestBatch(a) > int64(usual.MaxBytes) || a.MaxWait > usual.MaxWait && a.CloseWhen == nil && a.MaxIdle == 0
	if fit := max(room/cost, 1); fit < buffers && lingers {
		return fmt.Sprintf("batches will close early for memory if more than %d fill at once, and each %s may fill its own: %s, and a full one takes about %s; raise memory_limit, or make batches smaller",
			fit, each, budget, bytesText(cost))
	}
	return ""
}

// mergedBatchWarning assumes the smallest groups, of one record each.
func mergedBatchWarning(a config.Aggregation) string {
	if fit := max(int64(a.MaxBytes)/usualRecordBytes, 1); a.Batch.MaxRecords > defaults[config.MergedBatch]().MaxRecords && fit < int64(a.Batch.MaxRecords) {
		return fmt.Sprintf("aggregation.max_bytes bounds the sources of a write to %s, which is about %d records; raise it", bytesText(int64(a.MaxBytes)), fit)
	}
	return ""
}

func inFlightWarning(c config.Connector, share int64, inPieces bool) string {
	_, room := pipeline.Room(share)
	size := fullBatch(c.Aggregation)
	if inPieces {
		size = min(size, pipeline.SpooledWeight)
	}
	if fit := (room + size - 1) / size; c.Delivery.MaxInFlight > defaults[config.Delivery]().MaxInFlight && fit < int64(c.Delivery.MaxInFlight) {
		return fmt.Sprintf("only %d full batches of about %s will be in flight, as this connector's share of memory_limit allows %s of writes; raise memory_limit, or make batches smaller",
			fit, bytesText(size), bytesText(room))
	}
	return ""
}

func bytesText(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
