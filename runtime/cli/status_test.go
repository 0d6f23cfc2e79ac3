package cli

import (
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/status"
)

func TestAnOldLagGivesItsAge(t *testing.T) {
	for want, c := range map[string]status.Connector{
		"1,500":              {Lag: 1500, LagAgeSeconds: new(2.0)},
		"0 (2m0s old)":       {LagAgeSeconds: new(120.0)},
		"7 (group, 16s old)": {Lag: 7, LagOfGroup: true, LagAgeSeconds: new(16.0)},
		"unknown":            {Lag: 7},
	} {
		if c.Conclude(); lagText(c) != want {
			t.Errorf("got %q, want %q", lagText(c), want)
		}
	}
}

func TestAnOlderWorkersStatusGetsItsCondition(t *testing.T) {
	for want, c := range map[string]status.Connector{
		"running 3":       {State: status.Running, Ready: true, Lag: 3},
		"stalled 3":       {State: status.Running, Stalled: true, Lag: 3, Partitions: make([]status.Partition, 1)},
		"joining unknown": {State: status.Running},
		"failed unknown":  {State: status.Failed, Lag: 3, Partitions: make([]status.Partition, 1)},
	} {
		if completeOlder(&c); string(c.Condition)+" "+lagText(c) != want {
			t.Errorf("got %s %s, want %s", c.Condition, lagText(c), want)
		}
	}
}

func TestOverriddenLimitsAreFound(t *testing.T) {
	for keys, want := range map[string]string{
		"aggregation: {max_bytes: 20MiB}":                                       "if more than 6 fill",
		"group: g":                                                              "",
		"aggregation: {group_by: [key]}":                                        "",
		"aggregation: {max_bytes: 16MiB, max_records: 100000}":                  "",
		"aggregation: {max_bytes: 256MiB}":                                      "aggregation.max_bytes: batches will close early for memory, before they reach 256 MiB",
		"aggregation: {max_bytes: 64MiB}":                                       "if more than 2 fill at once, and each partition may",
		"aggregation: {max_bytes: 16MiB, group_by: [key]}":                      "if more than 8 fill at once, and each partition and each group",
		"aggregation: {merge: x, batch: {max_records: 4000}}":                   "",
		"aggregation: {merge: x, batch: {max_records: 5000}}":                   "batch.max_records: aggregation.max_bytes bounds the sources of a write to 4.0 MiB",
		"aggregation: {max_bytes: 16MiB, group_by: [{expr: x}]}":                "if more than 8 fill at once",
		"delivery: {max_in_flight: 32}":                                         "",
		"delivery: {max_in_flight: 500}":                                        "delivery.max_in_flight: only 50 full batches",
		"delivery: {max_in_flight: 1}":                                          "sink.instances: delivery.max_in_flight lets only 1 of these 2",
		"dlq: {topic: d}, delivery: {retry: {give_up_after: 1m}}":               "",
		"dlq: {topic: d, hold_for: 1h}, delivery: {retry: {give_up_after: 1m}}": "dlq.hold_for: delivery.retry.give_up_after sends",
	} {
		cfg, err := config.Parse("f", []byte("connectors: [{name: c, topics: [t], sink: {plugin: p, instances: 2}, "+keys+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		if got := overriddenLimits(cfg, []traits{{}}).Error(); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
	}
}

func TestOnlyTheSinksHoldNamesGiveUpAfter(t *testing.T) {
	for source, want := range map[string]string{"sink": "1m0s more (dlq.hold_for or give_up_after)", "registry": "1m0s more (dlq.hold_for)"} {
		var out strings.Builder
		if printOutage(&out, "c", status.Outage{Source: source, SecondsLeft: new(60.0)}); !strings.Contains(out.String(), want) {
			t.Errorf("got %s, want %q", &out, want)
		}
	}
}
