package config

import "regexp"

var (
	fleetName   = regexp.MustCompile(`^[A-Za-z0-9._-]{1,200}$`)
	fleetWorker = regexp.MustCompile(`^[\pL\pN._:@/-]*$`) // with a count, it would take 10 MB
)

func (f *findings) checkFleet(fleet *Fleet) {
	if fleet == nil || fleet.Name == "" {
		return
	}
	if !fleetName.MatchString(fleet.Name) {
		f.report([]string{"fleet", "name"}, "must be up to 200 letters, digits, dots, dashes and underscores (got %.80q)", fleet.Name)
	}
	if len(fleet.Worker) > 255 || !fleetWorker.MatchString(fleet.Worker) {
		f.report([]string{"fleet", "worker"}, "must be up to 255 letters, digits and marks out of ._:@/- (got %.80q)", fleet.Worker)
	}
}
