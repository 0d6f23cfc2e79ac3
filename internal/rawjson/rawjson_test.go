package rawjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

const spaced = ` {"a" : [-0.5e+1,true ,null,{ }, [ ] ],` + "\r\n\t" + `"\u0062\\":"some text} é\n\ud83d\uDE00\"" , "":false} `

func wideObject(names int, last string) string {
	var b strings.Builder
	for i := range names {
		fmt.Fprintf(&b, `"k%d":0,`, i)
	}
	return fmt.Sprintf(`{%s%q:0}`, b.String(), last)
}

func FuzzAgreesWithLibraries(f *testing.F) {
	for _, seed := range []string{
		spaced, ``, `1`, `"s"`, `{}`, `[[],[1]]`, `{"a":{"a":1}}`, `{"a":1,"\u0061":2}`, `[{"b":1,"b":2}]`, `"\ud800"`, `{"a":{"b`, `{"a":"\u`,
		`{"\n` + strings.Repeat("long name ", 9) + `":1}`, wideObject(fewNames-1, "k0"), wideObject(fewNames, "k0"), wideObject(fewNames, "x"),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(checkAgainstLibraries)
}

func TestEveryDamagedByte(t *testing.T) {
	data := []byte(spaced)
	for i := range data {
		checkAgainstLibraries(t, data[:i:i])
		checkAgainstLibraries(t, slices.Concat(data[:i], data[i+1:]))
		for b := range 256 {
			checkAgainstLibraries(t, slices.Concat(data[:i], []byte{byte(b)}, data[i+1:]))
		}
	}
}

// Strings are read eight bytes at a time, so each special byte is tried at every offset.
func TestStringsOfEveryLength(t *testing.T) {
	for length := range 25 {
		for _, ending := range []string{``, `\"`, `\\`, `é`} {
			text := strings.Repeat("x", length) + ending
			checkAgainstLibraries(t, fmt.Appendf(nil, `{"%s":["%[1]s"],"last member":"%[1]s"}`, text))
		}
	}
}

func TestEverySpecialByteIsFoundAtEveryOffset(t *testing.T) {
	for length := 1; length < 26; length++ {
		for at := range length {
			for b := range 256 {
				text := bytes.Repeat([]byte("x"), length)
				text[at] = byte(b)
				want := length
				if b < ' ' || b > 0x7F || b == '"' || b == '\\' {
					want = at
				}
				if got := SkipPlain(text, 0); got != want || IsPlain(text) != (want == length) {
					t.Fatalf("%q is plain up to %d, want %d; IsPlain says %t", text, got, want, IsPlain(text))
				}
			}
		}
	}
}

func checkAgainstLibraries(t *testing.T, data []byte) {
	iterated := iterate(bytes.TrimSpace(data)) // must not panic, valid or not
	got, err := new(Scanner).Compact(data, MaxDepth)
	if valid := jsontext.Value(data).IsValid(); valid != (err == nil) {
		t.Fatalf("%q: valid is %v, but the error is %v", data, valid, err)
	}
	if err != nil {
		return
	}
	var compact bytes.Buffer
	if json.Compact(&compact, data) != nil || !bytes.Equal(got, compact.Bytes()) {
		t.Fatalf("%q gave %q, want %q", data, got, compact.Bytes())
	}
	var want any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&want); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(iterated, want) {
		t.Fatalf("the iterator read %q as %v, want %v", data, iterated, want)
	}
	if read := read(new(NewCursor(data))); !reflect.DeepEqual(read, want) {
		t.Fatalf("the cursor read %q as %v, want %v", data, read, want)
	}
}

// iterate builds what encoding/json would, with an Iterator.
func iterate(value []byte) any {
	object, array := map[string]any{}, []any{}
	it := Iterate(value)
	switch {
	case IsObject(value):
		for it.Next() {
			object[string(it.Name())] = iterate(it.Value())
		}
		if it.Complete() {
			return object
		}
	case IsArray(value):
		for it.Next() {
			array = append(array, iterate(it.Value()))
		}
		if it.Complete() {
			return array
		}
	case IsString(value):
		text, _ := Unquote(value, new([]byte("in use")))
		return string(text)
	}
	return scalar(value)
}

// read builds what encoding/json would, with a Cursor.
func read(c *Cursor) any {
	switch c.Kind() {
	case Object:
		object := map[string]any{}
		for c.More() {
			name := string(c.Name(new([]byte)))
			object[name] = read(c)
		}
		return object
	case Array:
		array := []any{}
		for c.More() {
			array = append(array, read(c))
		}
		return array
	case String:
		return string(c.Text(new([]byte)))
	}
	return scalar(c.Value())
}

func scalar(value []byte) any {
	switch KindOf(value) {
	case Null:
		return nil
	case Boolean:
		return string(value) == "true"
	}
	return json.Number(value)
}

func TestAMalformedContainerIsNotComplete(t *testing.T) {
	for _, text := range []string{`{`, `{"a":1`, `{"a":{"b":1}`, `{"a":1,}`, `{"a":,"b":1}`, `{"a":1 "b":2}`, `{1:2}`, `[1,]`, `["a]`} {
		it := Iterate([]byte(text))
		for it.Next() {
			if len(it.Value()) == 0 {
				t.Errorf("%s has an empty value", text)
			}
		}
		if it.Complete() {
			t.Errorf("%s is complete", text)
		}
	}
}

func TestMemberFindsAnEscapedNameWithoutAllocating(t *testing.T) {
	object := bytes.TrimSpace([]byte(spaced))
	allocations := testing.AllocsPerRun(10, func() {
		if !IsString(Member(object, `b\`)) || Member(object, "b") != nil || Member(Member(object, "a"), "") != nil {
			t.Error("found the wrong member")
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// BenchmarkCompact shows why the scanner exists. encoding/json checks less than the other two.
func BenchmarkCompact(b *testing.B) {
	data := []byte(`{"id":9007199254740993,"user":"user-48213","event":"checkout","amount":129.90,"currency":"EUR","ok":true,` +
		`"tags":["web","promo"],"at":"2024-02-29T23:59:59.123Z","address":{"city":"Lisbon","zip":"1100-148"}}`)
	var s Scanner
	var buf bytes.Buffer
	var value jsontext.Value
	for name, run := range map[string]func() error{
		"scanner": func() error { _, err := s.Compact(data, MaxDepth); return err },
		"jsontext": func() error {
			value = append(value[:0], data...)
			return value.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false))
		},
		"encoding_json": func() error { buf.Reset(); return json.Compact(&buf, data) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
