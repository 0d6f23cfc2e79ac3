package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// files maps paths to texts. A text may also be gone, or "-> TARGET" for a link.
type files map[string]string

const (
	gone      = "(gone)"
	including = "include: [d/*.yaml]\n"
)

// item is a connector on one line, with these keys too.
func item(name string, keys ...string) string {
	return fmt.Sprintf("{name: %s, topics: [t], sink: {plugin: http}, %s}", name, strings.Join(keys, ", "))
}

func list(items ...string) string { return "connectors:\n- " + strings.Join(items, "\n- ") + "\n" }

func (f files) write(t *testing.T) {
	t.Helper()
	for name, text := range f {
		err := os.RemoveAll(name)
		if err == nil && text != gone {
			err = os.MkdirAll(filepath.Dir(name), 0o700)
			if target, link := strings.CutPrefix(text, "-> "); err == nil && link {
				err = os.Symlink(target, name)
			} else if err == nil {
				err = os.WriteFile(name, []byte(text), 0o600)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// inFolder writes the files in a new working folder, with an h.yaml that includes d/*.yaml unless they have their own.
func inFolder(t *testing.T, f files) {
	t.Chdir(t.TempDir())
	files{"h.yaml": including}.write(t)
	f.write(t)
}

func loadHere(t *testing.T, variables env) (*Config, error) {
	t.Helper()
	data, err := os.ReadFile("h.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return parse("h.yaml", data, variables)
}

func mustLoadHere(t *testing.T, variables env) *Config {
	t.Helper()
	cfg, err := loadHere(t, variables)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func wantLines(t *testing.T, err error, want ...string) {
	t.Helper()
	var lines []string
	if err != nil {
		lines = strings.Split(err.Error(), "\n")
	}
	for i := range max(len(lines), len(want)) {
		if len(lines) != len(want) || !strings.HasPrefix(lines[i], want[i]) {
			t.Fatalf("got\n%v\nwant\n%s", err, strings.Join(want, "\n"))
		}
	}
}

func namesOf(cfg *Config) string {
	var names []string
	for _, c := range cfg.Connectors {
		names = append(names, c.Name)
	}
	return strings.Join(names, " ")
}

func TestWhichFilesAreIncluded(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"every form, after the main file's": {files{
			"h.yaml": including + list(item("main")), "d/1.yaml": list(item("a"), item("b")), "d/2.yaml": "- " + item("c"),
			"d/3.yaml": "x-sink: &s {plugin: http}\nname: d\ntopics: [t]\nsink: *s", "d/4.yaml": "connectors: []",
		}, "main a b c d"},
		"a Kubernetes volume": {files{
			"h.yaml": "include: [d/*, d/*/*]", "d/..2026_01_01/a.yaml": item("a"), "d/..data": "-> ..2026_01_01", "d/a.yaml": "-> ..data/a.yaml",
		}, "a"},
		"what tools leave": {files{
			"h.yaml": "include: d/*", "d/a.yaml": item("a"), "d/a.yaml~": item("a"), "d/.#a.yaml": "-> me@host.1", "d/#a.yaml#": "{", "d/._a.yaml": "\x00",
			"d/a.yaml.bak": item("a"), "d/a.yaml.dpkg-old": item("a"), "d/a.test.yaml": "cases: []",
		}, "a"},
		"a folder for each team": {files{
			"h.yaml": "include: ['*/c.yaml', one.yaml]", "x/c.yaml": item("x"), "y/c.yaml": item("y"), "z/other": "", "one.yaml": item("one"),
		}, "x y one"},
		"each once, and never the main one": {files{"h.yaml": "include: ['*.yaml', ./a.yaml]", "a.yaml": item("a"), "b.yaml": "-> a.yaml"}, "a"},
		"an empty folder":                   {files{"h.yaml": including + list(item("main")), "d/README": ""}, "main"},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, c.files)
			if got := namesOf(mustLoadHere(t, nil)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestIncludeErrorsNameTheirFile(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		want  []string
	}{
		"file by file": {
			files{"h.yaml": including + "\n\nlog: {level: loud}", "d/a.yaml": list(item("a"), item("b", "gruop: g")), "d/b.yaml": "name: c\ntopics: [t]\nsink: ["},
			[]string{"h.yaml:4: log.level", "d/a.yaml:3: connectors[1].gruop: unknown key", "d/b.yaml:3: not valid YAML"},
		},
		"empty":             {files{"d/a.yaml": "", "d/b.yaml": "connectors:\n"}, []string{"d/a.yaml:1: connectors: has no connector", "d/b.yaml:1: connectors: has no connector"}},
		"the worker's keys": {files{"d/a.yaml": list(item("a")) + "include: [x]"}, []string{"d/a.yaml:3: include: is a setting of the worker"}},
		"a misspelt list":   {files{"d/a.yaml": "conectors: []"}, []string{"d/a.yaml:1: conectors: unknown key"}},
		"not a mapping":     {files{"d/a.yaml": "name=a"}, []string{"d/a.yaml:1: connectors: must be a list"}},
		"a link to nothing": {files{"d/a.yaml": "-> nothing"}, []string{"d/a.yaml: cannot be read"}},
		"no folder":         {nil, []string{"h.yaml:1: include[0]: stat d: no such file"}},
		"no file":           {files{"h.yaml": "include: [a.yaml]"}, []string{"a.yaml: cannot be read"}},
		"a folder":          {files{"h.yaml": "include: [d]", "d/a.yaml": item("a")}, []string{"h.yaml:1: include[0]: d is a folder; add /*.yaml"}},
		"no connector":      {files{"d/a.yml": item("a")}, []string{"h.yaml:1: include: matches no file that has a connector"}},
		"bad patterns": {
			files{"h.yaml": "include:\n- '**/*.yaml'\n- 'd/[a'\n- ''"},
			[]string{"h.yaml:2: include[0]: may have *", "h.yaml:3: include[1]: has a [", "h.yaml:4: include[2]: must not be empty"},
		},
		"the worker's registry": {
			files{"d/a.yaml": item("a", "value: {format: avro}")}, []string{"d/a.yaml:1: connectors[0].value.format: avro needs a registry"},
		},
		"one name twice": {
			files{"d/a.yaml": item("a"), "d/a copy.yaml": "\n" + item("a")}, []string{`d/a copy.yaml:2: connectors[0].name: the connector at d/a.yaml:1 is also named "a"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, c.files)
			_, err := loadHere(t, nil)
			wantLines(t, err, c.want...)
		})
	}
}

func TestIncludeIsBounded(t *testing.T) {
	many := files{"d/big.yaml": "#" + strings.Repeat("-", maxFileSize)}
	for i := range maxIncludedFiles {
		many[fmt.Sprintf("d/z%04d.yaml", i)] = "{"
	}
	inFolder(t, many)
	if err := syscall.Mkfifo("d/pipe.yaml", 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := loadHere(t, nil)
	for _, want := range []string{"big.yaml is larger than the limit of 4MiB", "pipe.yaml: cannot be read: it is not a regular file"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("no error has %q", want)
		}
	}
	if !strings.Contains(cfg.inclusion.patterns["d/*.yaml"].Error(), "passes the limit of 1000 files") {
		t.Errorf("the pattern has %v", cfg.inclusion.patterns)
	}
}

func TestIncludeWarnsOfWhatItMisses(t *testing.T) {
	inFolder(t, files{"h.yaml": including + list(item("main")), "d/a.yml": item("a")})
	wantLines(t, mustLoadHere(t, nil).inclusion.warnings, "h.yaml:1: include[0]: matches no file", "h.yaml:1: include[0]: does not match d/a.yml")
}

func TestOverridesReachIncludedConnectorsByName(t *testing.T) {
	inFolder(t, files{"d/a.yaml": item("eu"), "d/b.yaml": item("eu-orders", "group: '${HOLDFAST_KAFKA_TEAM}'")})
	variables := env{"HOLDFAST_CONNECTORS_EU_ORDERS_DLQ_TOPIC": "dead", "HOLDFAST_CONNECTORS_EU_PAUSED": "true", "HOLDFAST_KAFKA_TEAM": "g"}
	cfg := mustLoadHere(t, variables)
	if a, b := cfg.Connectors[0], cfg.Connectors[1]; !a.Paused || a.DLQ.Topic != "" || b.Paused || b.DLQ.Topic != "dead" || b.Group != "g" {
		t.Errorf("got %+v", cfg.Connectors)
	}

	// None of these may become a problem of the main file, which would stop every connector.
	files{"d/b.yaml": "group: ${HOLDFAST_KAFKA_TEAM}\nsink: ["}.write(t)
	variables["HOLDFAST_CONNECTORS_0_GROUP"], variables["HOLDFAST_CONNECTORS_EU_PAUSED"] = "g", "perhaps"
	cfg, err := loadHere(t, variables)
	wantLines(t, err, "HOLDFAST_CONNECTORS_0_GROUP: does not name", "HOLDFAST_CONNECTORS_EU_ORDERS_DLQ_TOPIC: does not name",
		"HOLDFAST_CONNECTORS_EU_PAUSED: connectors[0].paused", "d/b.yaml:2: not valid YAML")
	if diff := cmp.Diff(err.Error(), cfg.faults().Error()); diff != "" {
		t.Errorf("a problem is the main file's: %s", diff)
	}
}

func TestAnIncludedFileHasItsOwnFolderAndSecrets(t *testing.T) {
	const own = "kafka: {tls: {ca_file: ca.pem}, sasl: {mechanism: PLAIN, username: a, password: '${file:password}'}}"
	inFolder(t, files{
		"h.yaml":   including + "kafka: {sasl: {mechanism: PLAIN, username: w, password: '${file:password}'}}",
		"d/a.yaml": item("a", own), "d/b.yaml": item("b"), "password": "w1", "d/password": "a1",
	})
	cfg := mustLoadHere(t, nil)
	if want, _ := filepath.Abs("d/ca.pem"); cfg.KafkaOf(cfg.Connectors[0]).TLS.CAFile != want {
		t.Errorf("got %+v, want %s", cfg.Connectors[0].Kafka.TLS, want)
	}
	password := func(connector int) string {
		next := rereadOf(t, cfg, connector)
		return string(next.KafkaOf(next.Connectors[connector]).SASL.Password)
	}
	files{"password": "w2", "d/password": "a2", "d/a.yaml": "{"}.write(t)
	if a, b := password(0), password(1); a != "a2" || b != "w2" {
		t.Errorf("read again, the passwords are %s and %s", a, b)
	}
	files{"password": gone}.write(t)
	if got := password(0); got != "a2" {
		t.Errorf("without the worker's secret, got %s", got)
	}
	_, err := cfg.reread(1)
	wantLines(t, err, "h.yaml:2: kafka.sasl.password")
	files{"password": "w3", "d/password": gone}.write(t)
	_, err = cfg.reread(0)
	wantLines(t, err, "d/a.yaml:1: connectors[0].kafka.sasl.password")
	if got := password(1); got != "w3" {
		t.Errorf("without another's secret, got %s", got)
	}
}

func TestAFaultDoesNotQuoteAMisplacedSecret(t *testing.T) {
	for key, want := range map[string]string{
		"stall_after: '${file:s}'":  "(got the value of ${file:s})",
		"isolation: '${API_TOKEN}'": "(got the value of ${API_TOKEN})",
		"stall_after: '${WAIT}'":    `(got "soon")`,
		"kafka: {sasl: {mechanism: OAUTHBEARER, extensions: {team:hush}}}":   "sasl.extensions: the text at column 98 is read as a key with no value",
		"kafka: {sasl: {mechanism: PLAIN, username: a, password: so,hush}}":  "kafka.sasl: the text at column",
		"kafka: {sasl: {mechanism: PLAIN, username: a, pasword:hush}}":       "kafka.sasl: the text at column",
		"kafka: {sasl: {mechanism: OAUTHBEARER, extensions: {team:hush: }}}": "extensions.team: needs a colon and a space",
		"kafka: {sasl: {mechanism: PLAIN, username: a, password: so,hush }}": "kafka.sasl: the text at column",
		"delivery: {ordering: , max_in_flight: 3}":                           "delivery.ordering: has no value",
		"delivery: {ordring: }":                         `did you mean "ordering"`,
		"kafka: {sasl: {password:hush, password:hush}}": "kafka.sasl: the text at column",
	} {
		inFolder(t, files{"d/a.yaml": item("a", key), "d/s": "hush"})
		if _, err := loadHere(t, env{"API_TOKEN": "hush", "WAIT": "soon"}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: %v", key, err)
		}
	}

	inFolder(t, files{"d/a.yaml": item("a")})
	_, err := loadHere(t, env{"HOLDFAST_KAFKA_SASL": "{mechanism: PLAIN, username: a, password: so,hush}"})
	if want := "HOLDFAST_KAFKA_SASL: kafka.sasl: the text at column 46 "; err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
		t.Errorf("an override: %v", err)
	}
}
