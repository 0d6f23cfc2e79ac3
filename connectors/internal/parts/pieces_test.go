package parts

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

// shelf keeps each file as the start of each of its values. It rejects those that start with "bad".
type shelf struct {
	files          map[string]string
	open, mostOpen int
}

type shelfWriter struct {
	*shelf
	key, text string
}

func (s *shelf) begin(file *File) (encode.Writer, error) {
	s.open++
	s.mostOpen = max(s.mostOpen, s.open)
	return &shelfWriter{shelf: s, key: file.Key}, nil
}

func (w *shelfWriter) Add(piece *connectors.Batch, indexes []int) ([]int, error) {
	for _, index := range indexes {
		if value := piece.Records[index].Value; strings.HasPrefix(string(value), "bad") {
			piece.Mark(index, connectors.Reject(errors.New("bad")))
		} else {
			piece.Mark(index, nil)
			w.text += fmt.Sprintf("%.8s,", value)
		}
	}
	return indexes, nil
}

func (w *shelfWriter) Close() error {
	w.open--
	w.files[w.key] += w.text
	return nil
}

func byKey(dst []byte, r *connectors.Record) ([]byte, error) {
	switch string(r.Key) {
	case "reject":
		return nil, connectors.Reject(errors.New("no name"))
	case "skip":
		return nil, ErrSkip
	}
	return append(dst, r.Key...), nil
}

func splitAll(cutter *fixture.Cutter, writers int) (*shelf, error) {
	s, splitter := &shelf{files: map[string]string{}}, &Splitter{Pieces: cutter.Pieces(), Key: byKey, Writers: writers}
	rest, err := splitter.Survey(s.begin)
	if err == nil {
		err = splitter.Write(rest, s.begin)
	}
	return s, err
}

func TestEveryRecordReachesItsFileOnceAndInOrder(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		var pairs, verdicts []string
		want, keys := map[string]string{}, 1<<random.IntN(10)
		for i := range 600 {
			key, value, verdict := strconv.Itoa(random.IntN(keys)), strconv.Itoa(i), "ok"
			switch random.IntN(30) {
			case 0:
				key, verdict = "reject", "reject"
			case 1:
				key = "skip"
			case 2:
				value, verdict = "bad", "reject"
				want[key] += ""
			default:
				want[key] += value + ","
			}
			pairs, verdicts = append(pairs, key+"="+value), append(verdicts, verdict)
		}
		cutter := &fixture.Cutter{Batch: fixture.Keyed(pairs...), Size: func() int { return 1 + random.IntN(1<<(seed%10)) }}
		got, err := splitAll(cutter, 2)
		if err != nil || !maps.Equal(got.files, want) || got.mostOpen > 3 {
			t.Fatalf("seed %d: %d writers made %q, want %q (%v)", seed, got.mostOpen, got.files, want, err)
		}
		if got := fixture.Verdicts(cutter.Batch, nil); got != strings.Join(verdicts, " ") {
			t.Fatalf("seed %d: got %s, want %s", seed, got, verdicts)
		}
	}
}

func TestPassesAreFew(t *testing.T) {
	large := make([]byte, maxSmall/10)
	for name, c := range map[string]struct {
		records, passes int
		keyOf           func(i int) (key int, isLarge bool)
	}{
		"one file":                 {20, 1, func(int) (int, bool) { return 0, true }},
		"large files in turn":      {44, 2, func(i int) (int, bool) { return i / 11, true }},
		"large files side by side": {33, 3, func(i int) (int, bool) { return i % 3, true }},
		"late events":              {10_000, 2, func(i int) (int, bool) { return min(i%500, 1) * (i % 5000), i%500 == 0 }},
	} {
		batch := fixture.Batch(make([]string, c.records)...)
		for i := range batch.Records {
			key, isLarge := c.keyOf(i)
			if batch.Records[i].Key = []byte(strconv.Itoa(key)); isLarge {
				batch.Records[i].Value = large
			}
		}
		cutter := fixture.Cut(batch, 5)
		if got, err := splitAll(cutter, 1); err != nil || cutter.Passes != c.passes || got.mostOpen > 2 {
			t.Errorf("%s: %d passes with %d writers (%v)", name, cutter.Passes, got.mostOpen, err)
		}
	}
}

func TestTooManyFilesHalveABatchThatIsNotInDoubt(t *testing.T) {
	batch := fixture.Sealed(fixture.Batch(make([]string, maxFiles+1)...))
	for i := range batch.Records {
		batch.Records[i].Key = []byte(strconv.Itoa(i))
	}
	for inDoubt, want := range map[bool]string{false: "reject", true: "ok"} {
		batch.Seal.InDoubt = inDoubt
		splitter := &Splitter{Pieces: fixture.Cut(batch, 1000).Pieces(), Key: byKey}
		if _, err := splitter.Survey(nil); fixture.Verdict(err) != want {
			t.Errorf("in doubt %v: got %v", inDoubt, err)
		}
	}
}
