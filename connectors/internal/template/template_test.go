package template

import (
	"math/rand/v2"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/connectors"
)

func render(t *testing.T, parse func(text, ext string) (*Template, error), text string, r connectors.Record) (string, error) {
	t.Helper()
	parsed, err := parse(text, "txt.gz")
	if err != nil {
		t.Fatal(err)
	}
	name, err := parsed.Append(nil, &r, Scope{Connector: "shop", BatchID: "abc", FirstOffset: 7, LastOffset: 1<<63 - 1})
	return string(name), err
}

func TestEveryPlaceholder(t *testing.T) {
	got, _ := render(t, ParsePath, "{connector}/{topic}/{source_topic}/{date}/{year}{month}{day}{hour}{minute}/{key}/{header:h}/{partition}-{first_offset}-{last_offset}-{batch_id}.{ext}",
		connectors.Record{
			Topic: "to", SourceTopic: "from", Partition: 12, Key: []byte(`"a\u0062"`), KeyJSON: true,
			Timestamp: time.Date(2024, 1, 1, 1, 2, 0, 0, time.FixedZone("", 2*3600)),
			Headers:   []connectors.Header{{Key: "h", Value: []byte("old")}, {Key: "h", Value: []byte("new")}},
		})
	if want := "shop/to/from/2023-12-31/202312312302/ab/new/12-00000000000000000007-09223372036854775807-abc.txt.gz"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, _ := render(t, ParsePath, "{date}/{key}/{header:h}", connectors.Record{Key: []byte{}}); got != "1970-01-01/@empty/@null" {
		t.Errorf("a record with nothing gave %s", got)
	}
}

func TestTextStaysText(t *testing.T) {
	fragments := []string{".", "..", "/", "\\", "\x00", "%", "%2e", "?", "#", "&", "=", "@null", "~", " ", "+", "\n", "é", "\xff", "a", strings.Repeat("日", 20)}
	random := rand.New(rand.NewPCG(1, 2))
	keyOf := map[string]string{}
	for range 3000 {
		var key string
		for range 1 + random.IntN(6) {
			key += fragments[random.IntN(len(fragments))]
		}
		r := connectors.Record{Key: []byte(key)}

		name, _ := render(t, ParsePath, "{key}", r)
		if !filepath.IsLocal(name) || name[0] == '.' || strings.ContainsAny(name, "/\\\x00\n@") || len(name) > maxPathText || !utf8.ValidString(name) {
			t.Fatalf("key %q gave the name %q", key, name)
		}
		if plain, err := url.PathUnescape(name); err != nil || plain != key && !strings.Contains(name, "~") {
			t.Fatalf("key %q cannot be read back from %q", key, name)
		}
		if other, taken := keyOf[name]; taken && other != key {
			t.Fatalf("keys %q and %q share a name", key, other)
		}
		keyOf[name] = key

		address, err := render(t, ParseURL, "http://example.test/in/{key}?k={key}", r)
		if (err != nil) != (key == "." || key == "..") {
			t.Fatalf("key %q: %v", key, err)
		} else if err != nil {
			continue
		}
		parsed, err := url.Parse(address)
		if err != nil || parsed.Path != "/in/"+key || strings.Count(parsed.EscapedPath(), "/") != 2 || len(parsed.Query()) != 1 || parsed.Query().Get("k") != key {
			t.Fatalf("key %q gave the URL %s", key, address)
		}
	}
}

func TestURLNeedsItsValues(t *testing.T) {
	for _, c := range []struct {
		text string
		key  []byte
		ok   bool
	}{{"http://h/{key}", nil, false}, {"http://h/{key}", []byte{}, false}, {"http://h?k={key}", nil, false}, {"http://h?k={key}", []byte{}, true}} {
		if _, err := render(t, ParseURL, c.text, connectors.Record{Key: c.key}); (err == nil) != c.ok {
			t.Errorf("%s with key %#v: %v", c.text, c.key, err)
		}
	}
}

func TestBadTemplates(t *testing.T) {
	for _, text := range []string{"", "/a", "a/", "a//b", "../a", "a/.b", "a\x00", "{topik}", "{}", "{topic", "a}", "{header:}", "{{topic}}"} {
		if _, err := ParsePath(text, ""); err == nil {
			t.Errorf("the path %q was accepted", text)
		}
	}
	for _, text := range []string{"http://{key}/a", "http://h:{partition}/", "http://h{key}", "{key}://h/", "http://u:{key}@h/"} {
		if _, err := ParseURL(text, ""); err == nil {
			t.Errorf("the URL %q was accepted", text)
		}
	}
}
