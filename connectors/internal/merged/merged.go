// Package merged recognises a record that the worker made of several.
package merged

import (
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Is reports whether a record is the result of a merge. Its offset then does not identify its
// content: after a crash, a group that ends at the same offset may hold other records.
func Is(r connectors.Record) bool {
	return slices.ContainsFunc(r.Headers, func(h connectors.Header) bool { return h.Key == "holdfast.closed_by" })
}
