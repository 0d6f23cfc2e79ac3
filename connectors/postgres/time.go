package postgres

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/native"
	"github.com/holdfast-sink/holdfast/internal/decimal"
)

// moment is the parts of an ISO 8601 date, time of day, or both.
type moment struct{ date, clock, fraction, zone []byte }

// parseMoment is far stricter than the server, which reads "now" as a time and
// 01/02/03 by a setting.
func parseMoment(text []byte) (m moment, ok bool) {
	if m.date = take(&text, "0000-00-00"); m.date != nil {
		if len(text) == 0 {
			return m, true
		}
		if take(&text, "T", " ", "t") == nil {
			return m, false
		}
	}
	m.clock = take(&text, "00:00:00", "00:00")
	hasSeconds := len(m.clock) == len("00:00:00")
	// The server would turn a leap second into the next minute.
	if m.clock == nil || hasSeconds && m.clock[6] > '5' {
		return m, false
	}
	if hasSeconds && take(&text, ".") != nil {
		m.fraction, text = decimal.CutDigits(text)
	}
	m.zone = take(&text, "Z", "z", "+00:00", "-00:00", "+0000", "-0000", "+00", "-00")
	return m, len(text) == 0
}

// take cuts the first pattern that fits from the front of text. A 0 stands for any digit.
func take(text *[]byte, patterns ...string) []byte {
patterns:
	for _, pattern := range patterns {
		if len(*text) < len(pattern) {
			continue
		}
		front := (*text)[:len(pattern)]
		for i, c := range front {
			if c != pattern[i] && (pattern[i] != '0' || c < '0' || c > '9') {
				continue patterns
			}
		}
		*text = (*text)[len(pattern):]
		return front
	}
	return nil
}

func isZero(part []byte) bool { return !bytes.ContainsAny(part, "123456789") }

func (v *valueType) keeps(fraction []byte) bool {
	return v.mayRound || len(fraction) <= v.secondDigits() || isZero(fraction[v.secondDigits():])
}

// checkFraction refuses a time whose seconds the type would round.
func (v *valueType) checkFraction(text []byte) error {
	_, after, _ := bytes.Cut(text, []byte("."))
	if fraction, _ := decimal.CutDigits(after); !v.keeps(fraction) {
		return wouldRound(text)
	}
	return nil
}

func appendTime(out []byte, to *valueType, text []byte) ([]byte, error) {
	if to.oid == pgtype.IntervalOID {
		return append(out, text...), checkInterval(to, text)
	}
	needsDate := to.oid != pgtype.TimeOID && to.oid != pgtype.TimetzOID
	if needsDate && (string(text) == "infinity" || string(text) == "-infinity") {
		return append(out, text...), nil
	}
	if needsDate && len(text) > 0 && (text[0] == '+' || text[0] == '-' || bytes.HasPrefix(text, []byte("0000-"))) {
		// The server does not read ISO 8601's years before 1 or after 9999.
		if err := to.checkFraction(text); err != nil {
			return out, err
		}
		return native.AppendISO(out, text, to.native())
	}
	m, ok := parseMoment(text)
	switch {
	case !ok || needsDate && m.date == nil:
		return out, fmt.Errorf("%.40q is not a date or time in the form 2024-02-29T23:59:59Z; convert it with a transform", text)
	case !needsDate && m.date != nil:
		return out, fmt.Errorf("%.40s would lose its date; use a timestamptz column", text)
	case to.oid == pgtype.DateOID && (!isZero(m.clock) || !isZero(m.fraction) || !isZero(m.zone)):
		return out, fmt.Errorf("%.40s would lose its time of day; use a timestamptz column", text)
	case to.oid == pgtype.TimeOID && !isZero(m.zone):
		return out, fmt.Errorf("%.40s would lose its zone; use a timetz column", text)
	case !to.keeps(m.fraction):
		return out, wouldRound(text)
	case to.oid == pgtype.TimestampOID && m.zone != nil && (!isZero(m.zone) || to.zone != nil && to.zone != time.UTC):
		return m.appendIn(out, cmp.Or(to.zone, time.UTC))
	}
	out = append(out, text...)
	if m.zone == nil && (to.oid == pgtype.TimestamptzOID || to.oid == pgtype.TimetzOID) {
		// Without an offset, the server would use the session's time zone.
		out = append(out, " +00"...)
	}
	return out, nil
}

// instant returns the moment without its fraction. With no date it is on the first day of 1970,
// and with no zone in UTC.
func (m moment) instant() (time.Time, error) {
	if m.date == nil {
		m.date = []byte("1970-01-01")
	}
	pair := func(text []byte, at int) int {
		if at >= len(text) {
			return 0
		}
		return int(text[at]-'0')*10 + int(text[at+1]-'0')
	}
	month, day := time.Month(pair(m.date, 5)), pair(m.date, 8)
	hour, minute := pair(m.clock, 0), pair(m.clock, 3)
	local := time.Date(pair(m.date, 0)*100+pair(m.date, 2), month, day, hour, minute, pair(m.clock, 6), 0, time.UTC)
	zoneHours, zoneMinutes := pair(m.zone, 1), pair(m.zone, max(3, len(m.zone)-2))
	if local.Month() != month || local.Day() != day || local.Hour() != hour || zoneHours > 23 || zoneMinutes > 59 {
		return local, fmt.Errorf("%s %s%s is not a time that exists", m.date, m.clock, m.zone)
	}
	offset := time.Duration(zoneHours*60+zoneMinutes) * time.Minute
	if bytes.HasPrefix(m.zone, []byte("+")) {
		offset = -offset
	}
	return local.Add(offset), nil
}

// appendIn applies the moment's zone, which a timestamp column would ignore.
func (m moment) appendIn(out []byte, zone *time.Location) ([]byte, error) {
	instant, err := m.instant()
	if err != nil {
		return out, err
	}
	out = instant.In(zone).AppendFormat(out, time.DateTime)
	if len(m.fraction) > 0 {
		out = append(append(out, '.'), m.fraction...)
	}
	return out, nil
}

// shifts reports whether shift_to_zone covers a value. A column with a zone keeps the instant as it is.
func (v *valueType) shifts(schema *connectors.Schema) bool {
	return schema != nil && (schema.Type == connectors.TypeDate && v.oid == pgtype.DateOID && slices.Contains(v.shifted, "dates") ||
		schema.Type == connectors.TypeTime && v.oid == pgtype.TimeOID && slices.Contains(v.shifted, "times"))
}

// appendShifted writes the day of a date's midnight in UTC, or a time of 1 January 1970, on the zone's clock.
func appendShifted(out []byte, to *valueType, text []byte) ([]byte, error) {
	m, ok := parseMoment(text)
	instant, err := m.instant()
	if !ok || err != nil {
		return out, fmt.Errorf("%.40q cannot be moved to timestamp_zone; remove shift_to_zone", text)
	}
	if to.oid == pgtype.DateOID {
		return appendTime(out, to, instant.In(to.zone).AppendFormat(nil, time.DateOnly))
	}
	shifted := instant.In(to.zone).AppendFormat(nil, time.TimeOnly)
	if len(m.fraction) > 0 {
		shifted = append(append(shifted, '.'), m.fraction...)
	}
	return appendTime(out, to, shifted)
}

// isCounted reports whether a date or a time was an integer before it was decoded.
func isCounted(schema *connectors.Schema) bool {
	return schema != nil && schema.Name != "io.debezium.time.ZonedTimestamp" && (schema.Type == connectors.TypeDate ||
		schema.Scale > 0 && (schema.Type == connectors.TypeTime || schema.Type == connectors.TypeTimestamp || schema.Type == connectors.TypeLocalTimestamp))
}

// appendCount writes that integer again, as Kafka Connect's JDBC sink stores Debezium's dates and times.
func appendCount(out []byte, to *valueType, text []byte, schema *connectors.Schema) ([]byte, error) {
	m, ok := parseMoment(text)
	instant, err := m.instant()
	if !ok || err != nil || len(m.fraction) > schema.Scale {
		return out, fmt.Errorf("%.40q has no count from 1970; use a column for dates or times", text)
	}
	count := big.NewInt(instant.Unix() / (24 * 60 * 60))
	if schema.Type != connectors.TypeDate {
		zeros := strings.Repeat("0", schema.Scale)
		fraction, _ := new(big.Int).SetString((string(m.fraction) + zeros)[:schema.Scale], 10)
		count.SetString(strconv.FormatInt(instant.Unix(), 10)+zeros, 10)
		count.Add(count, fraction)
	}
	return appendScalar(out, to, count.Append(nil, 10), false)
}

var errIntervalFields = errors.New("an interval column that stops short of seconds may cut a value; use a plain interval, or set allow_rounding")

func checkInterval(to *valueType, text []byte) error {
	const secondsField = 1 << (16 + 12)
	if bytes.IndexByte(text, 0) >= 0 {
		return errNUL
	}
	if to.modifier&secondsField == 0 && !to.mayRound {
		return errIntervalFields
	}
	if point := bytes.LastIndexByte(text, '.'); point >= 0 {
		if fraction, _ := decimal.CutDigits(text[point+1:]); !to.keeps(fraction) {
			return wouldRound(text)
		}
	}
	return nil
}
