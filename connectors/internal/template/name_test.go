package template

import (
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

func TestANameTakesTopicsUnescaped(t *testing.T) {
	record := connectors.Record{Topic: "É /x", SourceTopic: ".From", Partition: 7, Timestamp: time.Unix(3600, 0)}
	for lowerCase, want := range map[bool]string{false: "A?É /x_.From_7_1970-01-01T01", true: "A?é /x_.from_7_1970-01-01T01"} {
		name, err := ParseName("A?{topic}_{source_topic}_{partition}_{date}T{hour}", "table", lowerCase)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := name.Append(nil, &record, Scope{}); string(got) != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
		if _, err := name.Append(nil, &connectors.Record{}, Scope{}); err == nil || !strings.Contains(err.Error(), "the table's name needs one") {
			t.Errorf("a record with no timestamp gave %v", err)
		}
	}
}

func TestANameRefusesThePlaceholdersOfPaths(t *testing.T) {
	for text, want := range map[string]string{
		"{key}": "{key} is not a placeholder", "{minute}": "{minute} is not", "{header:h}": "{header:h} is not", "{}": "{} is not",
		"a{topic": "do not pair up", "a}{topic}": "do not pair up",
	} {
		if _, err := ParseName(text, "table", false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
