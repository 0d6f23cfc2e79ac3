//go:build real

package project

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const release = "a9e263bda9e447f5546bd3f989be69344651ebee"

func TestRealEitherSideOfTheProtocolMayBeTheReleases(t *testing.T) {
	old := testenv.Release(t, release)
	for name, install := range map[string][2]string{
		"worker": {filepath.Join(old, "holdfast"), filepath.Dir(testenv.Binary(t, "./cmd/holdfast-sink-http"))},
		"plugin": {testenv.Binary(t, "./cmd/holdfast"), old},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWebSite(t)
			w.Install(install[0], install[1])
			w.Start()
			w.send(4)
			awaitMetric(t, w.Worker, `holdfast_records_total{connector="web",outcome="delivered"} 4`)
			notices := w.Connector("web").Notices
			if code := w.Stop(); code != 0 || len(notices) > 0 || len(w.destination.Lines()) != 4 || strings.Contains(w.Log(), "metrics are left out") {
				t.Errorf("exit code %d, notices %q, lines %q", code, notices, w.destination.Lines())
			}
		})
	}
}
