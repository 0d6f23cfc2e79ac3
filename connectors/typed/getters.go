package typed

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// maxDigits is the worker's own limit on a decimal. Without it, 1e999999999 would fill memory.
const maxDigits = 150_000

// get reads a field that is not null, and names it in any error.
func get[T any](f Field, read func(json []byte) (T, error)) (T, error) {
	var none T
	if f.err != nil {
		return none, f.err
	}
	if f.IsNull() {
		return none, f.reject(errors.New("it is null or absent"))
	}
	value, err := read(f.json)
	if err != nil {
		return none, f.reject(err)
	}
	return value, nil
}

// getText is get for a type whose JSON is a string.
func getText[T any](f Field, read func(text string) (T, error)) (T, error) {
	return get(f, func(json []byte) (none T, _ error) {
		if !rawjson.IsString(json) {
			return none, errors.New("it is not a string")
		}
		text, err := rawjson.Unquote(json, new([]byte))
		if err != nil {
			return none, errors.New("it is not a valid string")
		}
		return read(string(text))
	})
}

// JSON returns the field as compact JSON.
func (f Field) JSON() ([]byte, error) {
	return get(f, func(json []byte) ([]byte, error) { return bytes.Clone(json), nil })
}

// Text returns a string, or the text of any type whose JSON is one, such as a uuid.
func (f Field) Text() (string, error) {
	return getText(f, func(text string) (string, error) { return text, nil })
}

// Bool returns true or false.
func (f Field) Bool() (bool, error) {
	return get(f, func(json []byte) (bool, error) {
		if text := string(json); text == "true" || text == "false" {
			return text == "true", nil
		}
		return false, errors.New("it is neither true nor false")
	})
}

// Int64 returns a whole number in any spelling, such as 1.0 or 1e3.
func (f Field) Int64() (int64, error) {
	return get(f, func(json []byte) (int64, error) { return decimal.ParseInt(json, 64) })
}

// Float64 returns the float that is nearest to a number, or NaN or an infinity. It is the only
// getter that rounds.
func (f Field) Float64() (float64, error) {
	return get(f, func(json []byte) (float64, error) {
		if name := bytes.Trim(json, `"`); decimal.IsNonFinite(name) {
			json = name
		}
		bits := 64
		if f.Type() == connectors.TypeFloat32 {
			bits = 32 // its digits are the fewest that tell one float32 from the next
		}
		value, err := strconv.ParseFloat(string(json), bits)
		switch {
		case errors.Is(err, strconv.ErrRange):
			return 0, decimal.ErrRange
		case err != nil:
			return 0, decimal.ErrSyntax
		}
		return value, nil
	})
}

// Decimal returns any number as unscaled × 10^-scale. The scale is the digits after the point as
// written, so 1.50 is 150 and 2. It is never negative.
func (f Field) Decimal() (unscaled *big.Int, scale int, err error) {
	unscaled, err = get(f, func(json []byte) (*big.Int, error) {
		number, ok := decimal.Parse(json)
		if !ok {
			return nil, decimal.ErrSyntax
		}
		if number.Point > maxDigits || number.Scale > maxDigits {
			return nil, fmt.Errorf("it has more than %d digits before or after the point", maxDigits)
		}
		scale = max(number.Scale, 0)
		digits := bytes.Replace(number.AppendFixed(nil, scale), []byte("."), nil, 1)
		whole, _ := new(big.Int).SetString(string(digits), 10)
		return whole, nil
	})
	return unscaled, scale, err
}

// Bytes returns what a string of base64 holds. It refuses a field that the schema calls a string,
// whose text may be base64 only by chance.
func (f Field) Bytes() ([]byte, error) {
	return getText(f, func(text string) ([]byte, error) {
		if kind := f.Type(); kind != connectors.TypeBytes && kind != connectors.TypeAny {
			return nil, fmt.Errorf("its type is %s, not bytes", kind)
		}
		data, err := base64.StdEncoding.Strict().DecodeString(text)
		if err != nil {
			return nil, errors.New("it is not padded base64")
		}
		return data, nil
	})
}

// Time returns a timestamp, in its own offset. A local timestamp and a date have no zone, and are
// given in UTC. A number is refused, as its unit is not known.
func (f Field) Time() (time.Time, error) {
	return getText(f, func(text string) (time.Time, error) {
		return parseTime(text, "a timestamp or a date, as in 2024-02-29T23:59:59Z", time.RFC3339, "2006-01-02T15:04:05", time.DateOnly)
	})
}

// TimeOfDay returns a time as the duration since midnight.
func (f Field) TimeOfDay() (time.Duration, error) {
	return getText(f, func(text string) (time.Duration, error) {
		clock, err := parseTime(text, "a time of day, as in 23:59:59", time.TimeOnly)
		return clock.Sub(time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)), err
	})
}

// tooFine matches a fraction of a second that time.Parse would cut short.
var tooFine = regexp.MustCompile(`[.,]\d{9}0*[1-9]`)

func parseTime(text, kind string, layouts ...string) (time.Time, error) {
	for _, layout := range layouts {
		parsed, err := time.ParseInLocation(layout, text, time.UTC)
		if err != nil {
			continue
		}
		if tooFine.MatchString(text) {
			return time.Time{}, errors.New("it is finer than a nanosecond")
		}
		return parsed, nil
	}
	return time.Time{}, errors.New("it is not " + kind)
}
