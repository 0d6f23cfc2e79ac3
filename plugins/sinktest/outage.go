package sinktest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

// checkWitness sends what a worker sends to tell an outage from bad data.
func checkWitness(t *trial) error {
	if t.ReadBack == nil {
		return needsReadBack
	}
	records := t.ordinary(0, 5, 20)
	if err := t.deliver(records); err != nil {
		return err
	}
	witness := t.pack(records[len(records)-1:])
	witness.Witness = true
	// Any verdict will do: a rejection only leaves the worker without a witness.
	if _, err := t.send(witness); err != nil {
		return err
	}
	if err := t.expectStored(records); err != nil {
		return fmt.Errorf("after a copy of a batch's last record: %w", err)
	}
	return nil
}

func checkMendedDestination(t *trial) error {
	switch {
	case !t.info.Idempotent:
		return skip("the plugin does not declare idempotence")
	case t.ReadBack == nil:
		return needsReadBack
	case t.Refuse == nil:
		return skip("it needs a way to make the destination refuse everything")
	}
	records := t.ordinary(0, 5, 20)
	request := t.seal(records)
	mend := t.Refuse()
	result, err := t.send(request)
	mend()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(outcomes(result, len(records)), func(o wire.Outcome) bool { return o.Verdict != wire.Rejected }) {
		return errors.New("a record was acknowledged while the destination refused everything")
	}
	for range 2 {
		if err := t.sendWhole(request); err != nil {
			return fmt.Errorf("a sealed batch of which nothing was written must be judged afresh, but %w", err)
		}
	}
	return t.expectOnce(records)
}
