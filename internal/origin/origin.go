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

// Reference is a setting as it was typed, before its ${...} was expanded.
type Reference struct {
	// Path starts inside the connector.
	Path  []string
	Typed string
}

// Home says where a connector is written, and how that stands.
type Home struct {
	File     string
	Included bool
	// Faults keep an included connector from starting or, with Kept, leave it with the settings that it had.
	Faults []Problem
	Kept   bool
}

// Package config sets these, and each takes a *config.Config.
var (
	// File returns the name that the config was loaded or parsed under.
	File func(cfg any) string

	// Reread returns a copy of the config in which the kafka section and the
	// connector at that index have what their ${file:PATH} files hold now.
	Reread func(cfg any, connector int) (any, error)

	// References returns the settings of the connector with that name that may have
	// brought in a secret: an expression or a transform with any ${...}, and a setting
	// under config with a ${file:PATH}.
	References func(cfg any, connector string) []Reference

	// ErrorAt places a message at a setting, given as keys and list indexes in
	// decimal. It names the override that set it, or else the nearest line.
	ErrorAt func(cfg any, path []string, message string) Problem

	// HomeOf tells of the connector at that index.
	HomeOf func(cfg any, connector int) Home

	// Faults returns the problems that stay within an included file, or that hold up no
	// connector. Warnings returns what may be amiss with the patterns under include.
	Faults, Warnings func(cfg any) []Problem

	// Concerning narrows the error that came with a config to the problems that stand in
	// the way of the connector at that index.
	Concerning func(cfg any, connector int, err error) error

	// Admit returns the config to run, given the one in force (a nil *config.Config at the start) and,
	// by index, the further faults found in included connectors. Its connectors' names are unique. It fails
	// if the main file needs what a running connector has and cannot give up.
	Admit func(cfg, inForce any, found [][]Problem) (any, error)
)

// NoConnector, as the index for Reread, leaves only the kafka section to be read again.
const NoConnector = -1

// Refused reports whether a fault keeps the connector from starting.
func (h Home) Refused() bool { return len(h.Faults) > 0 && !h.Kept }
