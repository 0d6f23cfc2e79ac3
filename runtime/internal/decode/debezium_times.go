package decode

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/calendar"
)

// Debezium's dates and times reach as far as its databases' do. In other formats such a value is
// nearly always a count in the wrong unit, so only Debezium's types take them.

const (
	// PostgreSQL's calendar, in days from 1970.
	firstDatabaseDay, lastDatabaseDay = -2440588, 2145042905
	// MySQL's TIME is a duration of under 839 hours, of either sign.
	maxDatabaseHours = 839
)

// infinities has the counts that stand for infinity and for -infinity, by digits after the second.
// They differ between Debezium's versions, and between its snapshots and its streams.
var infinities = map[int]struct{ positive, negative []int64 }{
	0: {[]int64{2146033979, -2147472692, -622191234}, []int64{-2147472691, -625821272}},
	3: {[]int64{9223372036825200000, 9223372036825200}, []int64{-9223372036832400000, -9223372036832400}},
	6: {[]int64{math.MaxInt64, 9223372036825200000}, []int64{math.MinInt64, -9223372036832400000}},
}

// connectTemporal returns what an integer with that name in Connect counts.
func connectTemporal(name string) (t temporal, ok bool) {
	t, ok = connectTemporals[name]
	t.debezium = strings.HasPrefix(name, "io.debezium.")
	return t, ok
}

// extreme writes a count that is outside the day, or outside the years 0000 to 9999.
func (o *output) extreme(count, seconds, fraction int64, t temporal) error {
	o.char('"')
	switch day := seconds / secondsPerDay; {
	case t.typ == connectors.TypeTime:
		if seconds < -maxDatabaseHours*3600 || seconds >= maxDatabaseHours*3600 {
			return fmt.Errorf("the time %d seconds from midnight is beyond any database's", seconds)
		}
		if count < 0 {
			o.char('-')
			count = -count
		}
		seconds, fraction = count/unitsPerSecond[t.scale], count%unitsPerSecond[t.scale]
		o.buf = fmt.Appendf(o.buf, "%02d:%02d:%02d.%0*d", seconds/3600, seconds/60%60, seconds%60, t.scale, fraction)
	case slices.Contains(infinities[t.scale].positive, count):
		o.literal(calendar.Infinity)
	case slices.Contains(infinities[t.scale].negative, count):
		o.literal(calendar.NegativeInfinity)
	case day < firstDatabaseDay || day > lastDatabaseDay:
		return fmt.Errorf("the day %d from 1970 is beyond any database's; Debezium's microseconds overflow in the year 294247", day)
	default:
		if o.buf = calendar.AppendDate(o.buf, seconds); t.typ != connectors.TypeDate {
			o.char('T')
			o.clock((seconds%secondsPerDay+secondsPerDay)%secondsPerDay, fraction, t.scale)
		}
	}
	o.char('"')
	return nil
}

// extremeText writes a ZonedTimestamp that is not in RFC 3339.
func (o *output) extremeText(v []byte) error {
	// Debezium 3.2 loses the sign of -infinity in an array.
	if bytes.HasPrefix(v, []byte("+292269055-12-02T23:")) {
		v = []byte(calendar.NegativeInfinity)
	}
	if near, _, expanded := calendar.FoldYear(v); calendar.InfinitySign(v) == 0 && (!expanded || !isTimestamp(near)) {
		return fmt.Errorf("%q is not an RFC 3339 timestamp", clip(string(v)))
	}
	return o.text(v)
}
