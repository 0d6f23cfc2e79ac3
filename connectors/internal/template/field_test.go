package template

import (
	"encoding/json"
	"encoding/xml"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/timezone"
)

func textIn(syntax Syntax) func(text, ext string) (*Template, error) {
	return func(text, ext string) (*Template, error) { return ParseText(text, ext, "the body", syntax) }
}

func indexName(text, _ string) (*Template, error) { return ParseName(text, "index", true) }

func TestAFieldHasOneOutcomeInEachPlace(t *testing.T) {
	const field, rejected = `{field:a.b\.c}`, "!"
	places := []struct {
		parse func(text, ext string) (*Template, error)
		text  string
	}{{ParsePath, field}, {ParseURL, "h://h/" + field}, {indexName, field}, {textIn(Plain), field}, {textIn(JSON), field}}
	holding := func(value string) string { return `{"a":{"b.c":` + value + `}}` }
	for value, want := range map[string][5]string{
		holding(`"../A?\u0062"`):       {"%2E.%2FA%3Fb", "..%2FA%3Fb", "../a?b", "../A?b", `"../A?\u0062"`},
		holding(`9007199254740993.10`): {"9007199254740993.10", "9007199254740993.10", "9007199254740993.10", "9007199254740993.10", "9007199254740993.10"},
		holding(`true`):                {"true", "true", "true", "true", "true"},
		holding(`""`):                  {"@empty", rejected, rejected, "", `""`},
		holding(`null`):                {"@null", rejected, rejected, rejected, "null"},
		holding(`[1]`):                 {rejected, rejected, rejected, "[1]", "[1]"},
		`{"a":1}`:                      {"@null", rejected, rejected, rejected, rejected},
		`null`:                         {"@null", rejected, rejected, rejected, rejected},
		"a tombstone":                  {"@null", rejected, rejected, rejected, rejected},
		`"{\"a\":{\"b.c\":1}}"`:        {rejected, rejected, rejected, rejected, rejected},
		`{"a":{"b.c":1}} and more`:     {rejected, rejected, rejected, rejected, rejected},
		``:                             {rejected, rejected, rejected, rejected, rejected},
	} {
		records := []connectors.Record{{Value: []byte(" " + strings.ReplaceAll(value, "{", "{\n"))}}
		if value == "a tombstone" {
			records = []connectors.Record{{}}
		} else if json.Valid([]byte(value)) {
			records = append(records, connectors.Record{Value: []byte(value), ValueJSON: true})
		}
		for _, r := range records {
			for i, place := range places {
				got, err := render(t, place.parse, place.text, r)
				if got = strings.TrimPrefix(got, "h://h/"); err != nil {
					got = rejected
				}
				if got != want[i] {
					t.Errorf("%q in place %d: got %q (%v), want %q", r.Value, i, got, err, want[i])
				}
			}
		}
	}
}

func TestValuesCannotLeaveTheirStrings(t *testing.T) {
	fragments := []string{`"`, `\`, `\"`, "\n", "\r", "}", "{key}", `","admin":true,"x":"`, "</a><b>", "&amp;", "'", "é", "😀", "\u2028", "a"}
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		var text string
		for range 1 + random.IntN(5) {
			text += fragments[random.IntN(len(fragments))]
		}
		value, _ := json.Marshal(map[string]string{"s": text})
		r := connectors.Record{Key: []byte(text), Value: value}

		body, err := render(t, textIn(JSON), `{"a":"\"{field:s}\\","b":{field:s},"c":{key},"d":"{key}"}`, r)
		var members map[string]string
		if err != nil || json.Unmarshal([]byte(body), &members) != nil || len(members) != 4 ||
			members["a"] != `"`+text+`\` || members["b"] != text || members["c"] != text || members["d"] != text {
			t.Fatalf("%q gave %s, %v", text, body, err)
		}

		body, err = render(t, textIn(XML), `<a k='{key}'>{field:s}</a>`, r)
		var element struct {
			Key  string `xml:"k,attr"`
			Text string `xml:",chardata"`
		}
		if err != nil || xml.Unmarshal([]byte(body), &element) != nil || element.Key != text || element.Text != text {
			t.Fatalf("%q gave %s, %v", text, body, err)
		}
	}
	if body, err := render(t, textIn(JSON), `"{key}"`, connectors.Record{Key: []byte("\xff")}); err == nil {
		t.Errorf("a binary key gave %s", body)
	}
}

func TestTheRecordsPlaceInJSON(t *testing.T) {
	got, err := render(t, textIn(JSON), `[{topic},{partition},{offset},{first_offset},{timestamp},{month},{key},{"v":{value}},{},"{{}word} { id }"]`,
		connectors.Record{Topic: "t", Partition: 2, Offset: 5, Timestamp: time.UnixMilli(1), Value: []byte(`{"n": 1.0}`)})
	if want := `["t",2,5,7,"1970-01-01T00:00:00.001Z","01",null,{"v":{"n":1.0}},{},"{word} { id }"]`; got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestSlipsInABodyAreErrors(t *testing.T) {
	for _, placeholder := range []string{"{feild:a}", "{{field:a}}", "{{ value }}", "{ field:a }", "{field: a}", "{Field:a}", "{field:a", "{field:}", "{id}", "{value.id}"} {
		for syntax, text := range map[Syntax]string{Plain: placeholder, JSON: `{"hush": "` + placeholder + `"}`} {
			if _, err := textIn(syntax)(text, ""); err == nil || strings.Contains(err.Error(), "hush") {
				t.Errorf("%s: %v", text, err)
			}
		}
	}
	for text, want := range map[string]string{
		`{"a": {field:a} "b": 1}`: "character 17", `{"a": "\{key}"}`: "JSON", `{"a": "\u00{key}"}`: "JSON", `{"a": 1{field:a}}`: "JSON",
		`{ {key}: 1}`: "JSON", `{"a": 1, "a": {key}}`: "JSON", `{"a": {key}`: "JSON", `{"a": "hush`: "JSON", `{key} {key}`: "JSON",
	} {
		if _, err := textIn(JSON)(text, ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestTimesFollowTheZone(t *testing.T) {
	name, err := ParsePath("{date}T{hour}{minute}", "")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ zone, utc, want string }{
		{"Europe/Berlin", "2024-10-27 00:30:00", "2024-10-27T0230"},
		{"Europe/Berlin", "2024-10-27 01:30:00", "2024-10-27T0230"},
		{"Asia/Kathmandu", "2024-12-31 18:15:00", "2025-01-01T0000"},
		{"America/Los_Angeles", "no timestamp", "1970-01-01T0000"},
	} {
		zone, err := timezone.Load(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		when, _ := time.Parse(time.DateTime, c.utc)
		if got, err := name.In(zone).Append(nil, &connectors.Record{Timestamp: when}, Scope{}); string(got) != c.want || err != nil {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
	// Monrovia was 44 minutes and 30 seconds behind, so its minutes began in the middle of UTC's.
	zone, _ := timezone.Load("Africa/Monrovia")
	if name.In(zone).Alike(&connectors.Record{Timestamp: time.Unix(29, 0)}, &connectors.Record{Timestamp: time.Unix(30, 0)}) {
		t.Error("two local minutes were taken for one")
	}
}

func TestANameAllocatesNothing(t *testing.T) {
	name, err := indexName("{topic}-{field:a}-{date}", "")
	if err != nil {
		t.Fatal(err)
	}
	r := connectors.Record{Topic: strings.Repeat("t", 100), Timestamp: time.Unix(1, 0), Value: []byte(`{"a":"b"}`), ValueJSON: true}
	space := make([]byte, 0, 256)
	if count := testing.AllocsPerRun(100, func() { _, _ = name.Append(space, &r, Scope{}) }); count > 0 {
		t.Errorf("%v allocations", count)
	}
}
