package file

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/connectors/internal/objects"
)

// smallParts makes drafts of files that are quick to write.
type smallParts struct{ *folder }

func (smallParts) Traits() objects.Traits { return objects.Traits{PartSize: 512, Memory: 16 << 20} }

// openQuick returns a sink with small parts, that calls sync in place of syncing.
func openQuick(t *testing.T, dir, settings string, sync func(*os.File) error) connectors.Sink {
	opened := openAt(t, dir, settings).(*sink)
	store := opened.Store.(*folder)
	store.sync, opened.Store = sync, smallParts{store}
	return opened
}

func noSync(*os.File) error { return nil }

// mixed has up to that many keys, two schemas if it is typed, nulls, and values that every format but envelope rejects.
func mixed(seed uint64, keys int, typed bool) *connectors.Batch {
	random := rand.New(rand.NewPCG(seed, 1))
	var schemas []*connectors.Schema
	for _, kind := range []connectors.Type{connectors.TypeInt32, connectors.TypeInt64} {
		schemas = append(schemas, &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{{Name: "n", Schema: &connectors.Schema{Type: kind}}}})
	}
	batch := fixture.Batch(make([]string, 250)...)
	for i := range batch.Records {
		r := &batch.Records[i]
		r.Key, r.Value = strconv.AppendInt(nil, int64(random.IntN(keys)), 10), fmt.Appendf(nil, `{"n":%d}`, random.Int32())
		r.ValueSchema, r.Headers = schemas[random.IntN(9)/8], []connectors.Header{{Key: "h", Value: r.Key}}
		if !typed {
			r.ValueSchema = nil
		}
		switch random.IntN(20) {
		case 0:
			r.Value = nil
		case 1:
			r.Value = []byte("bad\n")
		case 2:
			r.Key = []byte(strings.Repeat("k", 120)) // too long for a name that has it twice
		case 3:
			r.SourceTopic = "routed"
		}
	}
	return batch
}

func rejections(batch *connectors.Batch) map[int]string {
	reasons := map[int]string{}
	for index, outcome := range batch.Marks() {
		if outcome != nil {
			reasons[index], _, _ = strings.Cut(outcome.Error(), `"`) // a name that is quoted may be a guess
		}
	}
	return reasons
}

func TestPiecesGiveWhatAWholeBatchGives(t *testing.T) {
	const schemaless = `"format": "parquet", "compression": "none"`
	formats := []string{
		`"format": "lines"`, `"format": "json_array", "compression": "gzip"`, `"format": "envelope", "compression": "zstd"`,
		`"format": "parquet"`, `"format": "lines", "null_values": "skip"`, `"format": "avro"`, schemaless,
	}
	names := []string{"{batch_id}.{ext}", "{key}{key}-{first_offset}-{last_offset}-{batch_id}", "{topic}{partition}{last_offset}-{field:n}", "{key}-{batch_id}"}
	for seed := range uint64(14) {
		settings := fmt.Sprintf(`{%s, "name": %q}`, formats[seed%7], names[seed%4])
		whole, cut, random := t.TempDir(), t.TempDir(), rand.New(rand.NewPCG(seed, 2))
		newBatch := func() *connectors.Batch { return mixed(seed, []int{3, 20, 200}[seed%3], formats[seed%7] != schemaless) }
		want := newBatch()
		must(t, openQuick(t, whole, settings, noSync).Write(t.Context(), want))
		for repeat := range 2 {
			cutter := &fixture.Cutter{Batch: newBatch(), Size: func() int { return 1 + random.IntN(100) }}
			if repeat == 1 && strings.Contains(settings, "batch_id") {
				fixture.Sealed(cutter.Batch).Seal.InDoubt = true
			}
			must(t, cutter.WriteTo(t.Context(), openQuick(t, cut, settings, noSync)))
			if got := cutter.Batch; !maps.Equal(rejections(got), rejections(want)) || got.LargestStored() != want.LargestStored() || got.LargestStored() == 0 {
				t.Fatalf("%s: stored %d, want %d; rejected %v, want %v", settings, got.LargestStored(), want.LargestStored(), rejections(got), rejections(want))
			}
			expectFiles(t, cut, contents(t, whole))
		}
	}
}

func numbered(count int) *connectors.Batch {
	var pairs []string
	for i := range count {
		pairs = append(pairs, fmt.Sprintf("%d=%s", i, strings.Repeat("v", i%7*200)))
	}
	return fixture.Keyed(pairs...)
}

const byKey = `{"name": "{key}-{batch_id}"}`

func TestNothingIsPublishedBeforeEveryRecordIsJudged(t *testing.T) {
	dir, cutter := t.TempDir(), fixture.Cut(fixture.Sealed(numbered(300)), 7)
	cutter.MaxRejected = 2
	for _, index := range []int{0, 150, 299} {
		cutter.Batch.Records[index].Value = []byte("\n")
	}
	if err := cutter.WriteTo(t.Context(), openQuick(t, dir, byKey, noSync)); fixture.Verdict(err) != "reject" {
		t.Errorf("got %v", err)
	}
	expectFiles(t, dir, nil)
}

// refusesLate is a store that judges a name only when it is written, as S3 does.
type refusesLate struct{ objects.Store }

func (refusesLate) Check(string) error { return nil }

func TestRefusedNamesHalveNoBatchThatIsPartlyStored(t *testing.T) {
	long, longPath := strings.Repeat("k", 120), `{"name": "`+strings.Repeat("{key}/", 40)+`{batch_id}"}`
	for _, c := range []struct {
		settings     string
		late, sealed bool
		want         string
		files        int
	}{
		{longPath, false, false, "reject reject reject", 0},
		{`{"name": "{key}{key}{batch_id}"}`, true, false, "reject reject reject", 0},
		{longPath, true, true, "reject reject retry", 1},
	} {
		dir := t.TempDir()
		opened := openQuick(t, dir, c.settings, noSync).(*sink)
		if c.late {
			opened.Store = refusesLate{opened.Store}
		}
		cutter := fixture.Cut(fixture.Keyed(long+"=1", long+"=2", "k=3"), 1)
		if cutter.MaxRejected = 1; c.sealed {
			fixture.Sealed(cutter.Batch)
		}
		err := cutter.WriteTo(t.Context(), opened)
		if got := fixture.Verdicts(cutter.Batch, err); got != c.want || len(contents(t, dir)) != c.files {
			t.Errorf("%.30s: got %s and %d files: %v", c.settings, got, len(contents(t, dir)), err)
		}
		cutter.MaxRejected = 0
		if got := fixture.Verdicts(cutter.Batch, cutter.WriteTo(t.Context(), opened)); got != "reject reject ok" || len(contents(t, dir)) != 1 {
			t.Errorf("%.30s: with no limit, got %s", c.settings, got)
		}
	}
}

func TestPiecesThatEndEarlyLeaveNothing(t *testing.T) {
	dir, cutter, broken := t.TempDir(), fixture.Cut(numbered(20), 1), errors.New("the spool is damaged")
	cutter.Before = func(start int) error {
		if cutter.Passes == 2 && start == 15 {
			return broken
		}
		return nil
	}
	if err := cutter.WriteTo(t.Context(), openQuick(t, dir, byKey, noSync)); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	expectFiles(t, dir, nil)
}

func TestRetriesOfManyFilesMakeProgress(t *testing.T) {
	var syncs atomic.Int32
	dir, whole := t.TempDir(), t.TempDir()
	flaky := openQuick(t, dir, byKey, func(*os.File) error {
		if syncs.Add(1)%150 == 0 {
			return syscall.EIO
		}
		return nil
	})
	attempts := 1
	for ; fixture.Cut(numbered(400), 50).WriteTo(t.Context(), flaky) != nil; attempts++ {
		if attempts == 30 {
			t.Fatalf("%d files are stored", len(contents(t, dir)))
		}
	}
	if attempts == 1 {
		t.Error("a failed sync was acknowledged")
	}
	must(t, openQuick(t, whole, byKey, noSync).Write(t.Context(), numbered(400)))
	expectFiles(t, dir, contents(t, whole))
}

func TestARetrySkipsNoFileWhoseContentChanged(t *testing.T) {
	dir := t.TempDir()
	opened := openQuick(t, dir, byKey, func(file *os.File) error {
		if data, _ := os.ReadFile(file.Name()); string(data) == "fails\n" {
			return syscall.EIO
		}
		return nil
	})
	if fixture.Cut(fixture.Keyed("a=old", "b=fails"), 1).WriteTo(t.Context(), opened) == nil {
		t.Fatal("a failed sync was acknowledged")
	}
	must(t, fixture.Cut(fixture.Keyed("a=new", "b=b"), 1).WriteTo(t.Context(), opened))
	if got := slices.Sorted(maps.Values(contents(t, dir))); !slices.Equal(got, []string{"b\n", "new\n", "old\n"}) {
		t.Errorf("got %q", got)
	}
}

func TestPiecesReplaceNothing(t *testing.T) {
	whole, cut, long := t.TempDir(), t.TempDir(), strings.Repeat("v", 2000)
	for _, values := range [][]string{{long, "a"}, {long}, {"b"}, {long}} {
		must(t, openQuick(t, whole, byOffset, noSync).Write(t.Context(), fixture.Batch(values...)))
		cutter := fixture.Cut(fixture.Batch(values...), 1)
		if must(t, cutter.WriteTo(t.Context(), openQuick(t, cut, byOffset, noSync))); cutter.Passes != 1 {
			t.Errorf("one file took %d passes", cutter.Passes)
		}
	}
	expectFiles(t, cut, contents(t, whole))

	dir := t.TempDir()
	for value, want := range []string{"ok", "fatal"} {
		cutter := fixture.Cut(fixture.Sealed(fixture.Batch(long, strconv.Itoa(value))), 1)
		if err := cutter.WriteTo(t.Context(), openQuick(t, dir, `{"name": "{batch_id}", "compression": "zstd"}`, noSync)); fixture.Verdict(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestPiecesStoredBeforeAnUpgradeAreRecognised(t *testing.T) {
	for settings, makeBatch := range map[string]func() *connectors.Batch{withMetadata: routed, `{"name": "{first_offset}-{batch_id}.{ext}"}`: nullable} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
		before, cutter := contents(t, dir), fixture.Cut(fixture.Sealed(makeBatch()), 1)
		cutter.Batch.Seal.InDoubt = true
		if err := cutter.WriteTo(t.Context(), openAt(t, dir, settings)); fixture.Verdicts(cutter.Batch, err) != "ok ok" || cutter.Batch.LargestStored() == 0 {
			t.Errorf("%s: got %v and %v", settings, err, cutter.Batch.Marks())
		}
		expectFiles(t, dir, before)
	}
}
