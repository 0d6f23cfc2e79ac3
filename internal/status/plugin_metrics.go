package status

// PluginMetric is one series that a plugin publishes.
type PluginMetric struct {
	Name  string
	Value float64
}
