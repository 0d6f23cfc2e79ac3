package checkpoint_test

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/delivery/internal/checkpoint"
	"github.com/holdfast-sink/holdfast/delivery/internal/ledger"
)

var orders = connectors.TopicPartition{Topic: "orders", Partition: 7}

// set takes each span's first and last offset.
func set(bounds ...int64) (s ledger.Set) {
	for ; len(bounds) > 0; bounds = bounds[2:] {
		s = append(s, ledger.Span{First: bounds[0], Last: bounds[1]})
	}
	return s
}

// The golden files are in brokers already. A change needs a new version.
var golden = map[string]checkpoint.State{
	"runs":   {Offset: 3, Topic: 0xcafe0001, Settled: set(4, 1999, 2500, 2500)},
	"bitmap": {Offset: 1 << 40, Settled: set(1<<40+1, 1<<40+1, 1<<40+3, 1<<40+4, 1<<40+6, 1<<40+6, 1<<40+9, 1<<40+12)},
	"sealed": {Offset: 100, Topic: 0xcafe0001, Settled: set(200, 299), Lineage: 0x0123456789abcdef, Seals: []checkpoint.Seal{
		{Offsets: set(100, 199), Digest: 0x1111111111111111}, {Offsets: set(300, 300, 302, 302, 304, 305), Digest: 0x2222222222222222},
	}},
}

func TestTheMetadataFormatIsFixed(t *testing.T) {
	for name, state := range golden {
		file, err := os.ReadFile("testdata/metadata-" + name + ".golden")
		want := strings.TrimSpace(string(file))
		if got := checkpoint.Encode(orders, state); err != nil || got != want {
			t.Errorf("%s is written as %s, not %s (%v)", name, got, want, err)
		}
		if got, err := checkpoint.Decode(orders, want); err != nil || !reflect.DeepEqual(got, state) {
			t.Errorf("%s is read as %+v (%v)", name, got, err)
		}
	}
}

func TestForeignMetadataIsToldFromDamaged(t *testing.T) {
	good := checkpoint.Encode(orders, golden["sealed"])
	for metadata, want := range map[string]error{
		"": checkpoint.ErrForeign, "another client's": checkpoint.ErrForeign,
		good[:len(good)-2]: checkpoint.ErrUnreadable, "hf2" + good[3:]: checkpoint.ErrUnreadable,
		checkpoint.Encode(connectors.TopicPartition{Topic: "orders", Partition: 8}, golden["sealed"]): checkpoint.ErrUnreadable,
	} {
		if _, err := checkpoint.Decode(orders, metadata); !errors.Is(err, want) {
			t.Errorf("%q gave %v, want %v", metadata, err, want)
		}
	}
}

func TestWhatFitsTheRoomFitsTheLimit(t *testing.T) {
	limit := checkpoint.NewLimit()
	for _, refused := range []int{4096, 1000, 100} {
		limit.Refused(refused)
		state := checkpoint.State{Offset: 1 << 40}
		for next := state.Offset + 1; ; next += 1000 {
			larger := append(state.Settled, set(next, next)...)
			if checkpoint.SetSize(larger, state.Offset) > limit.Room(state.Offset, false) {
				break
			}
			state.Settled = larger
		}
		if size := len(checkpoint.Encode(orders, state)); size > limit.Bytes() || size < limit.Bytes()-8 {
			t.Errorf("a full room takes %d bytes, under a limit of %d", size, limit.Bytes())
		}
	}
}

func TestTheLimitStaysBetweenWhatWasAcceptedAndRefused(t *testing.T) {
	limit := checkpoint.NewLimit()
	limit.Accepted(900)
	if limit.Refused(1000); limit.Bytes() != 900 {
		t.Errorf("the limit is %d, though 900 was accepted", limit.Bytes())
	}
	if !limit.Raise() || limit.Bytes() != 999 || limit.Raise() {
		t.Errorf("it was raised to %d, not once to 999", limit.Bytes())
	}
	if limit.Refused(800); limit.Bytes() != 600 {
		t.Errorf("the limit is %d after the broker's was lowered", limit.Bytes())
	}
}

// FuzzMetadata gives each input a true checksum, so that it reaches the parser.
func FuzzMetadata(f *testing.F) {
	for _, state := range golden {
		raw, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(checkpoint.Encode(orders, state), "hf1:"))
		f.Add(raw[:len(raw)-4])
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		_, _ = checkpoint.Decode(orders, "hf1:"+string(payload))
		raw := binary.BigEndian.AppendUint32(payload[:len(payload):len(payload)], checkpoint.Checksum(orders, payload))
		metadata := "hf1:" + base64.RawURLEncoding.EncodeToString(raw)
		state, err := checkpoint.Decode(orders, metadata)
		if err != nil {
			return
		}
		if again, err := checkpoint.Decode(orders, checkpoint.Encode(orders, state)); err != nil || !reflect.DeepEqual(again, state) {
			t.Fatalf("%+v came back as %+v (%v)", state, again, err)
		}
		for _, exactlyOnce := range []bool{false, true} {
			e := delivery.New(delivery.Config{ExactlyOnce: exactlyOnce}, time.Time{})
			e.Assign(time.Time{}, delivery.Assignment{TopicPartition: orders, Offset: state.Offset, Committed: true, Metadata: metadata})
			for _, c := range e.Checkpoints(time.Time{}) {
				if c.Offset < state.Offset || c.Offset > state.Offset && !state.Settled.Contains(c.Offset-1) {
					t.Fatalf("%+v moved the commit to %d", state, c.Offset)
				}
			}
		}
	})
}
