package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast-sink/holdfast/internal/options"
)

type env = map[string]string

// minimal ends inside its connector, on line 4.
const minimal = `connectors:
  - name: orders
    topics: [orders]
    sink: {plugin: http}
`

func mustParse(t *testing.T, text string, variables env) *Config {
	t.Helper()
	config, err := parse("h.yaml", []byte(text), variables)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

// wantErrors checks that each line of the error starts as given.
func wantErrors(t *testing.T, text string, variables env, want ...string) {
	t.Helper()
	_, err := parse("h.yaml", []byte(text), variables)
	if _, ok := errors.AsType[Errors](err); !ok {
		t.Errorf("got %v, want %q", err, want)
		return
	}
	lines := strings.Split(err.Error(), "\n")
	for i := range max(len(lines), len(want)) {
		if len(lines) != len(want) || !strings.HasPrefix(lines[i], want[i]) || strings.Contains(lines[i], "hush") {
			t.Errorf("got\n%v\nwant\n%s", err, strings.Join(want, "\n"))
			return
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDefaults(t *testing.T) {
	config := mustParse(t, minimal, nil)
	equal(t, config.Kafka.Brokers, []string{"localhost:9092"})
	equal(t, config.Kafka.TLS, nil)
	equal(t, config.Connectors[0].Group, "holdfast-orders")
	equal(t, config.Connectors[0].Delivery.Retry, Retry{Initial: 100 * time.Millisecond, Max: 30 * time.Second})
	equal(t, mustParse(t, minimal+"kafka:\n  tls:\n", nil).Kafka.TLS, &TLS{})
}

func TestLoadResolvesPathsFromTheFile(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "secret", "p\n\r\n")
	t.Setenv("HOLDFAST_LOG_LEVEL", "warn")
	path := writeFile(t, dir, "h.yaml", minimal+`kafka:
  tls: {ca_file: certs/ca.pem}
  sasl: {mechanism: OAUTHBEARER, token_file: /run/token}
admin: {token: ${file:secret}, tls: {cert_file: c, key_file: k}}
`)
	config, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, config.file(), path)
	equal(t, config.Log.Level, "warn")
	equal(t, config.Plugins.Dirs, []string{filepath.Join(dir, "plugins")})
	equal(t, *config.Kafka.TLS, TLS{CAFile: filepath.Join(dir, "certs/ca.pem")})
	equal(t, config.Kafka.SASL.TokenFile, "/run/token")
	equal(t, config.Admin.TLS.KeyFile, filepath.Join(dir, "k"))
	equal(t, string(config.Admin.Token), "p\n")

	if _, err := Load(filepath.Join(dir, "absent")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestUsersMapsAreUntouched(t *testing.T) {
	config := mustParse(t, `connectors:
  - name: orders
    topics: orders
    sink:
      plugin: http
      config: {headers: {a.b.c: 012, a: 1.10, X/Y: no}, quoted: "1", flag: true, none: null, empty: {}, day: 2024-01-02}
`, env{"HOLDFAST_LOG_LEVEL": "warn"})
	equal(t, config.Connectors[0].Sink.Config, map[string]any{
		"headers": map[string]any{"a.b.c": "012", "a": json.Number("1.10"), "X/Y": "no"},
		"quoted":  "1", "flag": true, "none": nil, "empty": map[string]any{}, "day": "2024-01-02",
	})
}

func TestAllErrorsComeAtOnceInLineOrder(t *testing.T) {
	text := `connectors:
  - name: orders
    topic: [orders]
    aggregation: {max_wait: 500}
    sink:
      plugin: http
      config:
        url: ${URL}
kafka:
  session_timeout: ${TIMEOUT}
`
	wantErrors(t, text, env{"HOLDFAST_LOG_LEVEL": "loud"},
		"HOLDFAST_LOG_LEVEL: log.level: must be one of",
		`h.yaml:3: connectors[0].topic: unknown key; did you mean "topics"?`,
		"h.yaml:4: connectors[0].aggregation.max_wait: needs a unit",
		"h.yaml:8: connectors[0].sink.config.url: the environment variable URL is not set",
		"h.yaml:10: kafka.session_timeout: the environment variable TIMEOUT is not set")

	config, _ := parse("h.yaml", []byte(text), nil)
	equal(t, config.Connectors[0].Sink.Plugin, "http")
	equal(t, config.errorAt([]string{"connectors", "0", "sink", "config", "headers", "a.b"}, "bad").Error(),
		`h.yaml:7: connectors[0].sink.config.headers["a.b"]: bad`)
	equal(t, new(Config).errorAt([]string{"log"}, "bad").Error(), "log: bad")
}

func TestHoweverItWasSaved(t *testing.T) {
	text := minimal + "kafka:\n  client_id: |-\n    zoë\n    two\n"
	encode := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for _, saved := range []string{
		"\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), "---\n" + text + "---\n# end\n",
		encode(unicode.LittleEndian, unicode.UseBOM), encode(unicode.BigEndian, unicode.UseBOM), encode(unicode.LittleEndian, unicode.IgnoreBOM),
	} {
		equal(t, mustParse(t, saved, nil).Kafka.ClientID, "zoë\ntwo")
	}
}

func TestSyntaxErrors(t *testing.T) {
	for tail, want := range map[string]string{
		"log:\n\tlevel: info\n":                   "h.yaml:6: not valid YAML: this line is indented with a tab",
		"log:\n  level:\u00a0info\n  format: a\n": "h.yaml:6: not valid YAML: this line has a no-break space",
		"\n\n   group: g\n":                       "h.yaml:7: not valid YAML: did not find expected",
		"    group: caf\xe9\n":                    "h.yaml:5: this line is not valid UTF-8",
		"    group: “g”\n":                        "h.yaml:5: connectors[0].group: is in curly quotes",
		"    topics: [other]\n":                   "h.yaml:5: connectors[0].topics: is already set on line 3",
		"---\nlog: {}\n":                          "h.yaml:6: a second YAML document",
		"admin:\n  token: *hush\nlog: {}\n":       "h.yaml:6: not valid YAML: a value that starts with *",
		"admin:\n  token: !hush\n":                "h.yaml:6: admin.token: YAML reads a value that starts with !",
		"admin:\n  token: #hush\n":                "h.yaml:6: admin.token: has no value",
		"admin: {token:hush}\n":                   "h.yaml:5: admin.token: needs a colon and a space",
		"log: {<<: text}\n":                       "h.yaml:5: log: << merges only mappings",
	} {
		wantErrors(t, minimal+tail, nil, want)
	}
	wantErrors(t, "", nil, "h.yaml:1: connectors: is required")
	wantErrors(t, "name=orders\n", nil, "h.yaml:1: must be a YAML mapping")
	wantErrors(t, "connectors: [a]\n", nil, "h.yaml:1: connectors[0]: must be a mapping")
}

func TestAnchorsAndMerges(t *testing.T) {
	config := mustParse(t, `x-unused: ${UNSET}
x-base: &base {topics: [t], start_from: latest, sink: {plugin: file, config: {dir: out}}}
x-more: &more {topics: [other], commit_interval: 5s}
connectors:
  - {<<: [*base, *more], name: a}
  - {start_from: earliest, <<: *base, name: b}
`, env{"HOLDFAST_CONNECTORS_A_SINK_CONFIG_DIR": "only-a"})
	a, b := config.Connectors[0], config.Connectors[1]
	equal(t, fmt.Sprintln(a.Topics, a.StartFrom, a.CommitInterval, a.Sink.Config), "[t] latest 5s map[dir:only-a]\n")
	equal(t, fmt.Sprintln(b.Topics, b.StartFrom, b.CommitInterval, b.Sink.Config), "[t] earliest 1s map[dir:out]\n")
}

func TestLimits(t *testing.T) {
	bomb := "x-0: &l0 {a: b}\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("x-%d: &l%d {<<: [%s]}\n", i, i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), 9))
	}
	for text, want := range map[string]string{
		bomb + "log: *l11\n":               "expands to more than",
		"log: &a {level: *a}\n":            "nest more than 64 deep",
		"log: &a {<<: *a}\n":               "nest more than 64 deep",
		strings.Repeat("#", maxFileSize+1): "larger than the limit of 4 MiB",
	} {
		if _, err := parse("h.yaml", []byte(text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestGroupBy(t *testing.T) {
	const list = "[topic partition key {header: h} {field: a.b} {time: 1h} {expr: value.a} {time: 24h, time_zone: Asia/Tokyo}]"
	config := mustParse(t, minimal+"    value: {format: json}\n    aggregation: {group_by: [topic, partition, key, {header: h}, {field: a.b}, {time: 60m}, {expr: value.a}, {time: 1d, time_zone: Asia/Tokyo}]}\n", nil)
	equal(t, fmt.Sprint(config.Connectors[0].Aggregation.GroupBy), list)

	var again Aggregation
	equal(t, options.Decode(options.Tree(config.Connectors[0].Aggregation), &again), nil)
	equal(t, again, config.Connectors[0].Aggregation)

	for item, want := range map[string]string{
		"topik":                       "[0]: must be topic, partition",
		"{header: h, time: 1h}":       "[0]: must be topic, partition",
		"{header: h, time_zone: UTC}": "[0].time_zone: applies only beside time",
		"{time: 1h, timezone: UTC}":   `[0].timezone: unknown key; did you mean "time_zone"?`,
		"{time_zone: UTC}":            "[0]: must be topic, partition",
		"{time: 60}":                  "[0].time: needs a unit",
		`{header: ""}`:                "[0].header: must not be empty",
		"{heder: h}":                  `[0].heder: unknown key; did you mean "header"?`,
		"{field: a}":                  "[0]: a value in the format bytes has no fields",
	} {
		wantErrors(t, minimal+"    aggregation: {group_by: ["+item+"]}\n", nil, "h.yaml:5: connectors[0].aggregation.group_by"+want)
	}
}
