package main

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/bench/internal/tally"
)

var fewOrders = dataset{smallJSON, uniform, 10, 2}

func expected(f form) tally.Tally {
	return (&bench{expected: map[expectation]tally.Tally{}}).expect(fewOrders, f)
}

func orderLines(transformed bool) (lines []string) {
	for id := range fewOrders.records {
		lines = append(lines, string(fewOrders.order(id).appendJSON(nil, transformed))+"\n")
	}
	return lines
}

func writeFile(t *testing.T, path string, lines []string) *os.File {
	t.Helper()
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	if _, err := file.WriteString(strings.Join(lines, "")); err != nil {
		t.Fatal(err)
	}
	return file
}

func checkLines(t *testing.T, lines []string, f form, perFile int) error {
	t.Helper()
	dir := t.TempDir()
	for i, chunk := range slices.Collect(slices.Chunk(lines, perFile)) {
		if err := writeFile(t, filepath.Join(dir, fmt.Sprintf("t-%d-1-%d-x", i, len(chunk))), chunk).Sync(); err != nil {
			t.Fatal(err)
		}
	}
	_, err := checkFiles(dir, f, 4, expected(f))
	return err
}

func TestFilesMustBeFinishedAndTrulyNamed(t *testing.T) {
	for name, want := range map[string]string{"t-0-0-9-x": "<nil>", "t-0-0-19-x": "its name", "t": "its name", ".t-0-0-9-x": "never finished"} {
		dir := t.TempDir()
		if err := writeFile(t, filepath.Join(dir, name), orderLines(false)).Sync(); err != nil {
			t.Fatal(err)
		}
		if _, err := checkFiles(dir, verbatim, 10, expected(verbatim)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestFilesMustBeSynced(t *testing.T) {
	dir := t.TempDir()
	file := writeFile(t, filepath.Join(dir, "t-0-0-9-x"), orderLines(false))
	_, err := checkFiles(dir, verbatim, 10, expected(verbatim))
	if dirtyPages(file) == 0 {
		t.Skip("this system shows no dirty pages")
	}
	if !strings.Contains(fmt.Sprint(err), "not synced") {
		t.Errorf("an unsynced file gave %v", err)
	}
}

func TestFilesMustHoldEachRecordOnce(t *testing.T) {
	for _, f := range []form{verbatim, decoded, transformed} {
		lines := orderLines(f == transformed)
		slices.Reverse(lines)
		if err := checkLines(t, lines, f, 4); err != nil {
			t.Errorf("form %d: a complete output failed: %v", f, err)
		}
		swapIDs := strings.NewReplacer(`"id":9`, `"id":8`, `"id":8`, `"id":9`)
		for fault, output := range map[string][]string{
			"a dropped record":                lines[1:],
			"a repeated record":               slices.Concat(lines, lines[:1]),
			"one dropped and one repeated":    slices.Concat(lines[1:], lines[1:2]),
			"fields swapped between records":  slices.Concat([]string{swapIDs.Replace(lines[0]), swapIDs.Replace(lines[1])}, lines[2:]),
			"the wrong side of the transform": orderLines(f != transformed),
		} {
			if checkLines(t, output, f, 4) == nil {
				t.Errorf("form %d: %s passed", f, fault)
			}
		}
		if checkLines(t, lines, f, 5) == nil {
			t.Errorf("form %d: files larger than a batch passed", f)
		}
	}
}

func TestOnlyDecodedFieldsMayMove(t *testing.T) {
	lines := orderLines(false)
	lines[0] = strings.NewReplacer(`"id":0,`, "", "}", `,"id":0}`).Replace(lines[0])
	if err := checkLines(t, lines, decoded, 4); err != nil {
		t.Error(err)
	}
	if checkLines(t, lines, verbatim, 4) == nil {
		t.Error("changed bytes passed")
	}
}

func TestAnIdleLoopMustSeeEachOffsetOnce(t *testing.T) {
	for name, last := range map[string]int{"complete": 9, "repeated": 8} {
		var seen tally.Tally
		for _, id := range []int{0, 1, 2, 3, 4, 5, 6, 7, 8, last} {
			seen.Place(id%2, int64(id/2), len(orderLines(false)[id])-1)
		}
		if err := seen.Check(expected(places)); (err == nil) != (name == "complete") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDestinationCatchesBrokenKeyOrder(t *testing.T) {
	const first, second = `{"id":0,"customer":"c7"}` + "\n", `{"id":1,"customer":"c7"}` + "\n"
	for name, c := range map[string]struct {
		bodies []string
		want   string
	}{
		"in order":       {[]string{first, second}, ""},
		"in one request": {[]string{first + second}, ""},
		"reversed":       {[]string{second, first}, "came after"},
		"repeated":       {[]string{first, first}, "came after"},
	} {
		var failure string
		d := newDestination(2, 0, steady, func(err error) { failure = err.Error() })
		d.inKeyOrder = true
		for _, body := range c.bodies {
			d.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
		}
		if (failure == "") != (c.want == "") || !strings.Contains(failure, c.want) {
			t.Errorf("%s: the failure is %q, want %q", name, failure, c.want)
		}
	}

	var failure error
	d := newDestination(2, 0, steady, func(err error) { failure = err })
	for id := range 2 {
		d.admit(&request{ids: []int{id}, keys: []int{7}}, "")
	}
	if failure == nil {
		t.Error("a key in two requests at once passed")
	}
}

func TestAnArmMustRunInItsMode(t *testing.T) {
	keyed := httpJob{ordering: "key", batch: 1, inFlight: 200, fillsSlots: true}
	if err := keyed.checkMode(&destination{largest: 1, mostInFlight: 200}); err != nil {
		t.Error(err)
	}
	sealing := fileJob{exactlyOnce: true}
	if err := errors.Join(sealing.checkSeals(counters{Records: 9, Sealed: 9}, 9), fileJob{}.checkSeals(counters{Records: 9}, 9)); err != nil {
		t.Error(err)
	}
	balanced := httpJob{ordering: "none", batch: 1, inFlight: 16, balance: "least_backlog"}
	for fault, err := range map[string]error{
		"a record unsealed":  sealing.checkSeals(counters{Records: 9, Sealed: 8}, 9),
		"nothing counted":    sealing.checkSeals(counters{}, 9),
		"an unasked seal":    fileJob{}.checkSeals(counters{Records: 9, Sealed: 1}, 9),
		"larger batches":     keyed.checkMode(&destination{largest: 2, mostInFlight: 200}),
		"too many in flight": keyed.checkMode(&destination{largest: 1, mostInFlight: 201}),
		"too few in flight":  keyed.checkMode(&destination{largest: 1, mostInFlight: 16}),
		"one instance":       balanced.checkMode(&destination{largest: 1, mostInFlight: 4, instances: map[string]*instance{"1": {}}}),
	} {
		if err == nil {
			t.Errorf("%s passed", fault)
		}
	}
}

func TestZipfsHottestKeyHasATwelfth(t *testing.T) {
	data, hottest := dataset{smallJSON, zipf, 20_000, 1}, 0
	for id := range data.records {
		if data.order(id).Customer == "c0" {
			hottest++
		}
	}
	if share := float64(hottest) / float64(data.records); math.Abs(share-1/12.09) > 0.008 {
		t.Errorf("the hottest key has %.3f of the records", share)
	}
}
