package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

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

func appendTime(out []byte, to *valueType, text []byte) ([]byte, error) {
	if to.oid == pgtype.IntervalOID {
		return append(out, text...), checkInterval(to, text)
	}
	needsDate := to.oid != pgtype.TimeOID && to.oid != pgtype.TimetzOID
	if needsDate && (string(text) == "infinity" || string(text) == "-infinity") {
		return append(out, text...), nil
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
	case to.oid == pgtype.TimestampOID && !isZero(m.zone):
		return m.appendInUTC(out)
	}
	out = append(out, text...)
	if m.zone == nil && (to.oid == pgtype.TimestamptzOID || to.oid == pgtype.TimetzOID) {
		// Without an offset, the server would use the session's time zone.
		out = append(out, " +00"...)
	}
	return out, nil
}

// appendInUTC applies the zone, which a timestamp column would ignore.
func (m moment) appendInUTC(out []byte) ([]byte, error) {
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
		return out, fmt.Errorf("%s %s%s is not a time that exists", m.date, m.clock, m.zone)
	}
	offset := time.Duration(zoneHours*60+zoneMinutes) * time.Minute
	if m.zone[0] == '+' {
		offset = -offset
	}
	out = local.Add(offset).AppendFormat(out, time.DateTime)
	if len(m.fraction) > 0 {
		out = append(append(out, '.'), m.fraction...)
	}
	return out, nil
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
