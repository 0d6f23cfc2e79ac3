package pipeline

import (
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/status"
)

func TestOnlyAnOrderlyExitIsLeftOut(t *testing.T) {
	for name, instance := range map[string]status.Instance{
		"closed":              {LastExit: "exit status 0"},
		"closed, with output": {LastExit: "exit status 0: goodbye"},
		"closed, embedded":    {LastExit: "the sink has ended"},
		"ended badly":         {LastExit: "exit status 1"},
		"ended by itself":     {LastExit: "exit status 0", Error: "the plugin died (exit status 0)"},
		"up again":            {LastExit: "exit status 0", Up: true, Restarts: 1},
	} {
		if got := withoutOrderlyExits([]status.Instance{instance})[0].LastExit; (got == "") != strings.HasPrefix(name, "closed") {
			t.Errorf("%s: the last exit is %q", name, got)
		}
	}
}
