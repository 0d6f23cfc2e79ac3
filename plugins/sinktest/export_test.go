package sinktest

import (
	"context"
	"slices"

	"github.com/holdfast-sink/holdfast/plugins"
)

// CheckOne is Check for the one check that a test is about.
func CheckOne(ctx context.Context, path string, options Options, name string) Result {
	i := slices.IndexFunc(checks, func(c check) bool { return c.name == name })
	return newSuite(plugins.Binary(path), options).run(ctx, checks[i])
}
