package cli

import (
	"reflect"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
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
		schema, err := configSchema(listed)
		if err != nil {
			return err
		}
		return printJSON(command.OutOrStdout(), schema)
	}
	return command
}

type object = map[string]any

func configSchema(plugins []listedPlugin) (object, error) {
	worker, err := options.Describe(reflect.TypeFor[config.Config]())
	if err != nil {
		return nil, err
	}
	schema := options.JSONSchema(worker)
	schema["$schema"], schema["title"] = "http://json-schema.org/draft-07/schema#", "Holdfast config"
	schema["patternProperties"] = object{"^x-": true}
	connector := descend(schema, "properties", "connectors", "items", "properties")

	var steps []any
	for _, step := range transform.Options() {
		steps = append(steps, options.JSONSchema(step.Fields))
	}
	descend(connector, "transforms")["items"] = object{"anyOf": steps}

	var sinks []any
	for _, plugin := range plugins {
		if plugin.Error == "" {
			sinks = append(sinks, object{
				"if":   object{"properties": object{"plugin": object{"const": plugin.Name}}},
				"then": object{"properties": object{"config": options.JSONSchema(plugin.Options)}},
			})
		}
	}
	if len(sinks) > 0 {
		descend(connector, "sink")["allOf"] = sinks
	}
	return schema, nil
}

func descend(schema object, path ...string) object {
	for _, key := range path {
		schema = schema[key].(object)
	}
	return schema
}
