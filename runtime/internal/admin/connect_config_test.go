package admin

import (
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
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
	flat := flatConfig(cfg.Connectors[0], described)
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
