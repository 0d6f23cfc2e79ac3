package transform

import (
	"strings"
	"testing"
	"time"
)

func TestSetTimestamp(t *testing.T) {
	const berlin, newYork = `, time_zone: Europe/Berlin`, `, time_zone: America/New_York`
	for _, c := range []struct{ settings, schema, field, want string }{
		{``, ``, `"2024-03-01T01:02:03.4567+02:00"`, `2024-02-29T23:02:03.456Z`},
		{berlin, ``, `"2024-03-01T01:02:03Z"`, `2024-03-01T01:02:03Z`},
		{berlin, ``, `"2024-07-01 12:00:00"`, `2024-07-01T10:00:00Z`},
		{berlin, `local_timestamp/6`, `"2024-01-01T00:00:00.000001"`, `2023-12-31T23:00:00Z`},
		{berlin, `timestamp/3`, `"2024-01-01T00:00:00.000Z"`, `2024-01-01T00:00:00Z`},
		{berlin, `date`, `"2024-01-01"`, `2023-12-31T23:00:00Z`},
		{berlin + `, format: dd.MM.yyyy HH:mm`, ``, `"31.03.2024 02:30"`, `2024-03-31T01:30:00Z`}, // skipped
		{berlin, ``, `"2024-03-31T03:00:00"`, `2024-03-31T01:00:00Z`},
		{berlin, ``, `"2024-10-27T02:30:00"`, `2024-10-27T00:30:00Z`}, // repeated
		{berlin, ``, `"2024-10-27T03:00:00"`, `2024-10-27T02:00:00Z`},
		{newYork, ``, `"2024-03-10T02:30:00"`, `2024-03-10T07:30:00Z`},
		{newYork, ``, `"2024-11-03T01:30:00"`, `2024-11-03T05:30:00Z`},
		{berlin, ``, `1709251199123`, `2024-02-29T23:59:59.123Z`},
		{``, ``, `"2024-03-01t00:30:00z"`, `2024-03-01T00:30:00Z`},
		{berlin, ``, `"2024-03-01T00:30"`, `2024-02-29T23:30:00Z`},
		{``, ``, `"2024-03-01T00:30+01:00[Europe/Berlin]"`, `2024-02-29T23:30:00Z`},
		{``, ``, `"2024-03-01T00:30[Europe/Berlin]"`, `not a real time`},
		{``, ``, `0`, `1970-01-01T00:00:00Z`},
		{`, unit: seconds`, ``, `1709251199.1239`, `2024-02-29T23:59:59.123Z`},
		{`, unit: seconds`, ``, `1.7E9`, `2023-11-14T22:13:20Z`},
		{`, unit: nanoseconds`, ``, `-1000001`, `1969-12-31T23:59:59.998Z`},
		{`, unit: milliseconds`, ``, `1709251199`, `1970-01-20T18:47:31.199Z`},
		{berlin + `, format: yyyyMMdd`, ``, `20240229`, `2024-02-28T23:00:00Z`},
		{`, format: yyyyMMddHHmmss`, ``, `20240229235959`, `2024-02-29T23:59:59Z`},
		{`, format: yyyyMMdd, unit: seconds`, ``, `1709251199`, `2024-02-29T23:59:59Z`},
		{`, format: dd.MM.yyyy`, ``, `1709251199123`, `2024-02-29T23:59:59.123Z`},

		{``, ``, `1709251199`, `field a.t: the number looks like Unix seconds`},
		{`, format: yyyyMMdd`, ``, `20230229`, `not a real time in the step's format`},
		{``, ``, `1709251199123456`, `check the unit`},
		{`, unit: seconds`, ``, `1709251199123`, `check the unit`},
		{``, ``, `1e999999999999`, `check the unit`},
		{``, ``, `-1`, `stands for no time`},
		{``, ``, `"1969-12-31T23:59:59.9995Z"`, `stands for no time`},
		{``, ``, `"0001-01-01T00:00:00Z"`, `stands for no time`},
		{``, ``, `null`, `absent or null`},
		{``, ``, `"2023-02-29"`, `not a real time`},
		{``, ``, `true`, `a boolean is not a time`},
		{``, `time/3`, `"01:02:03.000"`, `a time of day`},
	} {
		value := `{"a":{"t":` + c.field + `}}`
		rec := record(value)
		if c.schema != "" {
			rec.ValueSchema = parseSchema(t, `{a: {t: `+c.schema+`}}`)
		}
		_, err := apply(t, compile(t, `set_timestamp: {field: a.t`+c.settings+`}`).NewRunner(), &rec)
		got := rec.Timestamp.Format(time.RFC3339Nano)
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && got != c.want || string(rec.Value) != value {
			t.Errorf("%s%s: got %s, %v; want %s", c.field, c.settings, got, err, c.want)
		}
	}
}

func TestSetTimestampOnTombstones(t *testing.T) {
	for steps, want := range map[string]int64{`set_timestamp: {field: id}`: testMillis, `{set_timestamp: {field: id}, in: key}`: 7} {
		rec := record("")
		rec.Value = nil
		check(t, compile(t, steps).NewRunner(), &rec, "tombstone")
		if got := rec.Timestamp.UnixMilli(); got != want {
			t.Errorf("%s: got %d", steps, got)
		}
	}
	keyless := record(`{}`)
	keyless.Key = nil
	check(t, compile(t, `{set_timestamp: {}, in: key}`).NewRunner(), &keyless, "error: the key: it is absent or null")
}

func TestRouteByEventTimeInAZone(t *testing.T) {
	for zone, want := range map[string]string{
		"UTC":              "orders-20241231T23 Z Z +0000 UTC",
		"Asia/Kolkata":     "orders-20250101T05 +0530 +05:30 +0530 IST",
		"America/New_York": "orders-20241231T18 -0500 -05:00 -0500 EST",
	} {
		rec := record(`"2024-12-31T23:30:00Z"`)
		check(t, compile(t, `[set_timestamp: {}, route_by_time: {format: "yyyyMMdd'T'HH XX XXX Z z", time_zone: `+zone+`}]`).NewRunner(), &rec, string(rec.Value))
		if rec.Topic != want {
			t.Errorf("%s: got %s", zone, rec.Topic)
		}
	}
}
