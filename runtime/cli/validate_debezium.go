package cli

import "github.com/holdfast-sink/holdfast/config"

// omissionWarning is for a connector whose sink cannot tell an update with an omitted value from a
// whole row. The postgres sink can, by the row's schema.
func omissionWarning(c config.Connector) string {
	if c.Sink.Plugin == "postgres" && (c.Value.Format == "connect_json" || c.Value.Format == "avro") {
		return ""
	}
	for _, step := range c.Transforms {
		if settings, _ := step["unwrap_debezium"].(map[string]any); settings["unavailable"] == "omit" {
			return "with unavailable: omit, a row that the sink lacks or replaces is written without its large value; " +
				"set REPLICA IDENTITY FULL on the source's table and remove the setting, or use the postgres sink's mode: mirror"
		}
	}
	return ""
}
