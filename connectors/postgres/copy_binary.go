package postgres

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast-sink/holdfast/internal/decimal"
)

// COPY's binary format spares the server a third of its work. Only usual types in their usual spellings are
// put into it. All else stays text, so that the server alone decides what that means.

const (
	binaryHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	// maxBinaryBytes ends a COPY, as its rows are encoded before it starts.
	maxBinaryBytes = 1 << 20
	// serverBuffer is about how many binary rows the server gathers before it stores them. Each COPY builds that
	// buffer anew, at a cost that grows with the square of its rows. So a run no longer than this goes in two halves.
	serverBuffer = 1024
	// maxBinaryNumber is the length of the longest number to go in binary. Package strconv misreads some far longer ones.
	maxBinaryNumber = 200
	// postgresEpoch is the start of 2000, in seconds since 1970.
	postgresEpoch = 946_684_800
)

// encodeBinary leaves the leading rows in scratch, and returns their count. It returns 0 if one needs the text format.
func (p *plan) encodeBinary(rows []row, columns []int) (count int) {
	if len(rows) <= serverBuffer {
		rows = rows[:min(len(rows), serverBuffer/2)]
	}
	t := rows[0].table
	// Even a null needs its type to have a binary form.
	if slices.ContainsFunc(columns, func(i int) bool { return !t.columns[i].valueType.hasBinary() }) {
		return 0
	}
	out := append(p.scratch[:0], binaryHeader...)
	for ; count < len(rows) && len(out) < maxBinaryBytes; count++ {
		cells := p.cellsOf(&rows[count])
		out = binary.BigEndian.AppendUint16(out, uint16(len(columns)))
		for _, i := range columns {
			// The length -1 stands for null.
			if out = binary.BigEndian.AppendUint32(out, math.MaxUint32); cells[i].state != filled {
				continue
			}
			start, ok := len(out), false
			if out, ok = appendBinary(out, &t.columns[i].valueType, p.text[cells[i].start:cells[i].end]); !ok {
				return 0
			}
			binary.BigEndian.PutUint32(out[start-4:], uint32(len(out)-start))
		}
	}
	p.scratch = binary.BigEndian.AppendUint16(out, math.MaxUint16)
	return count
}

// failIfReplaced returns a statement that divides by zero if the name now stands for another table. No lock
// stops two schemas from being swapped, and the other table could silently read binary values as other types.
func (t *table) failIfReplaced() string {
	oid, _, _ := strings.Cut(t.version, " ")
	return "SELECT 1 / (" + quoteText(t.name) + "::regclass::oid = " + oid + "::oid)::int"
}

var binaryTypes = []uint32{
	pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.JSONOID, pgtype.JSONBOID, pgtype.BoolOID, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID,
	pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID, pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID, pgtype.UUIDOID,
}

func (v *valueType) hasBinary() bool { return !v.isArray && slices.Contains(binaryTypes, v.oid) }

// appendBinary takes text that a [converter] has written for the type.
func appendBinary(out []byte, to *valueType, text []byte) (_ []byte, ok bool) {
	switch to.oid {
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.JSONOID:
		return append(out, text...), true
	case pgtype.JSONBOID:
		const version = 1
		return append(append(out, version), text...), true
	case pgtype.BoolOID:
		if string(text) == "true" {
			return append(out, 1), true
		}
		return append(out, 0), string(text) == "false"
	case pgtype.Int2OID:
		n, err := decimal.ParseInt(text, 16)
		return binary.BigEndian.AppendUint16(out, uint16(n)), err == nil
	case pgtype.Int4OID:
		n, err := decimal.ParseInt(text, 32)
		return binary.BigEndian.AppendUint32(out, uint32(n)), err == nil
	case pgtype.Int8OID:
		n, err := decimal.ParseInt(text, 64)
		return binary.BigEndian.AppendUint64(out, uint64(n)), err == nil
	case pgtype.Float4OID:
		f, err := strconv.ParseFloat(string(text), 32)
		return binary.BigEndian.AppendUint32(out, math.Float32bits(float32(f))), err == nil && isUsualFloat(text)
	case pgtype.Float8OID:
		f, err := strconv.ParseFloat(string(text), 64)
		return binary.BigEndian.AppendUint64(out, math.Float64bits(f)), err == nil && isUsualFloat(text)
	case pgtype.NumericOID:
		return appendBinaryNumeric(out, text)
	case pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		return appendBinaryMoment(out, to, text)
	case pgtype.UUIDOID:
		return appendBinaryUUID(out, text)
	}
	return out, false
}

func isUsualFloat(text []byte) bool {
	return len(text) <= maxBinaryNumber && !decimal.IsNonFinite(text)
}

// appendBinaryNumeric writes digits in groups of four, which are counted from the point.
func appendBinaryNumeric(out, text []byte) (_ []byte, ok bool) {
	const negative = 0x4000
	unsigned := bytes.TrimPrefix(text, []byte("-"))
	whole, rest := decimal.CutDigits(unsigned)
	fraction, rest := decimal.CutDigits(bytes.TrimPrefix(rest, []byte(".")))
	if len(whole) == 0 || len(rest) > 0 || len(text) > maxBinaryNumber {
		return out, false
	}
	before, after := (len(whole)+3)/4, (len(fraction)+3)/4
	for _, word := range [...]int{before + after, before - 1, negative * (len(text) - len(unsigned)), len(fraction)} {
		out = binary.BigEndian.AppendUint16(out, uint16(word))
	}
	for at := len(whole) - 4*before; at < len(whole); at += 4 {
		out = binary.BigEndian.AppendUint16(out, uint16(digitsAt(whole, at, 4)))
	}
	for at := 0; at < len(fraction); at += 4 {
		out = binary.BigEndian.AppendUint16(out, uint16(digitsAt(fraction, at, 4)))
	}
	return out, true
}

// digitsAt reads count digits as a number, with zeros for those that lie outside.
func digitsAt(digits []byte, at, count int) (n int64) {
	for i := at; i < at+count; i++ {
		if n *= 10; 0 <= i && i < len(digits) {
			n += int64(digits[i] - '0')
		}
	}
	return n
}

func appendBinaryMoment(out []byte, to *valueType, text []byte) (_ []byte, ok bool) {
	// These are the server's limits.
	const secondDigits, zoneHours = 6, 15
	m, ok := parseMoment(bytes.TrimSuffix(text, []byte(" +00")))
	if !ok || digitsAt(m.date, 0, 4) == 0 || len(m.fraction) > secondDigits || m.fraction != nil && len(m.fraction) == 0 || digitsAt(m.zone, 1, 2) > zoneHours {
		return out, false
	}
	instant, err := m.instant()
	seconds := instant.Unix() - postgresEpoch
	if to.oid == pgtype.DateOID {
		return binary.BigEndian.AppendUint32(out, uint32(seconds/(24*60*60))), err == nil
	}
	return binary.BigEndian.AppendUint64(out, uint64(seconds*1e6+digitsAt(m.fraction, 0, secondDigits))), err == nil
}

func appendBinaryUUID(out, text []byte) (_ []byte, ok bool) {
	if len(text) != 36 || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return out, false
	}
	for _, part := range [...][]byte{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
		var err error
		if out, err = hex.AppendDecode(out, part); err != nil {
			return out, false
		}
	}
	return out, true
}
