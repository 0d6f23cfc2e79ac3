package template

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast-sink/holdfast/connectors"
)

// offsetDigits holds any int64, and is what Kafka's own segment names use.
const offsetDigits = 20

// Scope is what a name takes from the whole file or request, rather than from
// one record.
type Scope struct {
	Connector, BatchID      string
	FirstOffset, LastOffset int64
}

// Append renders the template for a record. It fails if the record lacks a
// value that it needs, or has one that cannot stand in its place.
func (t *Template) Append(dst []byte, r *connectors.Record, scope Scope) ([]byte, error) {
	value := document{record: r}
	for i := range t.pieces {
		p := &t.pieces[i]
		var err error
		switch p.kind {
		case literal:
			dst = append(dst, p.text...)
		case Topic:
			dst, err = p.appendTopic(dst, r.Topic)
		case SourceTopic:
			dst, err = p.appendTopic(dst, r.SourceTopic)
		case Connector:
			dst = p.appendEscaped(dst, []byte(scope.Connector))
		case BatchID:
			dst = p.appendEscaped(dst, []byte(scope.BatchID))
		case Ext:
			dst = p.appendEscaped(dst, []byte(t.ext))
		case Key:
			dst, err = p.appendKey(dst, r)
		case Header:
			dst, err = p.appendText(dst, lastHeader(r, p.text))
		case Field:
			dst, err = p.appendField(dst, &value)
		case Value:
			dst, err = p.appendValue(dst, &value)
		case Partition:
			dst = strconv.AppendInt(dst, int64(r.Partition), 10)
		case Offset:
			dst = strconv.AppendInt(dst, r.Offset, 10)
		case FirstOffset:
			dst = p.appendPadded(dst, scope.FirstOffset)
		case LastOffset:
			dst = p.appendPadded(dst, scope.LastOffset)
		default:
			if dst, err = p.appendTime(dst, r.Timestamp.In(t.zone)); err != nil {
				return dst, err
			}
		}
		if err != nil {
			return dst, fmt.Errorf("%s needs %s, but %w", p.what, p.describe(), err)
		}
	}
	return dst, nil
}

var timeLayouts = [...]string{
	Year: "2006", Month: "01", Day: "02", Hour: "15", Minute: "04", Date: time.DateOnly,
	Timestamp: "2006-01-02T15:04:05.000Z07:00",
}

func (p *piece) appendTime(dst []byte, when time.Time) ([]byte, error) {
	if when.IsZero() {
		if p.place > inURLQuery || p.kind == Timestamp {
			return dst, fmt.Errorf("the record has no timestamp, and %s needs one", p.what)
		}
		when = time.Unix(0, 0).UTC() // never the clock, so that a replay gives the same name
	}
	var space [32]byte
	return p.appendEscaped(dst, when.AppendFormat(space[:0], timeLayouts[p.kind])), nil
}

const (
	timeMask = 1<<Year | 1<<Month | 1<<Day | 1<<Hour | 1<<Minute | 1<<Date
	// These are as slow to compare as to render, or seldom equal.
	uniqueMask = 1<<Field | 1<<Offset | 1<<Timestamp | 1<<Value
)

// Alike is a quick test that two records render the same. It may return false
// for some that do.
func (t *Template) Alike(a, b *connectors.Record) bool {
	switch {
	case t.used&uniqueMask != 0,
		t.used&(1<<Topic) != 0 && a.Topic != b.Topic,
		t.used&(1<<SourceTopic) != 0 && a.SourceTopic != b.SourceTopic,
		t.used&(1<<Partition) != 0 && a.Partition != b.Partition,
		t.used&timeMask != 0 && t.minuteOf(a) != t.minuteOf(b),
		t.used&(1<<Key) != 0 && (a.KeyJSON != b.KeyJSON || !sameNullable(a.Key, b.Key)):
		return false
	}
	if t.used&(1<<Header) != 0 {
		for _, p := range t.pieces {
			if p.kind == Header && !sameNullable(lastHeader(a, p.text), lastHeader(b, p.text)) {
				return false
			}
		}
	}
	return true
}

// describe leaves out the braces, since a secret setting that is only a placeholder would be
// masked in the message.
func (p *piece) describe() string {
	name, _, hasText := strings.Cut(names[p.kind], ":")
	if hasText {
		return fmt.Sprintf("the %s %q", name, p.text)
	}
	return "the " + name
}

func sameNullable(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

// minuteOf counts minutes on the zone's clock.
func (t *Template) minuteOf(r *connectors.Record) int64 {
	seconds := r.Timestamp.Unix()
	if t.zone != time.UTC {
		_, offset := r.Timestamp.In(t.zone).Zone()
		seconds += int64(offset)
	}
	if seconds < 0 {
		seconds -= 59
	}
	return seconds / 60
}

// keyText takes the quotes off a key that was decoded to a string.
func keyText(r *connectors.Record) []byte {
	if !r.KeyJSON || len(r.Key) < 2 || r.Key[0] != '"' {
		return r.Key
	}
	if bytes.IndexByte(r.Key, '\\') < 0 {
		return r.Key[1 : len(r.Key)-1]
	}
	if text, err := jsontext.AppendUnquote(nil, r.Key); err == nil {
		return text
	}
	return r.Key
}

func lastHeader(r *connectors.Record, name string) []byte {
	for i := len(r.Headers) - 1; i >= 0; i-- {
		if r.Headers[i].Key == name {
			return r.Headers[i].Value
		}
	}
	return nil
}

func (p *piece) appendPadded(dst []byte, offset int64) []byte {
	var space [offsetDigits]byte
	digits := strconv.AppendInt(space[:0], offset, 10)
	if p.place != inJSON { // where a number may not start with a zero
		for range offsetDigits - len(digits) {
			dst = append(dst, '0')
		}
	}
	return append(dst, digits...)
}
