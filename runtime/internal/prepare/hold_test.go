package prepare

import (
	"encoding/binary"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/hold"
	"github.com/holdfast-sink/holdfast/runtime/internal/decode"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
)

const holdFor = 2 * time.Minute

var usualDLQ = config.DLQ{Topic: "dlq", HoldFor: holdFor}

// reader prepares Avro records against a registry that starts with the schema 1.
type reader struct {
	*testing.T
	fake     *srfake.Registry
	plan     *Plan
	preparer *Preparer
}

func withReader(t *testing.T, queue config.DLQ, test func(reader)) {
	t.Parallel()
	fake := srfake.New()
	defer fake.Close()
	synctest.Test(t, func(t *testing.T) {
		plan, _ := Compile(config.Connector{Key: config.Format{Format: "bytes"}, Value: config.Format{Format: "avro"}, DLQ: queue}, parts.Set{})
		registry, err := decode.NewRegistry(&config.SchemaRegistry{URL: fake.URL()})
		if err != nil {
			t.Fatal(err)
		}
		r := reader{T: t, fake: fake, plan: plan}
		if r.preparer, err = plan.NewPreparer(registry); err != nil {
			t.Fatal(err)
		}
		r.register(1, `"int"`)
		test(r)
	})
}

func (r reader) register(id int, schema string) {
	r.fake.SeedSchema(string(rune('a'+id)), 1, id, sr.Schema{Schema: schema})
}

func naming(id uint32) []byte { return append(binary.BigEndian.AppendUint32([]byte{0}, id), 2) }

// try reads a record once, after any wait for a lagging replica.
func (r reader) try(value []byte) string {
	for {
		var in delivery.Intake
		switch err := r.preparer.Add(r.Context(), &connectors.Record{Value: value}, &in); {
		case errors.Is(err, ErrHeld):
			return "held"
		case errors.Is(err, ErrOutage):
			time.Sleep(time.Second)
		case err != nil:
			r.Fatal(err)
		case in.Refused != nil:
			return "refused"
		default:
			return "decoded"
		}
	}
}

func (r reader) expect(times int, value []byte, want string) {
	r.Helper()
	for i := range times {
		if got := r.try(value); got != want {
			r.Fatalf("record %d of %d was %s, want %s", i+1, times, got, want)
		}
	}
}

// expectHeld reads the record again and again, as its partition would.
func (r reader) expectHeld(value []byte, lasting time.Duration) {
	r.Helper()
	for end := time.Now().Add(lasting); time.Now().Before(end); time.Sleep(5 * time.Second) {
		r.expect(1, value, "held")
	}
}

func TestARegistryThatLostAKnownSchemaIsAnOutageUntilItIsMended(t *testing.T) {
	for name, otherID := range map[string]int{"the id is gone": 9, "the id has another schema": 1} {
		t.Run(name, func(t *testing.T) {
			withReader(t, usualDLQ, func(r reader) {
				r.expect(1, naming(1), "decoded")
				r.fake.Reset()
				r.register(otherID, `"string"`)
				r.expect(hold.Believed, naming(2), "refused")
				r.expectHeld(naming(2), 2*holdFor)
				if outage := r.plan.Outage(time.Now()); outage == nil || outage.Source != "registry" || outage.SecondsLeft != nil {
					r.Fatalf("the outage is %+v, want one with no end", outage)
				}

				// The schemas come back one by one.
				r.fake.Reset()
				r.register(1, `"int"`)
				if err := r.preparer.Add(r.Context(), &connectors.Record{Value: naming(2)}, new(delivery.Intake)); !errors.Is(err, ErrOutage) {
					r.Fatalf("a record did not wait for the rest of the schemas: %v", err)
				}
				r.register(2, `"long"`)
				r.expect(1, naming(2), "decoded")
				if outage := r.plan.Outage(time.Now()); outage != nil {
					r.Fatalf("the outage goes on: %+v", outage)
				}
			})
		})
	}
}

func TestUnknownSchemasAreTheRecordsFaultWhileAKnownOneIsStillThere(t *testing.T) {
	withReader(t, usualDLQ, func(r reader) {
		r.expect(1, naming(1), "decoded")
		r.expect(1000, naming(2), "refused")
	})
}

func TestWithNoKnownSchemaTheHoldRunsOutAndDoesNotComeBack(t *testing.T) {
	withReader(t, usualDLQ, func(r reader) {
		r.expect(hold.Believed, naming(2), "refused")
		r.expectHeld(naming(2), holdFor)
		if outage := r.plan.Outage(time.Now()); outage == nil || outage.SecondsLeft == nil {
			r.Fatalf("the outage is %+v, want one with an end", outage)
		}
		r.expect(1000, naming(2), "refused")
	})
}

func TestOnlyARecordThatDecodesEndsTheHold(t *testing.T) {
	withReader(t, usualDLQ, func(r reader) {
		r.expect(hold.Believed, naming(2), "refused")
		r.expect(1, naming(2), "held")
		r.expect(100, []byte("not Avro"), "refused")
		r.expect(1, nil, "decoded")
		r.expect(1, naming(2), "held")
		r.expect(1, naming(1), "decoded")
		r.expect(1, naming(2), "refused")
	})
}

func TestAMendedRegistryIsAskedAgainForEverySchema(t *testing.T) {
	withReader(t, usualDLQ, func(r reader) {
		r.expect(hold.Believed, naming(2), "refused")
		r.expect(1, naming(3), "held")
		r.register(2, `"long"`)
		r.register(3, `{"type":"int"}`)
		r.expect(1, naming(1), "decoded")
		r.expect(1, naming(3), "decoded")
		r.expect(1, naming(2), "decoded")
	})
}

func TestReleasedRecordsAreLookedUpAgain(t *testing.T) {
	withReader(t, usualDLQ, func(r reader) {
		r.expect(hold.Believed, naming(2), "refused")
		if r.plan.ReleaseHeld(time.Now()) {
			r.Fatal("a hold was released before it began")
		}
		r.expect(1, naming(3), "held")
		r.register(3, `"long"`)
		if !r.plan.ReleaseHeld(time.Now()) {
			r.Fatal("there was no hold to release")
		}
		r.expect(100, naming(2), "refused")
		r.expect(1, naming(3), "decoded")
	})
}

func TestAHoldIsNotShownOnceItsRecordsHaveGone(t *testing.T) {
	withReader(t, usualDLQ, func(r reader) {
		r.expect(hold.Believed, naming(2), "refused")
		r.expect(1, naming(2), "held")
		if now := time.Now(); r.plan.Outage(now) == nil || r.plan.Outage(now.Add(heldLately)) != nil {
			r.Fatal("the outage should be shown at first, and then no more")
		}
	})
}

func TestNothingIsHeldWithoutADLQOrATimeToHold(t *testing.T) {
	for name, queue := range map[string]config.DLQ{"no DLQ": {HoldFor: holdFor}, "no time": {Topic: "dlq"}} {
		t.Run(name, func(t *testing.T) {
			withReader(t, queue, func(r reader) { r.expect(100, naming(2), "refused") })
		})
	}
}
