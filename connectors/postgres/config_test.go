package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
	"github.com/holdfast-sink/holdfast/internal/options"
)

func TestConfigProblems(t *testing.T) {
	for members, want := range map[string]string{
		`"url": "postgres://me:hunter2@127.0.0.1:port/db"`:             "url: this is not a connection string",
		`"url": "host=127.0.0.1 password = hunter2 sslmode=sometimes"`: "url: this is not a connection string",
		`"table": "public.orders"`:                                     "table: a dot",
		`"table": "{topik}"`:                                           "table: {topik} is not a placeholder",
		`"table": "a{topic"`:                                           "table: its braces",
		`"table": "` + strings.Repeat("é", 32) + `"`:                   "64 bytes",
		`"mode": "upsert"`:                                             "mode: upsert needs a primary key",
		`"mode": "mirror", "primary_key": {"from": "key"}`:             "primary_key: a mirror",
		`"mode": "mirror", "table": "t_{date}"`:                        "table: all changes of a row",
		`"mode": "mirror", "schema": "{field:source.schema"`:           "schema: its braces",
		`"dropped_columns": "drop"`:                                    "dropped_columns: it has no effect",
		`"mode": "mirror", "json_strings": "parse"`:                    "json_strings: a mirror",
		`"versioning": "offset"`:                                       "versioning: only upserts",
		`"remember_deletes": "7d"`:                                     "remember_deletes: it has no effect",
		`"shift_to_zone": ["dates"]`:                                   "shift_to_zone: ",
		`"timestamp_zone": "Mars/Olympus"`:                             "timestamp_zone: ",
		`"tombstones": "delete"`:                                       "tombstones: ",
		`"primary_key": {"fields": ["id"]}`:                            "primary_key.from: ",
		`"primary_key": {"from": "value"}`:                             "primary_key.fields: ",
		`"primary_key": {"from": "kafka", "fields": ["a"]}`:            "three columns",
		`"primary_key": {"from": "key", "fields": ["a", "a"]}`:         "twice",
	} {
		tree := settingsOf(t, map[string]any{"url": "postgres://127.0.0.1/db"}, members)
		got := fmt.Sprint(options.Decode(tree, new(Config)))
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %q and no password", members, got, want)
		}
	}
}

func TestTableTemplate(t *testing.T) {
	parsed, err := parseTemplate("x_{topic}_{source_topic}_{partition}_{year}{month}{day}{hour}_{date}")
	if err != nil {
		t.Fatal(err)
	}
	record := recordsOf("{}")[0]
	record.Topic, record.Partition = "routed", 7
	if name, _ := parsed.Append(nil, &record, template.Scope{}); string(name) != "x_routed_t_7_2024022923_2024-02-29" {
		t.Errorf("name = %s", name)
	}
	if _, err := parsed.Append(nil, &connectors.Record{}, template.Scope{}); err == nil {
		t.Error("a record with no timestamp got a name")
	}
}
