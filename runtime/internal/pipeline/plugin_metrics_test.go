package pipeline

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/plugins"
)

type publishingSink struct {
	sink
	table plugins.Metrics
}

func (s *publishingSink) Metrics() *plugins.Metrics { return &s.table }

func TestMetricsThatAreLeftOutGetANoticeInFixedWords(t *testing.T) {
	publishing := new(publishingSink)
	feed, p := publishing.table.Feed(), &Pipeline{sink: publishing}
	for missing, want := range map[error][]string{nil: nil, errors.New("some record's data"): {metricsNotice}} {
		_ = feed.Report(nil, missing, strings.Clone)
		var s status.Connector
		if p.addPluginMetrics(&s); !slices.Equal(s.Notices, want) {
			t.Errorf("after %v, the notices are %q", missing, s.Notices)
		}
	}
}
