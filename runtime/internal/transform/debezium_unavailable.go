package transform

import (
	"fmt"

	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// isStandIn reports whether a value is the placeholder that Debezium sends for a column that the
// source's log left out. Each type of column has its own spelling.
func isStandIn(value []byte) bool {
	const (
		text   = `"__debezium_unavailable_value"`
		binary = `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`
		codes  = `[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]`
		uuids  = `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`
		// In an array of dates, a schema makes the codes days since 1970.
		dates = `["1970-04-06","1970-04-06","1970-04-11","1970-04-12","1970-04-09","1970-04-12","1970-05-03",` +
			`"1970-04-16","1970-04-28","1970-04-20","1970-04-06","1970-04-28","1970-04-21","1970-04-08",` +
			`"1970-04-29","1970-04-08","1970-04-16","1970-04-19","1970-04-08","1970-04-09","1970-04-19",` +
			`"1970-04-12","1970-04-06","1970-04-29","1970-04-08","1970-04-19","1970-04-28","1970-04-12"]`
		// An hstore is a map or, read with no schema, that map's text.
		hstore     = "{" + text + ":" + text + "}"
		hstoreText = `"{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}"`
	)
	switch string(value) {
	case text, binary, "[" + text + "]", "[" + binary + "]", codes, dates, uuids, hstore, hstoreText:
		return true
	}
	return false
}

// withoutStandIns keeps Debezium's placeholder from overwriting a column's real value.
func (u *unwrapper) withoutStandIns(r *Runner, row []byte, op byte) ([]byte, error) {
	if u.Unavailable == "keep" || !rawjson.IsObject(row) {
		return row, nil
	}
	m := rawjson.Iterate(row)
	for m.Next() {
		if !isStandIn(m.Value()) {
			continue
		}
		var advice string
		switch {
		case op == 'c' || op == 'r':
			// A change of primary key arrives as a delete and a create.
			advice = "; a new row has no old value to keep, so copy this row from the source"
		case u.Unavailable != "omit":
			advice = ", or set unavailable: omit if the sink keeps the old value of an absent field"
		case u.latestPerKey:
			advice = ", or do without latest_per_key, which may drop the record that has the value"
		default:
			return r.claim(appendAvailable(r.buf, row)), nil
		}
		return nil, fmt.Errorf("the event has only a stand-in for the field %.200q; have the source log whole rows (REPLICA IDENTITY FULL)%s",
			textOf(m.QuotedName()), advice)
	}
	return row, nil
}

func appendAvailable(dst, row []byte) []byte {
	dst = append(dst, '{')
	m := rawjson.Iterate(row)
	for m.Next() {
		if !isStandIn(m.Value()) {
			dst = append(appendComma(dst), row[m.Start:m.End]...)
		}
	}
	return append(dst, '}')
}
