package admin

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
)

func TestConfigIsFlatAndMasked(t *testing.T) {
	cfg, err := config.Parse("holdfast.yaml", []byte(`
connectors:
  - name: c
    topics_regex: "orders.*"
    transforms: [{flatten: {}}, {drop_fields: [a, b]}]
    aggregation: {group_by: [key, {header: tenant}]}
    sink:
      plugin: db
      config:
        table: orders
        port: 5432
        password: SECRET
        undescribed: {deep: [SECRET]}
        urls: ["db://user:SECRET@a/x", "https://SECRET@b/?region=eu&api_key=SECRET&sig=SECRET"]`))
	if err != nil {
		t.Fatal(err)
	}
	described := []options.Option{
		{Name: "table", Kind: options.String}, {Name: "port", Kind: options.Int},
		{Name: "password", Kind: options.String, Secret: true}, {Name: "urls", Kind: options.List},
	}
	flat := flatConfig(cfg.Connectors[0], maskedTree(cfg, cfg.Connectors[0], described, parts.Set{}))
	for key, want := range map[string]string{
		"name": "c", "connector.class": "db", "topics.regex": "orders.*", "aggregation.max_wait": "500ms",
		"transforms.0.flatten": "", "transforms.1.drop_fields": "a,b", "aggregation.group_by.1.header": "tenant",
		"sink.config.table": "orders", "sink.config.port": "5432", "sink.config.password": masked,
		"sink.config.urls": "db://********@a/x,https://********@b/?region=eu&api_key=********&sig=********",
	} {
		if got, found := flat[key]; !found || got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
	for key, value := range flat {
		if strings.Contains(value, "SECRET") {
			t.Errorf("%s shows %q", key, value)
		}
	}

	// The plugin db is nowhere, so it cannot be described.
	a := &api{worker: idleWorker(t, "{}")}
	flat = a.configOf(t.Context(), connector{cfg: cfg, settings: cfg.Connectors[0]})
	if flat["sink.config.table"] != masked || flat["sink.config.port"] != masked || flat["name"] != "c" {
		t.Errorf("with no description, got %v", flat)
	}
}

func TestConfigShowsNoSecretOfAnExpressionOrAPart(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "token"), []byte("SECRET\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TOKEN", "SECRET")
	cfg, err := config.Parse(filepath.Join(dir, "holdfast.yaml"), []byte(`
connectors:
  - name: c
    topics: ["${TOPIC:-orders}"]
    key: {format: OWN, config: {label: k, salt: SECRET}}
    value: {format: own, config: {label: "${file:token}", slat: SECRET}}
    transforms:
      - keep_if: 'value.token == "${file:token}"'
      - {own: {label: t, salt: "${TOKEN}"}, when: 'key != "${TOKEN}"'}
    aggregation:
      group_by: {expr: 'key + "${TOKEN}"'}
      close_when: 'key == "${file:token}"'
      dedupe: {by: 'key + "${file:token}"'}
      strategy: own
      config: {label: s, salt: SECRET}
    sink: {plugin: db}
  - {name: d, topics: t, aggregation: {merge: {value: '"${TOKEN}"'}, group_by: [key, {expr: '"${TOKEN}"'}]}, sink: {plugin: db}}`))
	if err != nil {
		t.Fatal(err)
	}
	type settings struct {
		Label string            `yaml:"label"`
		Salt  connectors.Secret `yaml:"salt"`
	}
	a := &api{worker: idleWorker(t, "{}")}
	parts.AddFormat(&a.worker.Parts, connectors.FormatPlugin[settings]{Name: "own"})
	parts.AddTransform(&a.worker.Parts, connectors.TransformPlugin[settings]{Name: "own"})
	parts.AddStrategy(&a.worker.Parts, connectors.StrategyPlugin[settings]{Name: "own"})

	var flat map[string]string
	for _, c := range slices.Backward(cfg.Connectors) {
		if flat = a.configOf(t.Context(), connector{cfg: cfg, settings: c}); strings.Contains(fmt.Sprint(flat), "SECRET") {
			t.Errorf("it shows a secret: %v", flat)
		}
	}
	for key, want := range map[string]string{
		"topics": "orders", "key.config.label": "k", "key.config.salt": masked, "transforms.1.own.label": "t", "transforms.1.own.salt": masked,
		"aggregation.config.label": "s", "aggregation.close_when": `key == "${file:token}"`, "aggregation.group_by.0.expr": `key + "${TOKEN}"`,
	} {
		if flat[key] != want {
			t.Errorf("%s is %q, want %q", key, flat[key], want)
		}
	}
	if cfg.Connectors[0].Aggregation.CloseWhen != `key == "SECRET"` || cfg.Connectors[0].Transforms[0]["keep_if"] != `value.token == "SECRET"` {
		t.Errorf("showing the config changed it: %v", cfg.Connectors[0])
	}
}
