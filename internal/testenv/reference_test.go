package testenv

import (
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/options"
)

func TestReferenceTable(t *testing.T) {
	table := ReferenceTable([]options.Option{
		{Name: "format", Kind: options.String, Default: "lines", Enum: []string{"lines", "json_array"}},
		{Name: "statuses", Kind: options.List, Default: "400,413", Items: &options.Option{Kind: options.Int, Min: "100", Max: "599"}},
		{Name: "headers", Kind: options.Map, Items: &options.Option{Kind: options.String, Secret: true}},
		{Name: "columns", Kind: options.List, Items: &options.Option{Kind: options.Object, Fields: []options.Option{{Name: "name", Kind: options.String, Required: true}}}},
		{Name: "wait", Kind: options.Duration, Default: "1m30s", Doc: "How long | to wait.", Min: "1ms"},
	})
	for _, row := range []string{
		"| `format` | string | `lines` | One of `lines`, `json_array`. |",
		"| `statuses` | list of int | `[400, 413]` | From 100 to 599. |",
		"| `headers` | map of secret |  |  |",
		"| `columns[].name` | string | required |  |",
		"| `wait` | duration | `1m30s` | How long \\| to wait. At least 1ms. |",
	} {
		if !strings.Contains(table, row+"\n") {
			t.Errorf("no row %s in\n%s", row, table)
		}
	}
}
