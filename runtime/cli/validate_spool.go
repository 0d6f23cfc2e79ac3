package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/pipeline"
	"github.com/holdfast-sink/holdfast/runtime/internal/prepare"
	"github.com/holdfast-sink/holdfast/runtime/internal/sinks"
	"github.com/holdfast-sink/holdfast/runtime/internal/spool"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

const (
	// usualCompression is how many bytes of records make a stored one.
	usualCompression = 4
	// spooledPerStored is higher, so as to err towards enough room on disk. docs/operating.md states it.
	spooledPerStored = 6

	staysInMemory = "a connector that merges, or has exactly_once with ordering: key, does not use the spool"
)

// traits are what the warnings need to know of a connector, and its settings do not say.
type traits struct {
	maySpool, keepsOriginals bool
	// storesFiles stands in for whether the sink takes pieces, which it says only once it is open.
	storesFiles bool
}

// traitsOf takes a config that has been checked, whole or only at some indexes.
func traitsOf(ctx context.Context, setup supervisor.Setup, cfg *config.Config, only ...int) []traits {
	all := make([]traits, len(cfg.Connectors))
	described := map[string]plugins.Description{}
	for i, c := range connectorsAt(cfg, only) {
		plan, problems := prepare.Compile(c, setup.Parts)
		all[i].maySpool = len(problems) == 0 && plan.EngineConfig(c).UsesSpool()
		all[i].keepsOriginals = len(problems) == 0 && plan.KeepsOriginals()
		if _, known := described[c.Sink.Plugin]; !known && cfg.Spool != nil {
			// The plugin has just run. If it fails now, that costs no more than a needless warning.
			source, _ := setup.Source(cfg, c.Sink.Plugin)
			described[c.Sink.Plugin], _ = plugins.Describe(ctx, sinks.Launch(c, source))
		}
		all[i].storesFiles = described[c.Sink.Plugin].StoresFiles
	}
	return all
}

// spoolWarnings are no errors, as validate may be run by another user than the worker, or on another machine.
func spoolWarnings(cfg *config.Config, all []traits) (warnings config.Errors) {
	if cfg.Spool == nil {
		return nil
	}
	if !slices.ContainsFunc(all, func(t traits) bool { return t.maySpool }) {
		warnings = append(warnings, config.Error(origin.ErrorAt(cfg, []string{"spool"}, "has no effect, as "+staysInMemory)))
	}
	if err := spool.Inspect(cfg.Spool.Dir, int64(cfg.Spool.Limit)); err != nil {
		warnings = append(warnings, config.Error(origin.ErrorAt(cfg, []string{"spool", "dir"}, err.Error())))
	}
	return warnings
}

// spoolAdvice ends a warning about memory, for a connector that does not spool.
func spoolAdvice(cfg *config.Config, t traits) string {
	switch {
	case cfg.Spool != nil:
		return "; " + staysInMemory
	case t.maySpool:
		return ", or set spool.dir"
	}
	return ""
}

func spooledWarning(a config.Aggregation, t traits, limit, share int64) string {
	if whole := pipeline.LargestWhole(share); !t.storesFiles && fullBatch(a) > whole {
		return fmt.Sprintf("unless the sink takes batches in pieces, they will close early for memory, at %s, even with the spool; raise memory_limit, or lower %s",
			bytesText(whole), sizeKey(a))
	}
	size := fullBatch(a)
	if a.FileSize > 0 {
		size = min(int64(a.FileSize)*spooledPerStored, int64(a.MaxBytes))
	}
	if t.keepsOriginals {
		size *= 2
	}
	buffers, each := usualBuffers(a)
	if inMemory, _ := pipeline.Room(share); size*buffers > limit+inMemory {
		if size > limit {
			return fmt.Sprintf("the spool will be full before one batch is: spool.limit is %s, and a full batch takes about %s; raise the limit, or make batches smaller",
				bytesText(limit), bytesText(size))
		}
		return fmt.Sprintf("the spool will be full, and batches close early, if more than %d fill at once, and each %s may fill its own: "+
			"spool.limit is %s, and a full one takes about %s; raise the limit, or make batches smaller", limit/size, each, bytesText(limit), bytesText(size))
	}
	return ""
}

// shortfall is a setting that closes buffers before they reach file_size.
type shortfall struct{ key, message string }

func fileSizeWarnings(a config.Aggregation) (found []shortfall) {
	if a.FileSize == 0 {
		return nil
	}
	size := bytesText(int64(a.FileSize))
	if a.MaxBytes < a.FileSize*usualCompression {
		found = append(found, shortfall{"max_bytes", fmt.Sprintf("closes a buffer at %s of records, which may be stored in less than file_size (%s); raise or remove it, or lower file_size",
			bytesText(int64(a.MaxBytes)), size)})
	}
	if int64(a.MaxRecords)*usualRecordBytes < int64(a.FileSize) {
		found = append(found, shortfall{"max_records", fmt.Sprintf("closes a buffer at %s records, short of file_size (%s) unless each is stored in %s; raise or remove it, or lower file_size",
			humanize.Comma(int64(a.MaxRecords)), size, bytesText(int64(a.FileSize)/int64(a.MaxRecords)))})
	}
	if a.MaxWait == defaults[config.Aggregation]().MaxWait {
		found = append(found, shortfall{"max_wait", fmt.Sprintf("closes a buffer after %s, which leaves little time to reach file_size (%s); set it to as long as records may wait, such as 10m",
			options.FormatDuration(a.MaxWait), size)})
	}
	return found
}
