package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestAPluginThatHangsIsWaitedForOnce(t *testing.T) {
	defer func(usual time.Duration) { includedPatience = usual }(includedPatience)
	includedPatience = 200 * time.Millisecond
	dir := t.TempDir()
	var included strings.Builder
	for i := range 3 * checksAtOnce {
		fmt.Fprintf(&included, "- {name: c%d, topics: [t], sink: {plugin: hangs}}\n", i)
	}
	for name, text := range map[string]string{
		"h.yaml": "{include: [team.yaml], plugins: {dirs: [.]}}", "team.yaml": included.String(),
		"holdfast-sink-hangs": "#!/bin/sh\necho >>'" + dir + "/runs'\nexec sleep 60\n", "runs": "",
	} {
		if err := testenv.WriteExecutable(filepath.Join(dir, name), text); err != nil {
			t.Fatal(err)
		}
	}
	cfg, err := Setup{}.LoadToRun(t.Context(), filepath.Join(dir, "h.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	for i := range cfg.Connectors {
		if faults := origin.HomeOf(cfg, i).Faults; len(faults) != 1 || faults[0].Line != i+1 || !strings.Contains(faults[0].Message, "within 200ms") {
			t.Errorf("connector %d has %v", i, faults)
		}
	}
	if runs, _ := os.ReadFile(filepath.Join(dir, "runs")); len(runs) > checksAtOnce {
		t.Errorf("the plugin was run %d times", len(runs))
	}
}
