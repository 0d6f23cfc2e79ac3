package columns

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/calendar"
	"github.com/holdfast-sink/holdfast/internal/decimal"
)

const secondsPerDay = 24 * 60 * 60

// digitsOf returns the digits after the seconds that a column keeps. A scale of 0 means unknown.
func digitsOf(scale int) int {
	switch {
	case scale > 6:
		return 9
	case scale > 3 || scale <= 0:
		return 6
	}
	return 3
}

// excessDigits is the count of digits after the seconds that a time goes beyond.
type excessDigits int

func (e excessDigits) Error() string {
	return fmt.Sprintf("it has more than %d digits after the seconds", int(e))
}

// parseTime refuses a fraction that the unit would cut, unless it is to truncate. The example shows the layout.
func parseTime(raw []byte, arena *Arena, layout, example string, digits int, truncate bool) (time.Time, error) {
	text, err := unquote(raw, arena)
	if err != nil {
		return time.Time{}, fmt.Errorf("it is not a string such as %q", example)
	}
	text, years, expanded := calendar.FoldYear(text)
	parsed, err := time.Parse(layout, string(text))
	if err != nil {
		return time.Time{}, fmt.Errorf("it is not a valid one in the form %q", example)
	}
	if at := bytes.IndexAny(text, ".,"); at >= 0 && !truncate {
		if fraction, _ := decimal.CutDigits(text[at+1:]); len(fraction) > digits && len(bytes.TrimRight(fraction, "0")) > digits {
			return time.Time{}, excessDigits(digits)
		}
	}
	if expanded {
		parsed = parsed.UTC().AddDate(years, 0, 0)
	}
	return parsed, nil
}

func convertDate(raw []byte, arena *Arena) (parquet.Value, error) {
	if sign := infinitySign(raw); sign != 0 {
		return parquet.Int32Value(int32(sign) * infiniteDays), nil
	}
	day, err := parseTime(raw, arena, time.DateOnly, "2024-02-29", 0, false)
	days := day.Unix() / secondsPerDay
	if max(days, -days) >= infiniteDays {
		err = errDateRange
	}
	return parquet.Int32Value(int32(days)), err
}

func timeScalar(scale int, rules Rules) Scalar {
	digits := digitsOf(scale)
	unit := time.Duration(math.Pow10(9 - digits))
	convert := func(raw []byte, arena *Arena) (parquet.Value, error) {
		clock, err := parseTime(raw, arena, time.TimeOnly, "23:59:59.123", digits, rules.Truncate)
		duration := sinceMidnight(clock)
		if err != nil {
			if outside, ok := parseDuration(raw, arena, digits, rules.Truncate); ok {
				if duration, err = outside, nil; outside != 24*time.Hour && !rules.Portable {
					err = errOutsideDay
				}
			}
		}
		count := int64(duration / unit)
		if digits == 3 {
			return parquet.Int32Value(int32(count)), err
		}
		return parquet.Int64Value(count), err
	}
	if rules.Portable {
		return asText(convert)
	}
	return Scalar{Type: connectors.TypeTime, Scale: digits, Convert: convert}
}

func timestampScalar(kind connectors.Type, scale int, rules Rules) Scalar {
	digits := digitsOf(scale)
	if rules.Portable {
		digits = min(digits, 6)
	}
	layout, example := time.RFC3339, "2024-02-29T23:59:59.123Z"
	if kind == connectors.TypeLocalTimestamp {
		layout, example = "2006-01-02T15:04:05", "2024-02-29T23:59:59.123"
	}
	infinite := int64(math.MaxInt64)
	if digits == 3 {
		infinite = infiniteMillis
	}
	return Scalar{Type: kind, Scale: digits, Convert: func(raw []byte, arena *Arena) (parquet.Value, error) {
		if sign := infinitySign(raw); sign != 0 {
			return parquet.Int64Value(int64(sign) * infinite), nil
		}
		instant, err := parseTime(raw, arena, layout, example, digits, rules.Truncate)
		switch {
		case err != nil:
			return parquet.Value{}, err
		case max(instant.Unix(), -instant.Unix()) >= infiniteMillis/1000:
			return parquet.Value{}, errDateRange
		case digits == 3:
			return parquet.Int64Value(instant.UnixMilli()), nil
		case digits == 6:
			return parquet.Int64Value(instant.UnixMicro()), nil
		case instant.Before(time.Unix(0, math.MinInt64)) || instant.After(time.Unix(0, math.MaxInt64)):
			return parquet.Value{}, errNanosRange
		}
		return parquet.Int64Value(instant.UnixNano()), nil
	}}
}
