package rawjson

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// randomObject writes names from a short list, mostly in order, so that objects nearly fit each other's shapes.
func randomObject(random *rand.Rand, depth int) string {
	names := []string{`"id"`, `"idle"`, `""`, `"é"`, `"twenty-one characters"`, `"twenty-one characters."`, `"b"`, `"\u0069d"`}
	space := func() string { return []string{" ", "\n\t", ""}[min(random.IntN(100), 2)] }
	var members []string
	for _, name := range names[:random.IntN(len(names))] {
		if random.IntN(12) == 0 {
			name = names[random.IntN(len(names))]
		}
		value := []string{`1.5`, `"some text"`, `"\""`, `null`, `true`, `false`, `0`, `-10`, `20e1`, `[]`}[random.IntN(10)]
		if depth < 4 && random.IntN(4) == 0 {
			value = fmt.Sprintf([]string{"%s", "[%s]"}[random.IntN(2)], randomObject(random, depth+1))
		}
		members = append(members, space()+name+space()+":"+space()+value+space())
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestWhatAScannerHasSeenChangesNoResult(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var used Scanner
	var placed, refused int
	for range 3000 {
		data := []byte(randomObject(random, 0))
		if random.IntN(8) == 0 {
			data[random.IntN(len(data))] = `",:{}\ x0.`[random.IntN(10)]
		}
		got, err := used.Compact(data, MaxDepth)
		want, wantErr := new(Scanner).Compact(data, MaxDepth)
		if string(got) != string(want) || fmt.Sprint(err) != fmt.Sprint(wantErr) || jsontext.Value(data).IsValid() != (err == nil) {
			t.Fatalf("%q gave %q and %v, but a new scanner %q and %v", data, got, err, want, wantErr)
		}
		if err != nil {
			refused++
		} else if len(used.Places()) > 0 {
			checkPlaces(t, got, used.Places())
			placed++
		}
	}
	if placed < 1000 || refused < 300 || !slices.ContainsFunc(used.shapes[:], func(s shape) bool { return len(s.names) > 2 }) {
		t.Errorf("%d had places and %d were refused, with the shapes %v", placed, refused, used.shapes)
	}
}

func TestEveryDamagedByteOfAKnownShape(t *testing.T) {
	data := []byte(`{"a":0,"twenty-one characters":10.25,"b":true,"c":false,"d":null,"e":"some text","f":{"g":1},"h":"enough to fill three words"}`)
	var s Scanner
	compare := func(text []byte) {
		if _, err := s.Compact(text, MaxDepth); (err == nil) != jsontext.Value(text).IsValid() {
			t.Fatalf("%q gave %v", text, err)
		}
	}
	for range maxMisfits {
		compare(data)
	}
	learnt := s.shapes
	for i := range data {
		compare(data[:i:i])
		compare(slices.Concat(data[:i], data[i+1:]))
		for _, b := range []byte("\x00\n \",-.01:E[\\abe{}\xff") {
			s.shapes = learnt
			compare(slices.Concat(data[:i], []byte{b}, data[i+1:]))
			compare(slices.Concat(data[:i], []byte{b}, data[i:]))
		}
	}
}

func checkPlaces(t *testing.T, object []byte, places []Place) {
	var want []Place
	for it := Iterate(object); it.Next(); {
		want = append(want, placeOf(it.Start, it.Start+len(it.QuotedName())))
	}
	if !IsObject(object) || !slices.Equal(places, want) {
		t.Fatalf("%s has the places %x, want %x", object, places, want)
	}
}

// An inner object may replace the shape that an outer one is halfway through.
func TestARepeatIsFoundWhileShapesChange(t *testing.T) {
	var s Scanner
	outer, inner := `{"aa":0,"x":%s,"%s":0}`, `{"aa":0,"y":0,"x":0}`
	for depth := range 2 * len(s.shapes) {
		for range maxMisfits {
			if _, err := s.Compact(fmt.Appendf(nil, outer, "0", "z"), MaxDepth); err != nil {
				t.Fatal(err)
			}
		}
		nested := strings.Repeat("[", depth+1) + strings.Repeat(inner+",", maxMisfits) + "0" + strings.Repeat("]", depth+1)
		if _, err := s.Compact(fmt.Appendf(nil, outer, nested, "x"), MaxDepth); err == nil {
			t.Fatalf("a repeat after %d arrays passed", depth+1)
		}
	}
}

func TestOnlyAnObjectWithFewNamesHasPlaces(t *testing.T) {
	var s Scanner
	for text, want := range map[string]int{wideObject(fewNames-1, "x"): fewNames, wideObject(fewNames, "x"): 0, `[{"a":1}]`: 0, `{}`: 0, `{"\n":1}`: 0} {
		if _, err := s.Compact([]byte(text), MaxDepth); err != nil || len(s.Places()) != want {
			t.Errorf("%.20s has %d places, want %d: %v", text, len(s.Places()), want, err)
		}
	}
}

// Objects that serve as maps have ever new names, and fill every shape.
func TestTrimForgetsShapesOnlyIfTheyAreLarge(t *testing.T) {
	namesKept := func(objects, width int) (kept int) {
		var s Scanner
		for i := range objects {
			members := make([]string, width)
			for j := range members {
				members[j] = fmt.Sprintf(`"a%c%020d":0`, 'a'+i, j)
			}
			object := []byte("{" + strings.Join(members, ",") + "}")
			for range maxMisfits {
				if _, err := s.Compact(object, MaxDepth); err != nil {
					t.Fatal(err)
				}
			}
		}
		s.Trim()
		for _, known := range s.shapes {
			kept += len(known.names)
		}
		return kept
	}
	if kept := namesKept(1, fewNames); kept != fewNames {
		t.Errorf("%d names of one wide object were kept, want all", kept)
	}
	if kept := namesKept(16, fewNames); kept > 2*fewNames {
		t.Errorf("an idle scanner keeps %d names", kept)
	}
}
