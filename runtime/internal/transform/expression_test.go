package transform

import (
	"testing"
	"time"
)

func compileFilter(t *testing.T, name, source string, in Input) *Chain {
	t.Helper()
	return compileTree(t, map[string]any{name: source}, in)
}

func TestExpressions(t *testing.T) {
	const value = `{"id":9007199254740993,"u64":18446744073709551615,"money":1234567890123456789.01,"tenth":0.10,"whole":3.0,` +
		`"s":"é\n","nil":null,"list":[1,18446744073709551615],"o":{"d":1,"c":2,"b":3,"a":4},"at":"2024-01-01T00:00:00+01:00"}`
	for source, holds := range map[string]bool{
		`value.id == 9007199254740993`:                             true,
		`value.id == 9007199254740992`:                             false,
		`value.id > 9007199254740992.0`:                            true,
		`value.id in [9007199254740992.0]`:                         false,
		`value.u64 == 18446744073709551615`:                        true,
		`value.u64 == 18_446_744_073_709_551_614`:                  false,
		`"é" != "" && value.u64 > 18446744073709551614`:            true,
		`value.u64 < 1e20 && -value.u64 <= -18446744073709551615`:  true,
		`value.u64 not in [18446744073709551616, 1]`:               true,
		`value.list == [1, 18446744073709551615]`:                  true,
		`any(value.list, # >= 18446744073709551615)`:               true,
		`value.money > 1234567890123456789`:                        true,
		`value.money == 1234567890123456789.010`:                   true,
		`value.money >= 1234567890123456789.02`:                    false,
		`float(value.money) / 1e18 < 1.3`:                          true,
		`value.tenth == 0.1 && value.whole == 3`:                   true,
		`0 < value.tenth < 1 && value.whole in 1..3`:               true,
		`value.s == "é\n" && value["s"] startsWith "é"`:            true,
		`value.id == "9007199254740993"`:                           false,
		`value.nil == nil && value.absent == nil`:                  true,
		`"nil" in value && !("absent" in value)`:                   true,
		`(value.absent?.x ?? 0) > 100`:                             false,
		`let v = value; v.o.a == 4 && $env.key.id == 7`:            true,
		`join(keys(value.o)) == "abcd"`:                            true,
		`values(value.o) == [4, 3, 2, 1]`:                          true,
		`toPairs(value.o)[0] == ["a", 4]`:                          true,
		`headers.region == "eu" && "trace" in headers`:             true,
		`headers["absent"] == nil && headers.trace == "t1"`:        true,
		`topic == source_topic && partition + offset == 45`:        true,
		`timestamp > date(value.at) && timestamp.Hour() == 23`:     true,
		`date("2024-01-01").Unix() == 1704067200`:                  true,
		`timestamp.In(timezone("Asia/Tokyo")).Hour() == 8`:         true,
		`date("2020-01-01") < date(value.at) < timestamp`:          true,
		`date("09", "15", "UTC").Add(duration("1h")).Hour() == 10`: true,
		`timestamp - date("2024-02-29") > duration("23h")`:         true,
		`tombstone`: false,
	} {
		t.Run(source, func(t *testing.T) {
			for name, kept := range map[string]bool{"keep_if": holds, "drop_if": !holds} {
				chain := compileFilter(t, name, source, bothJSON)
				rec := record(value)
				rec.Timestamp = rec.Timestamp.In(time.FixedZone("", 7200))
				if keep, err := apply(t, chain.NewRunner(), &rec); err != nil || keep != kept || chain.ReadsClock() {
					t.Errorf("%s: kept %t, error %v, reads the clock %t", name, keep, err, chain.ReadsClock())
				}
			}
		})
	}
}

func TestFailedExpressionNeverDrops(t *testing.T) {
	for _, name := range []string{"keep_if", "drop_if"} {
		for source, value := range map[string]string{
			`value.total > 100`: `{}`, `value.total >= 100`: `{"total":"7"}`, `value.a`: `{"a":1}`, `value.b`: `{}`,
			`value.a.b == 1`: `null`, `value + 1 > 0`: `1e999999999`, `len(1..value) > 0`: `100000000`,
		} {
			rec := record(value)
			check(t, compileFilter(t, name, source, bothJSON).NewRunner(), &rec, "error: ("+name+"): the expression")
		}
	}
}

func TestExpressionOverRawBytes(t *testing.T) {
	runner := compileFilter(t, "keep_if", `key == nil && value contains "ul" && !tombstone`, Input{}).NewRunner()
	rec := record("null")
	rec.Key, rec.KeyJSON, rec.ValueJSON = nil, false, false
	check(t, runner, &rec, "null")
}

func TestNow(t *testing.T) {
	rec := record("1")
	check(t, compileFilter(t, "drop_if", `timestamp < now() - duration("24h")`, bothJSON).NewRunner(), &rec, "dropped")
}

func TestReadsClock(t *testing.T) {
	for source, want := range map[string]bool{
		`timestamp > now() - duration("1h")`:                  true,
		`::now().Year() > 0`:                                  true,
		`any([1], now().Year() > #)`:                          true,
		`timestamp.Local().Hour() > 8`:                        true,
		`let f = timestamp["Lo" + "cal"]; f().Hour() > 8`:     true,
		`let f = timestamp.Local; f().Hour() > 8`:             true,
		`timestamp.In(timezone("Local")).Hour() > 8`:          true,
		`timestamp.In(timezone(value.zone)).Hour() > 8`:       true,
		`date(value.d, "2006", "Local") < timestamp`:          true,
		`value.d | date("2006", "Local") < timestamp`:         true,
		`timestamp.In(timezone("Europe/Berlin")).Hour() > 8`:  false,
		`date(value.d, "2006", "UTC") < timestamp`:            false,
		`value.now == "now()" && value.Local == number("12")`: false,
	} {
		for _, step := range []map[string]any{{"keep_if": source}, {"hoist": "a", "unless": map[string]any{"expr": source}}} {
			if got := compileTree(t, step, bothJSON).ReadsClock(); got != want {
				t.Errorf("%v: got %t", step, got)
			}
		}
	}
}
