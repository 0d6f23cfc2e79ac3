// Package timezone reads the setting time_zone.
package timezone

import (
	"fmt"
	"time"
	_ "time/tzdata" // for a machine without the zone files
)

// Load returns the zone with an IANA name, or UTC for an empty one. The
// machine's own zone is refused, since workers must agree.
func Load(name string) (*time.Location, error) {
	if name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("%s may differ between workers; give the zone's IANA name, such as Europe/Berlin", name)
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%q is not a time zone; give an IANA name such as Europe/Berlin or UTC, with its capitals", name)
	}
	return zone, nil
}
