package admin

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

const (
	commonGroup   = "Common"
	sinkConfigKey = "sink.config"
)

// definition describes a key of a flat config, as Connect does.
type definition struct {
	Name          string   `json:"name"`
	Type          string   `json:"type"`
	Required      bool     `json:"required"`
	DefaultValue  *string  `json:"default_value"`
	Importance    string   `json:"importance"`
	Documentation string   `json:"documentation"`
	Group         string   `json:"group"`
	Width         string   `json:"width"`
	DisplayName   string   `json:"display_name"`
	Dependents    []string `json:"dependents"`
	// Connect 4.4 says order_in_group, and AKHQ reads order.
	OrderInGroup int `json:"order_in_group"`
	Order        int `json:"order"`

	option options.Option
}

var connectTypes = map[options.Kind]string{options.Bool: "BOOLEAN", options.Int: "LONG", options.Float: "DOUBLE", options.List: "LIST"}

// connectNames are Connect's for the keys that it has too.
var connectNames = map[string]string{"sink.plugin": "connector.class", "topics_regex": "topics.regex"}

// describeClass runs only a plugin that is installed, and with its sha256 if a connector pins it.
func (a *api) describeClass(ctx context.Context, class string, unknown int) (plugins.Description, error) {
	cfg := a.worker.Config()
	if names := a.worker.PluginNames(cfg); !slices.Contains(names, class) {
		return plugins.Description{}, refuse(unknown, "no such plugin: %.200q; this worker has %s", class, cmp.Or(strings.Join(names, ", "), "none"))
	}
	return a.describe(ctx, cfg, supervisor.SinkUsing(cfg, class))
}

func (a *api) pluginConfig(r *http.Request) (answer, error) {
	described, err := a.describeClass(r.Context(), r.PathValue("class"), http.StatusNotFound)
	return answer{http.StatusOK, definitionsOf(connectorOption(described.Options))}, err
}

// connectorOption describes a connector whose sink has these settings.
func connectorOption(sinkOptions []options.Option) options.Option {
	fields := options.MustDescribe[config.Connector]()
	sink := &fields[slices.Index(options.Names(fields), "sink")]
	sink.Fields = slices.Clone(sink.Fields)
	sink.Fields[slices.Index(options.Names(sink.Fields), "config")] = options.Option{Name: "config", Kind: options.Object, Required: true, Fields: sinkOptions}
	return options.Option{Kind: options.Object, Fields: fields}
}

func definitionsOf(connector options.Option) (all []definition) {
	var visit func(prefix string, fields []options.Option, needed bool)
	visit = func(prefix string, fields []options.Option, needed bool) {
		for _, field := range fields {
			if field.Kind == options.Object {
				visit(prefix+field.Name+".", field.Fields, needed && (field.Required || !field.Optional))
				continue
			}
			field.Required = field.Required && needed
			all = append(all, define(prefix+field.Name, field, len(all)+1))
		}
	}
	visit("", connector.Fields, true)
	return all
}

func define(key string, option options.Option, order int) definition {
	key = cmp.Or(connectNames[key], key)
	d := definition{
		Name: key, DisplayName: key, Type: cmp.Or(connectTypes[option.Kind], "STRING"), Required: option.Required, Importance: "MEDIUM",
		Documentation: option.Doc, Group: commonGroup, Width: "MEDIUM", Dependents: []string{}, Order: order, OrderInGroup: order, option: option,
	}
	if section, _, nested := strings.Cut(key, "."); nested && key != "connector.class" && key != "topics.regex" {
		d.Group = section
	}
	if option.Required {
		d.Importance = "HIGH"
	}
	if option.Secret || option.Element().Secret {
		d.Type = "PASSWORD"
	} else if option.Default != "" {
		d.DefaultValue = &option.Default
	}
	return d
}
