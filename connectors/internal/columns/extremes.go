package columns

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/holdfast-sink/holdfast/internal/calendar"
)

// An infinity is stored as the largest count of its column, or that count's negative, as DuckDB does.
// Milliseconds stop short of it, since readers multiply them by a thousand.
const (
	infiniteDays   = math.MaxInt32
	infiniteMillis = 9223372022400000 // 294247-01-10
)

var (
	errDateRange   = errors.New("its count from 1970 is too large for the column")
	errOutsideDay  = errors.New("it is a duration rather than a time of day; store it as text, with types: portable or in a string column")
	errNanosRange  = errors.New("nanoseconds reach only from 1677 to 2262; types: portable stores microseconds")
	durationFormat = regexp.MustCompile(`^"(-?)(\d{2,3}):([0-5]\d:[0-5]\d(?:\.\d+)?)"$`)
)

// infinitySign returns 1 or -1 for the JSON of an infinity, and otherwise 0.
func infinitySign(raw []byte) int {
	if len(raw) < 2 || raw[0] != '"' {
		return 0
	}
	return calendar.InfinitySign(raw[1 : len(raw)-1])
}

// parseDuration reads a time that is outside the day, such as PostgreSQL's 24:00:00 or MySQL's -838:59:59.
func parseDuration(raw []byte, arena *Arena, digits int, truncate bool) (_ time.Duration, ok bool) {
	parts := durationFormat.FindSubmatch(raw)
	if parts == nil {
		return 0, false
	}
	hours, _ := strconv.Atoi(string(parts[2]))
	clock, err := parseTime([]byte(`"00:`+string(parts[3])+`"`), arena, time.TimeOnly, "", digits, truncate)
	duration := time.Duration(hours)*time.Hour + sinceMidnight(clock)
	if len(parts[1]) > 0 {
		duration = -duration
	}
	return duration, err == nil
}

func sinceMidnight(clock time.Time) time.Duration { return clock.Sub(clock.Truncate(24 * time.Hour)) }
