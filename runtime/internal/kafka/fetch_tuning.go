package kafka

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
)

func withDefaults(t config.Fetch) config.Fetch {
	t.MaxWait, t.MinBytes, t.MaxBytes = cmp.Or(t.MaxWait, pollWait), cmp.Or(t.MinBytes, 1), cmp.Or(t.MaxBytes, maxRequestBytes)
	return t
}

// FetchCut is a size in kafka.fetch that is never reached, because another limit comes first.
type FetchCut struct{ Key, Message string }

// FetchCuts finds the sizes that a fetcher with this budget cannot reach. A default is not reported.
func FetchCuts(t config.Fetch, budget int64) (cuts []FetchCut) {
	t = withDefaults(t)
	check := func(key string, size connectors.ByteSize, allowed int64) {
		switch {
		case size > t.MaxBytes && int64(t.MaxBytes) <= allowed:
			cuts = append(cuts, FetchCut{key, fmt.Sprintf("fetch.max_bytes cuts this to %s; raise it", humanize.IBytes(uint64(t.MaxBytes)))})
		case int64(size) > allowed:
			cuts = append(cuts, FetchCut{key, fmt.Sprintf("the connector's memory cuts this to %s; raise memory_limit, or lower this", humanize.IBytes(uint64(allowed)))})
		}
	}
	// A poll asks for a quarter of the free budget, and a backlog request for half.
	check("min_bytes", t.MinBytes, budget/4)
	if t.MaxBytes != maxRequestBytes {
		check("max_bytes", t.MaxBytes, budget/2)
	}
	check("partition_max_bytes", t.PartitionMaxBytes, budget/2)
	return cuts
}
