package output

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func newRelay() (*Relay, *strings.Builder) {
	log := &strings.Builder{}
	return NewRelay(slog.New(slog.NewTextHandler(log, nil))), log
}

func TestSecretsAreMaskedInEveryForm(t *testing.T) {
	relay, _ := newRelay()
	relay.Hide([]string{"pass", "pass word<", "-----BEGIN-----\nMIIEvQIB\n", "Bearer abc123", "postgres://u:p%40ss1@db/x", "host=db password='two words'", "no"})
	for text, want := range map[string]string{
		"pass word< pass+word%3C pass%20word%3C": "* * *",
		`"pass word\u003c"`:                      `"*"`,
		"line MIIEvQIB":                          "line *",
		"token abc123, p@ss1, two words":         "token *, *, *",
		"no rows":                                "no rows",
	} {
		if got := strings.ReplaceAll(relay.Clean(text), "********", "*"); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
	if got := relay.Clean(strings.Repeat("x", maxText-4) + "MIIEvQIB"); strings.Contains(got, "MI") {
		t.Error("a secret at the cut shows in part")
	}
}

func TestAFloodIsLimitedAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		relay, log := newRelay()
		Lines(strings.NewReader(strings.Repeat("x", 1<<20)+"\n"+strings.Repeat("again\r\n", 999)), relay.Stderr)
		if lines := strings.Count(log.String(), "\n"); lines != burstLines || log.Len() > 32<<10 {
			t.Errorf("%d lines, %d bytes", lines, log.Len())
		}
		time.Sleep(time.Second)
		relay.Stdout("later")
		if !strings.Contains(log.String(), "lines=800") || !strings.Contains(log.String(), "later") {
			t.Errorf("the log ends %q", log.String()[log.Len()-300:])
		}
	})
}

func TestLastWords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		relay, _ := newRelay()
		relay.Stderr("panic: boom")
		for i := range 100 {
			relay.Stderr(fmt.Sprint("frame ", i))
		}
		if tail, words := relay.Tail(), relay.LastWords(); words != "panic: boom" || tail[0] != words || len(tail) != tailLines {
			t.Errorf("%q, %q", words, tail)
		}
		relay.Stderr("Traceback")
		relay.Stderr(`{"level":"ERROR","msg":"gave up","tries":12345678901234567890}`)
		if words := relay.LastWords(); words != "gave up tries=12345678901234567890" {
			t.Error(words)
		}
		relay.Stderr("connected")
		time.Sleep(time.Minute)
		if words := relay.LastWords(); words != "" {
			t.Errorf("%q is blamed a minute later", words)
		}
	})
}
