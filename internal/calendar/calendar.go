// Package calendar reads and writes the dates that databases have and RFC 3339 lacks: the two
// infinities, and ISO 8601's expanded years, as in +10000-01-01 and -0043-03-15, which is in 44 BC.
package calendar

import (
	"bytes"
	"fmt"
	"strconv"
	"time"
)

// The dates and timestamps that are later, and earlier, than all others.
const (
	Infinity         = "infinity"
	NegativeInfinity = "-infinity"
)

// The Gregorian calendar repeats itself after cycle years.
const cycle = 400

// InfinitySign returns 1 for [Infinity], -1 for [NegativeInfinity], and otherwise 0.
func InfinitySign(text []byte) int {
	switch string(text) {
	case Infinity:
		return 1
	case NegativeInfinity:
		return -1
	}
	return 0
}

// AppendDate appends the day of a Unix time. A year outside 0000 to 9999 gets a sign.
func AppendDate(dst []byte, seconds int64) []byte {
	year, month, day := time.Unix(seconds, 0).UTC().Date()
	layout := "%04d-%02d-%02d"
	if year < 0 || year > 9999 {
		layout = "%+05d-%02d-%02d"
	}
	return fmt.Appendf(dst, layout, year, month, day)
}

// FoldYear replaces an expanded year, of four to seven digits, with one that package time can parse
// and that has the same calendar. Adding years to the parsed time gives the true one.
func FoldYear(text []byte) (folded []byte, years int, expanded bool) {
	if len(text) == 0 || text[0] != '+' && text[0] != '-' {
		return text, 0, false
	}
	digits := bytes.IndexByte(text[1:], '-')
	year, err := strconv.Atoi(string(text[:digits+1]))
	if digits < 4 || digits > 7 || err != nil {
		return text, 0, false
	}
	near := 5*cycle + year%cycle
	return append(strconv.AppendInt(nil, int64(near), 10), text[digits+1:]...), year - near, true
}
