package iceberg

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

const leastSettings = `{"catalog":{"url":"http://127.0.0.1:8181"},"table":"lake.orders","create_tables":true}`

func TestBadSettingsNameTheirKeyAndRemedy(t *testing.T) {
	for settings, want := range map[string]string{
		`{"table":"orders"}`:                                                   "table: write it as namespace.name",
		`{"table":"{field:a.b}"}`:                                              "table: write it as namespace.name",
		`{"table":"lake..orders"}`:                                             "table: a name must have",
		`{"table":"lake.a/b"}`:                                                 "may hold only letters",
		`{"table":"lake.{key}"}`:                                               "table: ",
		`{"time_zone":"Mars/Base"}`:                                            "time_zone: ",
		`{"partition_by":["bucket(4","id)"]}`:                                  "quote an item that has a comma",
		`{"partition_by":["bucket(0, id)"]}`:                                   "partition_by: ",
		`{"partition_by":["week(at)"]}`:                                        "partition_by: ",
		`{"partition_by":["day(at)","hour(at)"]}`:                              "keep one",
		`{"partition_by":["day(_timestamp)"]}`:                                 "metadata: true",
		`{"partition_by":["id"],"create_tables":false}`:                        "partition_by: it is only for new tables",
		`{"table_properties":{"format-version":"3"}}`:                          "the sink sets format-version itself",
		`{"s3":{"access_key_id":"a"}}`:                                         "give both",
		`{"catalog":{"url":"http://u:p@127.0.0.1"}}`:                           "no credentials",
		`{"catalog":{"url":"127.0.0.1:8181"}}`:                                 "url: write it as",
		`{"catalog":{"url":"http://127.0.0.1","auth":{"bearer_token":"a\n"}}}`: "line break",
		`{"catalog":{"url":"http://127.0.0.1","auth":{"bearer_token":"a","oauth2":{"client_id":"b"}}}}`: "keep only one",
	} {
		if _, problems := fixture.Config[Config](t, leastSettings, settings); !strings.Contains(problems, want) {
			t.Errorf("%s: got %q, want %q", settings, problems, want)
		}
	}
}

func TestPartitionTermsAreReadAsSparkWritesThem(t *testing.T) {
	config, problems := fixture.Config[Config](t, leastSettings, `{"partition_by":["region"," Days( a.b ) ","bucket(16,id)","truncate( 2 , the name)"]}`)
	terms, _ := config.partitionTerms()
	var got []string
	for _, term := range terms {
		got = append(got, fmt.Sprint(term.transform, "/", term.column))
	}
	if want := "identity/region day/a.b bucket[16]/id truncate[2]/the name"; problems != "" || strings.Join(got, " ") != want {
		t.Errorf("got %q and %q", got, problems)
	}
}
