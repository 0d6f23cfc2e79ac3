package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const withSecrets = `
kafka:
  sasl: {mechanism: PLAIN, username: me, password: "${file:kafka}"}
connectors:
  - {name: a, topics: [t], sink: {plugin: http, config: {url: "http://old", headers: [{auth: "Bearer ${file:a}"}]}}}
  - {name: b, topics: [t], sink: {plugin: http, config: {token: "${file:b}"}}}
`

// loadWithSecrets also returns a function that writes a file beside the config, or removes it.
func loadWithSecrets(t *testing.T) (*Config, func(name, text string)) {
	dir := t.TempDir()
	write := func(name, text string) {
		err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)
		if err == nil && text == "" {
			err = os.Remove(filepath.Join(dir, name))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range map[string]string{"h.yaml": withSecrets, "kafka": "k1", "a": "a1", "b": "b1"} {
		write(name, text)
	}
	cfg, err := Load(filepath.Join(dir, "h.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return cfg, write
}

func rereadOf(t *testing.T, cfg *Config, connector int) *Config {
	t.Helper()
	next, err := cfg.reread(connector)
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func authOf(c Connector) any { return c.Sink.Config["headers"].([]any)[0].(map[string]any)["auth"] }

func TestRereadingTakesNewSecretsAndNoOtherEdit(t *testing.T) {
	cfg, write := loadWithSecrets(t)
	write("h.yaml", strings.ReplaceAll(withSecrets, "old", "edited"))
	t.Setenv("HOLDFAST_KAFKA_CLIENT_ID", "edited")
	write("kafka", "k2\n")
	write("b", "b2")
	for _, secret := range []string{"a2", "a3", "a1"} {
		write("a", secret)
		next := rereadOf(t, cfg, 0)
		equal(t, authOf(next.Connectors[0]), any("Bearer "+secret))
		equal(t, string(next.Kafka.SASL.Password), "k2")
		equal(t, next.Kafka.ClientID, "holdfast")
		equal(t, next.Connectors[0].Sink.Config["url"], any("http://old"))
		equal(t, next.Connectors[1].Sink.Config["token"], any("b1"))
		equal(t, string(cfg.Kafka.SASL.Password), "k1")
	}
}

func TestRereadingKeepsWhatAProgramChanged(t *testing.T) {
	cfg, write := loadWithSecrets(t)
	cfg.Kafka.Brokers, cfg.Kafka.SASL.Username = []string{"mine:1"}, "mine"
	cfg.Connectors = []Connector{cfg.Connectors[1], cfg.Connectors[0], {Name: "added"}}
	cfg.Connectors[0].Sink.Config["token"], cfg.Connectors[1].Sink.Config["url"] = "mine", "mine"
	for _, name := range []string{"kafka", "a", "b"} {
		write(name, "new")
	}
	equal(t, rereadOf(t, cfg, 0).Connectors[0].Sink.Config["token"], any("mine"))
	equal(t, rereadOf(t, cfg, 2).Connectors[2], Connector{Name: "added"})
	next := rereadOf(t, cfg, 1)
	equal(t, next.Connectors[1].Sink.Config["url"], any("mine"))
	equal(t, authOf(next.Connectors[1]), any("Bearer new"))
	equal(t, next.Kafka.Brokers, []string{"mine:1"})
	equal(t, *next.Kafka.SASL, SASL{Mechanism: "PLAIN", Username: "mine", Password: "new"})
	equal(t, authOf(cfg.Connectors[1]), any("Bearer a1"))
}

func TestAMissingSecretStopsOnlyThoseThatUseIt(t *testing.T) {
	cfg, write := loadWithSecrets(t)
	write("b", "")
	rereadOf(t, cfg, 0)
	if _, err := cfg.reread(1); err == nil || !strings.Contains(err.Error(), "h.yaml:6: connectors[1].sink.config.token") {
		t.Errorf("got %v", err)
	}
	write("b", "b2")
	equal(t, rereadOf(t, cfg, 1).Connectors[1].Sink.Config["token"], any("b2"))
	write("kafka", "")
	if _, err := cfg.reread(0); err == nil || !strings.Contains(err.Error(), "kafka.sasl.password") {
		t.Errorf("got %v", err)
	}
}

func TestRestartSettings(t *testing.T) {
	with := func(restart string) (*Config, error) {
		return parse("h.yaml", []byte("connectors: [{name: a, topics: [t], sink: {plugin: p}, restart: "+restart+"}]"), nil)
	}
	cfg, err := with("{}")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, *cfg.Connectors[0].Restart, Restart{Enabled: true, Initial: time.Second, Max: 5 * time.Minute})
	for restart, want := range map[string]string{"{initial: 10m}": "longer than max (5m)", "{max: 0s}": "restart.max", "false": "connectors[0].restart"} {
		if _, err := with(restart); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("restart: %s gave %v", restart, err)
		}
	}
}
