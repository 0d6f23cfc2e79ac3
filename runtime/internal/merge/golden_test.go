package merge

import (
	"encoding/hex"
	"os"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// A merged record's bytes go into its batch's id, which the next release must rebuild from a seal.
// So there is no flag to rewrite this file: add cases to it, and change none.
func TestMergedRecordsKeepTheirBytes(t *testing.T) {
	text, err := os.ReadFile("testdata/frames.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var golden struct {
		Cases []struct {
			Name, Frame         string
			Merge               any
			Sources             []string
			Raw, Typed, Partial bool
		}
	}
	if err := yaml.Unmarshal(text, &golden); err != nil || len(golden.Cases) == 0 {
		t.Fatalf("%d cases, %v", len(golden.Cases), err)
	}
	for _, c := range golden.Cases {
		rule, problems := Compile(c.Merge, Values{JSON: !c.Raw, Typed: c.Typed})
		if len(problems) > 0 {
			t.Fatalf("%s: %v", c.Name, problems)
		}
		closed := closedWhen
		if c.Partial {
			closed = aggregation.Closing{By: "memory", Partial: true}
		}
		schemas := &wire.Schemas{}
		frame, err := New(rule.NewStrategy(), schemas).Merge(nil, pack(t, schemas, c.Sources, !c.Raw), closed)
		if got := hex.EncodeToString(frame); err != nil || got != c.Frame {
			t.Errorf("%s: %v\ngot %s\nthat is %q", c.Name, err, got, frame)
		}
	}
}
