// Package duplicate rejects a record that the destination already has.
package duplicate

import "github.com/holdfast-sink/holdfast/connectors"

type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, connectors.ErrDuplicate} }

// Reject wraps [connectors.ErrDuplicate], and leaves the reason in the destination's own words.
func Reject(cause error) error { return connectors.Reject(refusal{cause}) }
