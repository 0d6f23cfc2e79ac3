package native

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// member returns a number or a string without its quotes, or "".
func member(object []byte, path ...string) string {
	value := rawjson.Path(path).Find(object)
	if rawjson.IsNull(value) {
		return ""
	}
	return string(bytes.Trim(value, `"`))
}

// appendObject writes Debezium's structs for geometric types. Any other column gets the JSON.
func appendObject(out, object []byte, to Type) ([]byte, error) {
	get := func(path ...string) string { return member(object, path...) }
	switch to.Name {
	case "point":
		if srid := get("srid"); srid != "" && srid != "0" {
			return out, errors.New("the point would lose its SRID; use a geometry or jsonb column")
		}
		return fmt.Appendf(out, "(%s,%s)", get("x"), get("y")), nil
	case "circle":
		return fmt.Appendf(out, "<(%s,%s),%s>", get("center", "x"), get("center", "y"), get("radius")), nil
	case "line":
		return fmt.Appendf(out, "{%s,%s,%s}", get("a"), get("b"), get("c")), nil
	case "sparsevec":
		return fmt.Appendf(out, "{%s}/%s", sparseEntries(rawjson.Member(object, "vector")), get("dimensions")), nil
	case "geometry", "geography", "box", "lseg", "path", "polygon":
		wkb, err := base64.StdEncoding.DecodeString(get("wkb"))
		if err != nil {
			return out, errBase64
		}
		if !strings.HasPrefix(to.Name, "geo") {
			return appendOutline(out, wkb, to.Name, get("extensions", "closed") == "true")
		}
		srid, _ := strconv.ParseUint(get("srid"), 10, 32)
		return hex.AppendEncode(out, withSRID(wkb, uint32(srid))), nil
	case "bytea":
		return out, errors.New("the value is an object; use a jsonb column")
	}
	return append(out, object...), nil
}

func orderOf(wkb []byte) binary.ByteOrder {
	if wkb[0] == 0 {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

// withSRID makes MySQL's plain WKB into PostGIS's extended form, which has the SRID after the type.
func withSRID(wkb []byte, srid uint32) []byte {
	const hasSRID, typeEnd = 0x20000000, 5
	if srid == 0 || len(wkb) < typeEnd || orderOf(wkb).Uint32(wkb[1:])&hasSRID != 0 {
		return wkb
	}
	order := orderOf(wkb)
	wkb = slices.Insert(wkb, typeEnd, 0, 0, 0, 0)
	order.PutUint32(wkb[1:], order.Uint32(wkb[1:])|hasSRID)
	order.PutUint32(wkb[typeEnd:], srid)
	return wkb
}

// sparseEntries takes an object, or [index, value] pairs.
func sparseEntries(vector []byte) string {
	var entries []string
	for it := rawjson.Iterate(vector); it.Next(); {
		if rawjson.IsObject(vector) {
			entries = append(entries, string(it.Name())+":"+string(it.Value()))
		} else {
			entries = append(entries, strings.Replace(strings.Trim(string(it.Value()), "[]"), ",", ":", 1))
		}
	}
	return strings.Join(entries, ",")
}

// appendOutline writes a line string, or a polygon of one ring, as one of PostgreSQL's own types.
func appendOutline(out, wkb []byte, name string, closed bool) ([]byte, error) {
	points, isRing := readPoints(wkb)
	switch {
	case len(points) == 0 || isRing != (name == "box" || name == "polygon") || name == "box" && len(points) != 5:
		return out, fmt.Errorf("the geometry is not a %s; use a geometry or jsonb column", name)
	case name == "box":
		points = []string{points[0], points[2]}
	case isRing:
		points = points[:max(1, len(points)-1)] // a ring ends with its first point
	}
	if isRing || closed {
		return fmt.Appendf(out, "(%s)", strings.Join(points, ",")), nil
	}
	return fmt.Appendf(out, "[%s]", strings.Join(points, ",")), nil
}

func readPoints(wkb []byte) (points []string, isRing bool) {
	const lineString, polygon, header, pointSize = 2, 3, 9, 16
	if len(wkb) < header+pointSize {
		return nil, false
	}
	order := orderOf(wkb)
	kind, size, rest := order.Uint32(wkb[1:]), order.Uint32(wkb[5:]), wkb[header:]
	if isRing = kind == polygon && size == 1; isRing {
		size, rest = order.Uint32(rest), rest[4:]
	}
	if !isRing && kind != lineString || len(rest) != int(size)*pointSize {
		return nil, false
	}
	for ; len(rest) > 0; rest = rest[pointSize:] {
		points = append(points, fmt.Sprintf("(%v,%v)", math.Float64frombits(order.Uint64(rest)), math.Float64frombits(order.Uint64(rest[8:]))))
	}
	return points, isRing
}
