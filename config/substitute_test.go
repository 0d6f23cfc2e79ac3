package config

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func TestSubstitution(t *testing.T) {
	variables := env{"A": "a", "EMPTY": "", "SYNTAX": "x: [1, #2\n'\"", "LOOP": "${A}", "NULL": "null"}
	for written, want := range map[string]string{
		"${A}-${A}":                "a-a",
		"${A:-other}":              "a",
		"${EMPTY:-d}${UNSET:-e}":   "de",
		"x${EMPTY}${UNSET:-}":      "x",
		"${UNSET:-/{topic}?a,[b]}": "/{topic}?a,[b]",
		"${SYNTAX}":                variables["SYNTAX"],
		"${LOOP}":                  "${A}",
		"${NULL}":                  "null",
		"$${A}":                    "${A}",
		"'${A}'":                   "a",
		"pa$$w$rd$A$":              "pa$$w$rd$A$",
		"$1-${2}x":                 "$1-${2}x",
		"012345":                   "012345",
		"1e3":                      "1e3",
		"no":                       "no",
		"True":                     "True",
	} {
		for _, form := range []string{"admin:\n  token: " + written + "\n", "admin: {token: " + written + ", listen: off}\n"} {
			equal(t, string(mustParse(t, minimal+form, variables).Admin.Token), want)
		}
	}
}

func TestSubstitutionIntoOtherTypes(t *testing.T) {
	config := mustParse(t, minimal+"    aggregation: {max_records: ${N}, max_wait: ${N}s}\nkafka: {brokers: [${BROKERS}]}\n", env{"N": "5", "BROKERS": "a:1,b:2"})
	equal(t, config.Connectors[0].Aggregation.MaxRecords, 5)
	equal(t, config.Connectors[0].Aggregation.MaxWait, 5*time.Second)
	equal(t, config.Kafka.Brokers, []string{"a:1", "b:2"})
}

func TestSubstitutionErrors(t *testing.T) {
	for written, want := range map[string]string{
		"hush${UNSET}":     "the environment variable UNSET is not set; set it",
		"${PASWORD}":       "the environment variable PASWORD is not set (PASSWORD is)",
		"${BINARY}":        "the environment variable BINARY is not valid UTF-8",
		"a${hush":          "has a ${ with no closing }",
		"${hush!}":         "has a ${...} that is not",
		"${A:-${B}}":       "has one ${...} inside another",
		"${file:/}":        "/ is not a regular file",
		"${file:/absent/}": "open /absent/",
	} {
		wantErrors(t, minimal+"admin:\n  token: "+written+"\n", env{"PASSWORD": "hush", "BINARY": "\xff"}, "h.yaml:6: admin.token: "+want)
	}
}

func FuzzSubstitution(f *testing.F) {
	for _, seed := range []string{"", "$", "$$${A}", "${A:-{x}}", "${file:x}", "${", "a: [${1}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		references := substituter{
			env: env{"A": text}, used: map[string]bool{},
			readFile: func(string) (string, error) { return "", errors.New("no files here") },
		}
		if got, err := references.expand(text); !strings.Contains(text, "${") && (err != nil || got != text) {
			t.Errorf("%q has no reference, but became %q, %v", text, got, err)
		}
		if got, err := references.expand(strings.ReplaceAll(text, "${", "$${")); err != nil || got != text {
			t.Errorf("%q, escaped, became %q, %v", text, got, err)
		}
		if got, err := references.expand("<${A}>"); utf8.ValidString(text) && (err != nil || got != "<"+text+">") {
			t.Errorf("the value %q became %q, %v", text, got, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(minimal + "kafka: &k {brokers: [${A}], <<: *k}\n")
	f.Add(minimal + "    aggregation: {group_by: [{time: 1h}]}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "file") {
			t.Skip("it could read any file")
		}
		config, err := parse("h.yaml", []byte(text), env{"A": "a:1", "HOLDFAST_CONNECTORS_0_SINK_CONFIG_A__B": "c"})
		if problems, _ := errors.AsType[Errors](err); len(problems) == 0 && (err != nil || len(config.Connectors) == 0) {
			t.Errorf("got neither a config nor its problems: %v", err)
		}
	})
}
