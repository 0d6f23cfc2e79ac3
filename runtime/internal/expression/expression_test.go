package expression

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

const sample = `{"price":10.50,"count":3,"big":9007199254740993,"max":9223372036854775807,"huge":1e999999999,"whole":2.0,` +
	`"text":"é\n","nil":null,"list":[3,1.50,2],"o":{"z":1.0,"a":{"b":[1]}},"items":[{"n":"b","p":1.10},{"n":"a","p":2},{"n":"c","p":1.1}]}`

func recordOf(value string) *connectors.Record {
	return &connectors.Record{
		Topic: "routed", SourceTopic: "orders", Partition: 3, Offset: 42, Timestamp: time.UnixMilli(1709251199120),
		Key: []byte("k\xff"), Value: []byte(value), ValueJSON: true,
		Headers: []connectors.Header{{Key: "h", Value: []byte("1")}, {Key: "none"}, {Key: "h", Value: []byte("2")}},
	}
}

func compile(t testing.TB, source string, kind Kind) *Expression {
	t.Helper()
	e, err := Compile(source, kind)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return e
}

// expect takes lines of the form SOURCE => JSON, or SOURCE => error: PART OF IT.
func expect(t *testing.T, cases string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(cases)) {
		source, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		var got []byte
		e, err := Compile(source, Value)
		if err == nil {
			got, err = new(Evaluator).JSON(nil, e, recordOf(sample))
		}
		if part, fails := strings.CutPrefix(want, "error: "); fails && (err == nil || !strings.Contains(err.Error(), part)) || !fails && (err != nil || string(got) != want) {
			t.Errorf("%s\n got %.200s, %v\nwant %s", source, got, err, want)
		}
	}
}

func TestArithmeticIsExact(t *testing.T) {
	expect(t, `
		0.1 + 0.2 => 0.3
		19.99 * 3 => 59.97
		value.price * value.count => 31.50
		1.10 * 2 => 2.20
		0.3 - 0.30 => 0.00
		+1.5 + mean([duration("2ns")]) => 3.5
		-0.05 * 1 => -0.05
		value.big + 1 => 9007199254740994
		value.max + 1 => 9223372036854775808
		9223372036854775807 * 9223372036854775807 => 85070591730234615847396907784232501249
		-value.max - 2 => -9223372036854775809
		abs(-value.max - 1) => 9223372036854775808
		1e3 + .5 + 1_0.0 => 1010.5
		10.00 / 4 => 2.50
		100 / 4 => 25
		100 / 0.1 => 1000
		0 / 5 => 0
		2 / 3 => 0.6666666666666666666666666666666667
		1e40 / 3 > 3e39 => true
		value.big / 1 => 9007199254740993
		1 / 0 => error: division by zero
		1 / 0 > 5 => true
		value.price % 3 => 1.50
		-7 % 2 => -1
		5.5 % 2 => 1.5
		value.count % 0 => error: division by zero
		1.1 ** 2 => 1.21
		2 ** 64 => 18446744073709551616
		2 ^ -2 => 0.25
		4 ** 0.5 => 2
		2 ** 999999999 => error: infinite
		[round(2.5), round(-2.5), round(0.04), round(1.005, 2), round(2, 2), round(1250, -2), round(0.0004, 2)] => [3,-3,0,1.01,2.00,1300,0.00]
		[floor(-0.001), ceil(0.001), ceil(-0.5), floor(value.big + 0.9), int(-1.9), int("12")] => [-1,1,0,9007199254740993,-1,12]
		int(1e30) => error: does not fit
		float("0.1") + 0.2 => 0.3
		number("007.50") + number(1) => 8.50
		number("x") => error: needs the text of a number
		value.huge => 1e999999999
		-value.huge < abs(value.huge) => true
		value.huge + 1 => error: limited to 1000 digits
		1e-999999999 * 2 => error: limited to 1000 digits
		round(value.huge) => error: limited to 1000 digits
		round(1, 999999999) => error: limited to 1000 digits
		reduce(1..40, #acc * #acc, 2) => error: limited to 1000 digits
		value.text + 1 => error: invalid operation
		value.absent * 2 => error: invalid operation
		duration("1h") * value.whole => "2h0m0s"`)
}

func TestLists(t *testing.T) {
	expect(t, `
		sum([0.1, 0.2]) => 0.3
		sum(value.items, .p) => 4.20
		sum([value.max, 1, 0.5]) => 9223372036854775808.5
		sum([]) => 0
		sum(1..4) => 10
		sum([1, nil]) => error: invalid operation
		[mean(value.list), mean([]), median(value.list), median(1, 2)] => [2.166666666666666666666666666666667,0,2,1.5]
		[min(value.list), max(value.big, 9007199254740992.0), max([])] => [1.50,9007199254740993,null]
		max(map(value.items, .n)) => "c"
		sort([value.big, 9007199254740992.5, 1.0], "desc") => [9007199254740993,9007199254740992.5,1.0]
		sortBy(value.items, .p) | map(.n) => ["b","c","a"]
		sortBy(value.items, .p, "desc") | map(.n) => ["a","b","c"]
		sort(value.list, "down") => error: "asc" or
		uniq([1, 1.0, "1", {a: 1, b: 2}, {b: 2, a: 1}]) => [1,"1",{"a":1,"b":2}]
		groupBy(value.items, .p) | toPairs() | map([#[0], len(#[1])]) => [[1.1,2],[2,1]]
		map(value.items[:1], {"name": .n, all: value.list[:1] | map({v: #})}) => [{"name":"b","all":[{"v":3}]}]
		map(value.items[:1], {.n}) => ["b"]
		filter(value.items, .p > 1.5)[0] => {"n":"a","p":2}
		value.list[value.whole] => 2
		value.list[1:value.whole] => [1.50]
		value.whole in 1..100000000 => true
		1.1 in map(value.items, .p) => true
		0 < sortBy(value.items, .p)[0].p < 1.2 => true`)
}

func TestValuesPassUnchanged(t *testing.T) {
	expect(t, `
		value.price => 10.50
		value.o => {"z":1.0,"a":{"b":[1]}}
		{z: value.o, a: value.price ?? 0} => {"z":{"z":1.0,"a":{"b":[1]}},"a":10.50}
		merge(value.o, {y: value.price}) => {"a":{"b":[1]},"y":10.50,"z":1.0}
		fromPairs([[2, "b"], [1, "a"]]) => {"1":"a","2":"b"}
		fromPairs([[1, 1], ["1", 2]]) => error: two keys of the same text
		fromJSON('{"a": 9007199254740993.10}').a => 9007199254740993.10
		[string(value.price), string(1234567.5), toJSON(value.o.a), string(timestamp)] => ["10.50","1234567.5","{\"b\":[1]}","2024-02-29T23:59:59.12Z"]
		[value.text, value.nil, value.absent, headers] => ["é\n",null,null,{"h":"2","none":null}]
		[topic, source_topic, partition, offset, tombstone, timestamp.Month()] => ["routed","orders",3,42,false,2]
		[value.nil?.a.b, value.absent?.a?.[0].b, value?.o.a?.b[0], value.absent?.Hour(), value?.[topic]?.a] => [null,null,1,null,null]
		value?.absent.a => error: cannot fetch a from <nil>
		value.price.a => error: cannot fetch a from float64
		[len(value.o), "z" in value.o, get(value.o, "z"), type(value.o), keys($env)[0]] => [2,true,1.0,"map","headers"]
		key => error: not UTF-8
		toBase64(key) => "a/8="`)
}

func TestResultsHaveLimits(t *testing.T) {
	expect(t, `
		reduce(1..60, #acc + #acc, "x") => error: larger than its limit
		reduce(1..60, [#acc, #acc], repeat("x", 100000)) => error: larger than its limit
		reduce(1..3000, [#acc], 1) => error: nested more than`)
}

func TestErrorsGiveTheRemedyThatFits(t *testing.T) {
	expect(t, `
		value.text * 1.5 => error: ; convert one side with number() or string()
		value.count + value.text => error: ; convert one side with number() or string()
		join(value.list, ",") => error: ; convert it with string()
		lower(value.count) => error: got int where string is needed (line 1, column 1 of the expression); convert it
		lower(value.absent) => error: got nil where string is needed (line 1, column 1 of the expression); allow for tombstones
		value.absent + value.text => error: ; allow for tombstones
		value.list[9] => error: ; check len() first
		get(value.list, 9) => null
		value.text == null => error: ; write nil
		value.count = 3 => error: ; compare with ==
		max(value.items, .p) => error: map first
		len(records) => error: only merge sees a group
		price => error: ; the names are key, value, headers`)
	if _, err := new(Evaluator).Eval(compile(t, `number("x")`, Value), recordOf(sample)); err == nil || strings.Contains(err.Error(), ";") {
		t.Errorf("an error that needs no advice: %v", err)
	}
	for source, want := range map[string]string{`value.a`: "records[0].value.name", `sum(records, .a)`: "under its value", `records.value`: "map(records, .value)"} {
		if _, err := Compile(source, Merge); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func TestErrorsHideStrings(t *testing.T) {
	for _, source := range []string{`int("s3cr3t")`, `date("s3cr3t")`, `value.nil["s3cr3t"]`, `key matches "s3cr3t("`, `1 "s3cr3t"`, `timezone("s3cr3t")`} {
		e, err := Compile(source, Value)
		if err == nil {
			_, err = new(Evaluator).Eval(e, recordOf(sample))
		}
		if err == nil || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func TestText(t *testing.T) {
	for source, want := range map[string]string{
		`key`: "k\xff", `value.text`: "é\n", `value.price`: "10.50", `value.o.a`: `{"b":[1]}`, `""`: "", `timestamp`: "2024-02-29T23:59:59.12Z",
		`value.nil`: "<null>", `headers.none`: "<null>",
	} {
		got, isNull, err := new(Evaluator).Text([]byte{}, compile(t, source, Value), recordOf(sample))
		if isNull {
			got = append(got, "<null>"...)
		}
		if err != nil || string(got) != want {
			t.Errorf("%s gave %q, %v", source, got, err)
		}
	}
}

func TestIdentity(t *testing.T) {
	classes := [][]string{
		{`1`, `1.0`, `10e-1`}, {`"1"`, `"\u0031"`}, {`-1`}, {`10`, `1e1`}, {`0`, `-0.0`}, {`null`}, {`"null"`}, {`true`}, {`""`},
		{`9007199254740993`}, {`9007199254740992`}, {`1e999999999`}, {`1e999999998`},
		{`[1,2]`, `[1.0,2]`}, {`["a","b"]`}, {`["a,b"]`}, {`{"a":1,"b":2}`, `{"b":2.0,"a":1}`},
	}
	classOf := map[string]int{}
	for class, values := range classes {
		for _, value := range values {
			// The first is read straight from the bytes, and the second runs.
			for _, source := range []string{`value.id`, `[value.id][0]`} {
				result, err := new(Evaluator).Eval(compile(t, source, Value), recordOf(`{"id":`+value+`}`))
				identity, err2 := result.AppendIdentity(nil)
				if known, seen := classOf[string(identity)]; err != nil || err2 != nil || seen && known != class {
					t.Errorf("%s of %s: %s, %v, %v", source, value, identity, err, err2)
				}
				classOf[string(identity)] = class
			}
		}
	}
	if len(classOf) != len(classes) {
		t.Errorf("%d classes have the identities %v", len(classes), classOf)
	}
}

func TestLoopDoesNotReloadAField(t *testing.T) {
	const count = 2000
	rec := recordOf(fmt.Sprintf(`{"list":[%s1],"rate":2}`, strings.Repeat("1,", count-1)))
	e := compile(t, `sum(0..len(value.list)-1, value.list[#] * value.rate)`, Value)
	var got []byte
	allocations := testing.AllocsPerRun(1, func() { got, _ = new(Evaluator).JSON(nil, e, rec) })
	if string(got) != "4000" || allocations > 5*count {
		t.Errorf("got %s with %.0f allocations", got, allocations)
	}
}

func TestSearchFindsOnlyTheObjectsOwnField(t *testing.T) {
	for object, want := range map[string]string{
		`{"id":1}`: "1", `{"uid":2,"id":1}`: "1", `{"uid":2}`: "", `{"a":{"id":2},"id":1}`: "1", `{"a":[{"id":2}]}`: "", `{"a":"id","id":[1]}`: "[1]",
		`{"a\"id":2,"id":1}`: "1", `{"a":"\"id\":2"}`: "", `{"\u0069d":1}`: "1", `{"\u0069d":1,"a":{"id":2}}`: "1", `{"id":{"id":"}"},"b":2}`: `{"id":"}"}`, `{}`: "",
	} {
		id := stepTo("id", false)
		if got := id.in([]byte(object)); string(got) != want {
			t.Errorf("%s gave %s", object, got)
		}
	}
}
