package main

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestArmsTakeTurnsAndAFailedOneStopsAtOnce(t *testing.T) {
	var events []string
	noted := func(name string, failsOnRun int) arm {
		return arm{name: name, run: func(run *trial) sample {
			events = append(events, name)
			if run.run == 0 {
				run.series.later(func() { events = append(events, "end-"+name) })
			}
			if run.run == failsOnRun {
				check(errors.New("a record is missing"))
			}
			return sample{rate: 1}
		}}
	}
	b := &bench{options: options{runs: 3, timeout: time.Hour}, scratch: t.TempDir()}
	r, err := b.runScenario(t.Context(), scenario{arms: []arm{noted("a", -1), noted("b", 1), noted("c", -1)}})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(events, " "), "a b c c b end-b a a c end-c end-a"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if len(r.Arms[0].Runs) != 3 || r.Arms[1].Error == "" || r.Arms[1].Spreads != nil {
		t.Errorf("the results are %+v", r.Arms)
	}
}
