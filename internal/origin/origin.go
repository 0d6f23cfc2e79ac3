// Package origin tells the runtime where a config and its settings came from,
// so that package config need not export that.
package origin

// Problem converts to a config.Error.
type Problem struct {
	File    string
	Line    int
	Path    string
	Message string
}

// Package config sets these, and each takes a *config.Config.
var (
	// File returns the name that the config was loaded or parsed under.
	File func(cfg any) string

	// Reread returns a copy of the config in which the kafka section and the
	// connector at that index have what their ${file:PATH} files hold now.
	Reread func(cfg any, connector int) (any, error)

	// ErrorAt places a message at a setting, given as keys and list indexes in
	// decimal. It names the override that set it, or else the nearest line.
	ErrorAt func(cfg any, path []string, message string) Problem
)
