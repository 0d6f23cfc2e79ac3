package cli

import (
	"maps"
	"reflect"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
	"github.com/holdfast-sink/holdfast/runtime/internal/prepare"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
	"github.com/holdfast-sink/holdfast/runtime/internal/transform"
)

func schemaCommand(setup supervisor.Setup) *cobra.Command {
	command := &cobra.Command{
		Use:   "schema",
		Short: "Print a JSON Schema of the config, for editors",
		Long:  "Print a JSON Schema of the config, with the transforms and the options of every plugin that is found.",
		Example: `  holdfast schema > holdfast.schema.json
  # then, as the config's first line:
  # yaml-language-server: $schema=holdfast.schema.json`,
		Args: cobra.NoArgs,
	}
	configFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		listed, err := describePlugins(command, setup, nil)
		if err != nil {
			return err
		}
		schema, err := configSchema(listed, setup.Parts)
		if err != nil {
			return err
		}
		return printJSON(command.OutOrStdout(), schema)
	}
	return command
}

type object = map[string]any

func configSchema(plugins []listedPlugin, own parts.Set) (object, error) {
	worker, err := options.Describe(reflect.TypeFor[config.Config]())
	if err != nil {
		return nil, err
	}
	schema := options.JSONSchema(worker)
	schema["$schema"], schema["title"] = "http://json-schema.org/draft-07/schema#", "Holdfast config"
	schema["patternProperties"] = object{"^x-": true}
	schema["anyOf"] = []any{object{"required": []string{"connectors"}}, object{"required": []string{"include"}}}
	connector := descend(schema, "properties", "connectors", "items", "properties")

	var steps []any
	for _, step := range transform.Options() {
		steps = append(steps, options.JSONSchema(step.Fields))
	}
	for _, name := range own.Transforms.Names() {
		steps = append(steps, stepSchema(own.Transforms[name]))
	}
	descend(connector, "transforms")["items"] = object{"anyOf": steps}
	for key, forms := range prepare.Forms() {
		described := options.JSONSchema([]options.Option{{Name: key, Kind: options.Any, OneOf: forms}})
		maps.Copy(descend(connector, "aggregation", "properties", key), descend(described, "properties", key))
	}
	addParts(descend(connector, "key"), "format", own.Formats)
	addParts(descend(connector, "value"), "format", own.Formats)
	addParts(descend(connector, "aggregation"), "strategy", own.Strategies)

	var sinks []any
	for _, plugin := range plugins {
		if plugin.Error == "" {
			sinks = append(sinks, configWhen("plugin", plugin.Name, plugin.Options))
		}
	}
	if len(sinks) > 0 {
		descend(connector, "sink")["allOf"] = sinks
	}
	return schema, nil
}

// configWhen describes the config beside a key that has this value.
func configWhen(key, value string, settings []options.Option) object {
	return object{
		"if":   object{"properties": object{key: object{"const": value}}, "required": []string{key}},
		"then": object{"properties": object{"config": options.JSONSchema(settings)}},
	}
}

// addParts lets a section's key name the program's own parts.
func addParts[T any](section object, key string, own parts.Named[T]) {
	if len(own) == 0 {
		return
	}
	names := descend(section, "properties", key)
	var configs []any
	for _, name := range own.Names() {
		names["anyOf"] = append(names["anyOf"].([]any), object{"const": name, "description": own[name].Summary})
		configs = append(configs, configWhen(key, name, own[name].Options))
	}
	section["allOf"] = configs
}

// stepSchema describes a step that names one of the program's transforms.
func stepSchema(part *parts.Part[connectors.Transform]) object {
	builtIn := transform.Options()[0].Fields
	when, _ := options.Find(builtIn, "when")
	unless, _ := options.Find(builtIn, "unless")
	schema := options.JSONSchema([]options.Option{{Name: part.Name, Kind: options.Object, Doc: part.Summary, Fields: part.Options}, when, unless})
	schema["type"], schema["required"] = "object", []string{part.Name}
	return schema
}

func descend(schema object, path ...string) object {
	for _, key := range path {
		schema = schema[key].(object)
	}
	return schema
}
