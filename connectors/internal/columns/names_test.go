package columns

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

func batchWithFields(names ...string) *connectors.Batch {
	batch := fixture.Batch(`{}`)
	batch.Records[0].ValueSchema = &connectors.Schema{Type: connectors.TypeStruct}
	for _, name := range names {
		schema := batch.Records[0].ValueSchema
		schema.Fields = append(schema.Fields, connectors.Field{Name: name, Schema: &connectors.Schema{Type: connectors.TypeBool}})
	}
	return batch
}

func TestPortableRefusesNamesThatEnginesHide(t *testing.T) {
	for names, want := range map[string]string{
		"id Day":      "the folder day= in place of the field Day",
		"id ID":       "id and ID differ only in case",
		"_KEY":        "_KEY and _key differ only in case",
		"region name": "<nil>",
	} {
		batch := batchWithFields(strings.Fields(names)...)
		list(t, newListing(t, `{"types":"portable","metadata":true}`), batch, 1)
		if got := fmt.Sprint(batch.Marks()[0]); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", names, got)
		}
	}
}

func TestAHiddenFieldIsWarnedOfOnce(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	for want, newBatch := range map[string]func() *connectors.Batch{
		"is stored":                 func() *connectors.Batch { return batchWithFields("day", "region") },
		"went to the column _extra": func() *connectors.Batch { return fixture.Batch(`{"day":1,"region":2}`) },
	} {
		log.Reset()
		encoder := newListing(t)
		for range 2 {
			if rows := list(t, encoder, newBatch(), 1); len(rows) != 2 {
				t.Errorf("got %s", rows)
			}
		}
		if got := log.String(); strings.Count(got, "WARN") != 1 || !strings.Contains(got, "field=day") || !strings.Contains(got, want) {
			t.Errorf("got the log %s", got)
		}
	}
}
