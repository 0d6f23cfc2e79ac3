package transform

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// datePattern is a pattern of Java's SimpleDateFormat, in the US locale. Go's
// layouts cannot stand in: they have no quoting, weeks or adjacent fractions.
type datePattern []datePart

// datePart is a run of one pattern letter, or literal text if letter is 0.
type datePart struct {
	letter byte
	count  int
	text   string
}

const dateLetters = "GyYMLwWDdFEuaHkKhmsSzZX"

func (b *builder) datePattern(text, at string) datePattern {
	pattern, err := compileDatePattern(text)
	b.fail(err, at)
	return pattern
}

func mustDatePatterns(texts ...string) (patterns []datePattern) {
	for _, text := range texts {
		pattern, err := compileDatePattern(text)
		if err != nil {
			panic(err)
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

func compileDatePattern(text string) (pattern datePattern, err error) {
	quoted := false
	for text != "" {
		c, size := text[0], 1
		switch {
		case strings.HasPrefix(text, "''"):
			pattern, size = append(pattern, datePart{text: "'"}), 2
		case c == '\'':
			quoted = !quoted
		case quoted || c|0x20 < 'a' || c|0x20 > 'z':
			pattern = append(pattern, datePart{text: text[:1]})
		case strings.IndexByte(dateLetters, c) < 0:
			return nil, fmt.Errorf("%c is not a letter of Java's date patterns; put literal text in single quotes, as in yyyy-MM-dd'T'HH:mm", c)
		default:
			size = len(text) - len(strings.TrimLeft(text, text[:1]))
			if c == 'S' && size > 9 || c == 'X' && size > 3 {
				return nil, fmt.Errorf("%s is too long; write at most SSSSSSSSS and XXX", text[:size])
			}
			pattern = append(pattern, datePart{letter: c, count: size})
		}
		text = text[size:]
	}
	if quoted {
		return nil, errors.New("has a quote that is not closed; write '' for an apostrophe")
	}
	for _, part := range pattern {
		if part.letter != 0 {
			return pattern, nil
		}
	}
	return nil, errors.New("has no part of a date; write a Java pattern such as yyyy-MM-dd")
}

func (p datePattern) fractionDigits() (digits int) {
	for _, part := range p {
		if part.letter == 'S' {
			digits = part.count
		}
	}
	return digits
}

func (p datePart) isNumeric() bool {
	switch p.letter {
	case 0, 'G', 'E', 'a', 'z', 'Z', 'X':
		return false
	case 'M', 'L':
		return p.count < 3
	}
	return true
}

// append writes a time in its own zone.
func (p datePattern) append(dst []byte, at time.Time) []byte {
	for _, part := range p {
		switch {
		case part.letter == 'S':
			dst = appendFraction(dst, at, part.count)
		case part.isNumeric():
			dst = appendPadded(dst, part.number(at), part.count)
		default:
			dst = append(dst, part.word(at)...)
		}
	}
	return dst
}

func (p datePart) number(at time.Time) int {
	// A US week runs from Sunday, and belongs to the year of its Saturday.
	toSaturday := int(time.Saturday - at.Weekday())
	switch p.letter {
	case 'y', 'Y':
		if p.letter == 'Y' {
			at = daysAfter(at, toSaturday)
		}
		if p.count == 2 {
			return at.Year() % 100
		}
		return at.Year()
	case 'M', 'L':
		return int(at.Month())
	case 'w':
		return (daysAfter(at, toSaturday).YearDay() + 6) / 7
	case 'W':
		return (at.Day() + toSaturday + 6) / 7
	case 'D':
		return at.YearDay()
	case 'd':
		return at.Day()
	case 'F':
		return (at.Day() + 6) / 7
	case 'u':
		return (int(at.Weekday())+6)%7 + 1
	case 'H':
		return at.Hour()
	case 'k':
		return (at.Hour()+23)%24 + 1
	case 'K':
		return at.Hour() % 12
	case 'h':
		return (at.Hour()+11)%12 + 1
	case 'm':
		return at.Minute()
	}
	return at.Second()
}

// daysAfter counts on the calendar alone, where no change of the clocks can move the day.
func daysAfter(at time.Time, days int) time.Time {
	year, month, day := at.Date()
	return time.Date(year, month, day+days, 0, 0, 0, 0, time.UTC)
}

// offsetLayouts are Go's layouts for X, XX and XXX.
var offsetLayouts = []string{"Z07", "Z0700", "Z07:00"}

func (p datePart) word(at time.Time) string {
	short, long := p.text, p.text
	switch p.letter {
	case 'G':
		return "AD"
	case 'Z':
		return at.Format("-0700")
	case 'X':
		return at.Format(offsetLayouts[p.count-1])
	case 'a':
		return halvesOfDay[at.Hour()/12]
	case 'z':
		if short, _ = at.Zone(); short != "UTC" {
			return short
		}
		long = "Coordinated Universal Time"
	case 'E':
		long = at.Weekday().String()
		short = long[:3]
	case 'M', 'L':
		long = at.Month().String()
		short = long[:3]
	}
	if p.count < 4 {
		return short
	}
	return long
}

func appendPadded(dst []byte, n, width int) []byte {
	var buf [20]byte
	digits := strconv.AppendInt(buf[:0], int64(n), 10)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

func appendFraction(dst []byte, at time.Time, digits int) []byte {
	return appendPadded(dst, at.Nanosecond()/int(pow10(9-digits)), digits)
}
