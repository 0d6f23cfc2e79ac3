package decode

import (
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/decimal"
)

// temporal says what an integer counts: days for a date, and otherwise
// 10^-scale seconds, from midnight or from 1970.
type temporal struct {
	typ   connectors.Type
	scale int
	// debezium counts may be infinite, or outside the day or the years 0000 to 9999.
	debezium bool
}

func (t temporal) schema() connectors.Schema { return connectors.Schema{Type: t.typ, Scale: t.scale} }

const (
	secondsPerDay = 86400
	// RFC 3339 has the years 0000 to 9999.
	firstSecond, lastSecond = -62167219200, 253402300799
)

var unitsPerSecond = [...]int64{3: 1e3, 6: 1e6, 9: 1e9}

func (o *output) temporal(v int64, t temporal) error {
	if t.scale == 0 {
		if v < firstSecond/secondsPerDay || v > lastSecond/secondsPerDay {
			if t.debezium && v == int64(int32(v)) {
				return o.extreme(v, v*secondsPerDay, 0, t)
			}
			return fmt.Errorf("the date %d days from 1970 is outside the years 0000 to 9999", v)
		}
		o.char('"')
		o.date(v * secondsPerDay)
		o.char('"')
		return nil
	}
	unit := unitsPerSecond[t.scale]
	seconds, fraction := v/unit, v%unit
	if fraction < 0 {
		seconds, fraction = seconds-1, fraction+unit
	}
	if t.debezium && !t.holds(seconds) {
		return o.extreme(v, seconds, fraction, t)
	}
	return o.instant(seconds, fraction, t)
}

// holds reports whether a time or a timestamp is one that RFC 3339 has.
func (t temporal) holds(seconds int64) bool {
	if t.typ == connectors.TypeTime {
		return seconds >= 0 && seconds < secondsPerDay
	}
	return seconds >= firstSecond && seconds <= lastSecond
}

// instant writes a time or a timestamp, whose fraction has t.scale digits.
func (o *output) instant(seconds, fraction int64, t temporal) error {
	o.char('"')
	if t.typ == connectors.TypeTime {
		if !t.holds(seconds) {
			return fmt.Errorf("the time %d seconds from midnight is outside the day", seconds)
		}
	} else {
		if !t.holds(seconds) {
			return fmt.Errorf("the timestamp %d seconds from 1970 is outside the years 0000 to 9999", seconds)
		}
		o.date(seconds)
		o.char('T')
	}
	o.clock((seconds-firstSecond)%secondsPerDay, fraction, t.scale)
	if t.typ == connectors.TypeTimestamp {
		o.char('Z')
	}
	o.char('"')
	return nil
}

func (o *output) clock(seconds, fraction int64, scale int) {
	o.padded(int(seconds/3600), 2)
	o.char(':')
	o.padded(int(seconds/60%60), 2)
	o.char(':')
	o.padded(int(seconds%60), 2)
	o.char('.')
	o.padded(int(fraction), scale)
}

func (o *output) date(seconds int64) {
	year, month, day := time.Unix(seconds, 0).UTC().Date()
	o.padded(year, 4)
	o.char('-')
	o.padded(int(month), 2)
	o.char('-')
	o.padded(day, 2)
}

func (o *output) padded(v, width int) {
	o.literal("000000000"[:width])
	for i := len(o.buf) - 1; v > 0; i, v = i-1, v/10 {
		o.buf[i] = '0' + byte(v%10)
	}
}

// hasShape matches text to a pattern in which 9 is any digit and f any hexadecimal one.
func hasShape(text []byte, pattern string) bool {
	if len(text) != len(pattern) {
		return false
	}
	for i, c := range text {
		digit := c-'0' <= 9
		if want := pattern[i]; c != want && (want != '9' || !digit) && (want != 'f' || !digit && c|0x20-'a' > 5) {
			return false
		}
	}
	return true
}

func isUUID(text []byte) bool { return hasShape(text, "ffffffff-ffff-ffff-ffff-ffffffffffff") }

func isDate(text []byte) bool {
	if !hasShape(text, "9999-99-99") {
		return false
	}
	_, err := time.Parse(time.DateOnly, string(text))
	return err == nil
}

// isTimestamp is stricter than package time, which takes a comma or a tenth digit.
func isTimestamp(text []byte) bool {
	const clock = "9999-99-99T99:99:99"
	if len(text) <= len(clock) || !hasShape(text[:len(clock)], clock) {
		return false
	}
	offset := text[len(clock):]
	if offset[0] == '.' {
		var fraction []byte
		if fraction, offset = decimal.CutDigits(offset[1:]); len(fraction) == 0 || len(fraction) > 9 {
			return false
		}
	}
	return (hasShape(offset, "Z") || hasShape(offset, "+99:99") || hasShape(offset, "-99:99")) && new(time.Time).UnmarshalText(text) == nil
}
