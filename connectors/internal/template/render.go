package template

import (
	"bytes"
	"fmt"
	"strconv"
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

// Append renders the template for a record. A URL or a name can fail, if the
// record lacks a value that it needs. A path takes any record.
func (t *Template) Append(dst []byte, r *connectors.Record, scope Scope) ([]byte, error) {
	when := r.Timestamp.UTC()
	if t.used&timeMask != 0 && when.IsZero() {
		if t.noTimestamp != nil {
			return dst, t.noTimestamp
		}
		when = time.Unix(0, 0).UTC() // never the clock, so that a replay gives the same name
	}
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
		case Key:
			dst, err = p.appendText(dst, keyText(r))
		case Header:
			dst, err = p.appendText(dst, lastHeader(r, p.text))
		case Ext:
			dst = append(dst, t.ext...)
		case Partition:
			dst = strconv.AppendInt(dst, int64(r.Partition), 10)
		case FirstOffset:
			dst = appendPadded(dst, scope.FirstOffset, offsetDigits)
		case LastOffset:
			dst = appendPadded(dst, scope.LastOffset, offsetDigits)
		case Year:
			dst = when.AppendFormat(dst, "2006")
		case Month:
			dst = when.AppendFormat(dst, "01")
		case Day:
			dst = when.AppendFormat(dst, "02")
		case Hour:
			dst = when.AppendFormat(dst, "15")
		case Minute:
			dst = when.AppendFormat(dst, "04")
		case Date:
			dst = when.AppendFormat(dst, time.DateOnly)
		}
		if err != nil {
			return dst, fmt.Errorf("the URL needs %s, but %w", p.describe(), err)
		}
	}
	return dst, nil
}

const timeMask = 1<<Year | 1<<Month | 1<<Day | 1<<Hour | 1<<Minute | 1<<Date

// Alike is a quick test that two records render the same. It may return false
// for some that do.
func (t *Template) Alike(a, b *connectors.Record) bool {
	switch {
	case t.used&(1<<Topic) != 0 && a.Topic != b.Topic,
		t.used&(1<<SourceTopic) != 0 && a.SourceTopic != b.SourceTopic,
		t.used&(1<<Partition) != 0 && a.Partition != b.Partition,
		t.used&timeMask != 0 && minuteOf(a) != minuteOf(b),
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

func (p *piece) describe() string {
	if p.kind == Header {
		return "{header:" + p.text + "}"
	}
	return "{" + names[p.kind] + "}"
}

func sameNullable(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

func minuteOf(r *connectors.Record) int64 {
	seconds := r.Timestamp.Unix()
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

func appendPadded(dst []byte, number int64, width int) []byte {
	var space [offsetDigits]byte
	digits := strconv.AppendInt(space[:0], number, 10)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
