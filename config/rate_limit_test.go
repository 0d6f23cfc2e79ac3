package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestPaceSettingsFitBatchesOrSayWhatToWrite(t *testing.T) {
	for settings, want := range map[string]string{
		"delivery: {rate_limit: {writes: 10}}":                                    "1000 4194304 1000",
		"delivery: {rate_limit: {records: 500, bytes: 10MiB}}":                    "50 1048576 1000",
		"delivery: {rate_limit: {records: 5}}":                                    "1 4194304 1000",
		"delivery: {rate_limit: {records: 500, writes: 2, per: 1m}}":              "250 4194304 1000",
		"delivery: {rate_limit: {records: 500}}, aggregation: {max_records: 500}": "500 4194304 1000",
		"delivery: {rate_limit: {records: 500}}, aggregation: {merge: records}":   "1000 4194304 50",
		"delivery: {rate_limit: {records: 500}}, aggregation: {max_records: 501}": "aggregation.max_records: lets one batch pass delivery.rate_limit.records",
		"delivery: {rate_limit: {bytes: 1MiB}}, aggregation: {file_size: 8MiB}":   "aggregation.file_size: lets one batch pass delivery.rate_limit.bytes",
		"delivery: {rate_limit: {per: 1s}}":                                       "delivery.rate_limit: needs writes, records or bytes",
		"delivery: {rate_limit: {writes: 0}}":                                     "rate_limit.writes: must be at least 1",
		"delivery: {rate_limit: 250}":                                             "delivery.rate_limit: must say what it counts; write {writes: 250, per: 1s} for batches or {records: 250, per: 1s}",
		"delivery: {rate_limit: 5/s}":                                             "write {writes: 100, per: 1s}",
		"delivery: {concurrency: 8}":                                              "delivery.concurrency: must be fixed or adaptive; for 8 batches at once, write max_in_flight: 8 instead",
		"delivery: {concurrency: adaptve}":                                        `did you mean "adaptive"`,
	} {
		cfg, err := Parse("holdfast.yaml", []byte("connectors: [{name: c, topics: [t], sink: {plugin: http}, "+settings+"}]"))
		got := fmt.Sprint(err)
		if a := cfg.Connectors[0].Aggregation; err == nil {
			got = fmt.Sprint(a.MaxRecords, int64(a.MaxBytes), a.Batch.MaxRecords)
		}
		if !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%s: got %s, want %s", settings, got, want)
		}
	}
}
