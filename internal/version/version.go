// Package version says which build of Holdfast this is.
package version

import (
	"runtime/debug"
	"strings"
)

const module = "github.com/holdfast-sink/holdfast"

// stamped is set by the Makefile, through the linker.
var stamped string

// String returns the version that the build was stamped with, or else what the
// Go toolchain recorded.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && strings.HasPrefix(m.Version, "v") {
				return m.Version
			}
		}
	}
	return "devel"
}
