package transform

import (
	"bytes"
	"strings"
	"time"
)

var (
	halvesOfDay = []string{"AM", "PM"}
	eras        = []string{"AD"}
	utcNames    = []string{"Coordinated Universal Time", "UTC", "GMT", "Z"}
	monthNames  = strings.Fields("January February March April May June July August September October November December " +
		"Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec")
	dayNames = strings.Fields("Monday Tuesday Wednesday Thursday Friday Saturday Sunday Mon Tue Wed Thu Fri Sat Sun")
)

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// dateReader gathers the parts of a time from text.
type dateReader struct {
	rest   []byte
	failed bool

	year, month, day, yearDay          int
	hour, minute, second, nano, offset int
	twelveHour, hasZone                bool
	half                               int
}

// parse reads all of text as a real time, and returns it in UTC. The zone is that of a text that names none.
func (p datePattern) parse(text []byte, zone *time.Location) (time.Time, bool) {
	d := dateReader{rest: text, year: 1970, month: 1, day: 1, failed: len(p) == 0}
	for i := 0; i < len(p) && !d.failed; i++ {
		if !p[i].isNumeric() {
			d.readWord(p[i])
		} else if i+1 < len(p) && p[i+1].isNumeric() {
			d.readNumber(p[i], p[i].count, p[i].count) // only its width says where it ends
		} else {
			d.readNumber(p[i], 1, 9)
		}
	}
	if d.failed || len(d.rest) > 0 {
		return time.Time{}, false
	}
	if d.twelveHour {
		d.hour += 12 * d.half
	}
	at := time.Date(d.year, time.Month(d.month), d.day, d.hour, d.minute, d.second, d.nano, time.UTC)
	exists := at.Day() == d.day
	if d.yearDay > 0 {
		at = at.AddDate(0, 0, d.yearDay-at.YearDay())
		exists = at.Year() == d.year
	}
	if !d.hasZone && zone != time.UTC {
		d.offset = offsetAt(at, zone)
	}
	return at.Add(-time.Duration(d.offset) * time.Second), exists
}

// offsetAt returns a zone's offset when its clocks show wall. A time that the clocks skip or repeat
// gets the offset from before the change, as in java.time. Go's time.Date does not say which it takes.
func offsetAt(wall time.Time, zone *time.Location) int {
	offset := func(secondsEarlier int) int {
		_, seconds := wall.Add(-time.Duration(secondsEarlier) * time.Second).In(zone).Zone()
		return seconds
	}
	before, after := offset(secondsPerDay), offset(-secondsPerDay)
	if offset(before) != before && offset(after) == after {
		return after
	}
	return before
}

func (d *dateReader) digits(least, most int) (n, count int) {
	for ; count < most && count < len(d.rest) && isDigit(d.rest[count]); count++ {
		n = n*10 + int(d.rest[count]-'0')
	}
	d.rest, d.failed = d.rest[count:], d.failed || count < least
	return n, count
}

func (d *dateReader) within(n, least, most int) int {
	d.failed = d.failed || n < least || n > most
	return n
}

func (d *dateReader) readNumber(part datePart, least, most int) {
	d.rest = bytes.TrimLeft(d.rest, " ") // as in syslog's "Feb  5"
	n, count := d.digits(least, most)
	switch part.letter {
	case 'y', 'Y':
		if d.year = d.within(n, 0, 9999); part.count <= 2 && count == 2 {
			d.year = 1950 + (n+50)%100
		}
	case 'M', 'L':
		d.month = d.within(n, 1, 12)
	case 'd':
		d.day = d.within(n, 1, 31)
	case 'D':
		d.yearDay = d.within(n, 1, 366)
	case 'u':
		d.within(n, 1, 7)
	case 'H':
		d.hour = d.within(n, 0, 23)
	case 'k':
		d.hour = d.within(n, 1, 24) % 24
	case 'K':
		d.hour, d.twelveHour = d.within(n, 0, 11), true
	case 'h':
		d.hour, d.twelveHour = d.within(n, 1, 12)%12, true
	case 'm':
		d.minute = d.within(n, 0, 59)
	case 's':
		d.second = d.within(n, 0, 59)
	case 'S':
		d.nano = n * int(pow10(9-count))
	default:
		d.failed = true
	}
}

func (d *dateReader) readWord(part datePart) {
	switch part.letter {
	case 0:
		d.failed = !d.skip(part.text)
	case 'G':
		d.oneOf(eras)
	case 'E':
		d.oneOf(dayNames)
	case 'a':
		d.half = d.oneOf(halvesOfDay)
	case 'M', 'L':
		d.month = d.oneOf(monthNames)%12 + 1
	default:
		d.readZone()
	}
}

func (d *dateReader) skip(text string) (found bool) {
	if found = len(d.rest) >= len(text) && string(d.rest[:len(text)]) == text; found {
		d.rest = d.rest[len(text):]
	}
	return found
}

// skipWord returns the index of the word that comes next, in any case, or -1.
func (d *dateReader) skipWord(words []string) int {
	for i, word := range words {
		if len(d.rest) >= len(word) && strings.EqualFold(string(d.rest[:len(word)]), word) {
			d.rest = d.rest[len(word):]
			return i
		}
	}
	return -1
}

func (d *dateReader) oneOf(words []string) int {
	return d.within(d.skipWord(words), 0, len(words))
}

// readZone reads an offset in any spelling. The only zone that it knows by name is UTC, because names
// such as CST and IST each stand for several zones.
func (d *dateReader) readZone() {
	d.hasZone = true
	named, sign := d.skipWord(utcNames) >= 0, 1
	if d.skip("-") {
		sign = -1
	} else if !d.skip("+") {
		d.failed = !named
		return
	}
	hours, _ := d.digits(1, 2)
	minutes := 0
	if d.skip(":") || len(d.rest) > 0 && isDigit(d.rest[0]) {
		minutes, _ = d.digits(2, 2)
	}
	d.offset = sign * (d.within(hours, 0, 23)*3600 + d.within(minutes, 0, 59)*60)
}
