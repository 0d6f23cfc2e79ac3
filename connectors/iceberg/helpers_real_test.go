//go:build real

package iceberg

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/catalog"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestMain(m *testing.M) {
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	m.Run()
}

// lake is a namespace, whose table "t" the sinks write unless they are told otherwise.
type lake struct {
	*testenv.Lake
	t      *testing.T
	reader *sink
}

func newLake(t *testing.T, made *testenv.Lake) *lake {
	l := &lake{Lake: made, t: t}
	l.reader = l.open()
	return l
}

func localLake(t *testing.T) *lake { return newLake(t, testenv.LocalLake(t)) }

func (l *lake) settings() map[string]any {
	settings := map[string]any{"catalog": map[string]any{"url": l.URL}, "table": l.Namespace + ".t", "create_tables": true}
	if l.S3 != nil {
		settings["s3"] = map[string]any{"endpoint": l.S3["s3.endpoint"], "access_key_id": l.S3["s3.access-key-id"], "secret_access_key": l.S3["s3.secret-access-key"]}
	}
	return settings
}

// open puts the namespace in place of NS.
func (l *lake) open(layers ...string) *sink {
	l.t.Helper()
	all := []string{string(must(json.Marshal(l.settings())))}
	for _, layer := range layers {
		all = append(all, strings.ReplaceAll(layer, "NS", l.Namespace))
	}
	return fixture.Open(l.t, Plugin(), all...).(*sink)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (l *lake) send(method, path string, body []byte) answer {
	request := must(http.NewRequest(method, l.URL+path, bytes.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	return answer{response.StatusCode, must(io.ReadAll(response.Body))}
}

// call takes a path under the namespace's tables.
func (l *lake) call(method, path, body string) {
	l.t.Helper()
	if a := l.send(method, "/v1/namespaces/"+l.Namespace+"/tables"+path, []byte(body)); a.status/100 != 2 {
		l.t.Fatalf("%d: %.500s", a.status, a.body)
	}
}

func (l *lake) post(path, body string) { l.call(http.MethodPost, path, body) }
func (l *lake) drop(table string)      { l.call(http.MethodDelete, "/"+table, "") }

// create makes a table of optional columns, each given as "name type".
func (l *lake) create(table string, columns ...string) {
	l.t.Helper()
	l.post("", fmt.Sprintf(`{"name":%q,"schema":%s}`, table, schemaJSON(columns)))
}

func (l *lake) alter(table string, columns ...string) {
	l.t.Helper()
	l.update(table, `{"action":"add-schema","schema":`+schemaJSON(columns)+`},{"action":"set-current-schema","schema-id":-1}`)
}

func (l *lake) update(table, updates string) {
	l.t.Helper()
	l.post("/"+table, `{"requirements":[],"updates":[`+updates+`]}`)
}

func schemaJSON(columns []string) string {
	var fields []string
	for i, column := range columns {
		name, kind, _ := strings.Cut(column, " ")
		fields = append(fields, fmt.Sprintf(`{"id":%d,"name":%q,"type":%q,"required":false}`, i+1, name, kind))
	}
	return `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}`
}

func (l *lake) metadata(table string) *catalog.Metadata {
	return must(l.reader.catalog.Load(context.Background(), catalog.Name{l.Namespace, table})).Metadata
}

func (l *lake) read(table, location string) *bytes.Reader {
	return bytes.NewReader(must(l.reader.table(table, catalog.Name{l.Namespace, table}).files.Read(context.Background(), location)))
}

func (l *lake) manifests(table string) []iceberg.ManifestFile {
	m := l.metadata(table)
	if m.HeadID() == nil {
		return nil
	}
	return must(iceberg.ReadManifestList(l.read(table, m.Snapshot(m.HeadID()).ManifestList)))
}

func (l *lake) files(table string) (files []iceberg.DataFile) {
	for _, manifest := range l.manifests(table) {
		for _, entry := range must(iceberg.ReadManifest(manifest, l.read(table, manifest.FilePath()), true)) {
			files = append(files, entry.DataFile())
		}
	}
	return files
}

// rowsOf is quicker than pyiceberg, for tests that read often.
func rowsOf[Row any](l *lake, table string) (rows []Row) {
	for _, file := range l.files(table) {
		content := l.read(table, file.FilePath())
		rows = append(rows, must(parquet.Read[Row](content, content.Size()))...)
	}
	return rows
}

func (l *lake) expectIDs(table string, want ...int64) {
	l.t.Helper()
	var got []int64
	for _, row := range rowsOf[struct {
		ID int64 `parquet:"id,optional"`
	}](l, table) {
		got = append(got, row.ID)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		l.t.Fatalf("%s has the %d ids %.200s, want %.200s", table, len(got), fmt.Sprint(got), fmt.Sprint(want))
	}
}

// stored lists the files of the local table t that match a pattern.
func (l *lake) stored(pattern string) []string {
	return must(filepath.Glob(filepath.Join(strings.TrimPrefix(l.Location, "file://"), "t", pattern)))
}

// expectNoOrphans compares the local table t with its folder, once the sinks have finished deleting.
func (l *lake) expectNoOrphans(sinks ...*sink) {
	l.t.Helper()
	for _, s := range sinks {
		s.running.Wait()
	}
	if data, lists := len(l.stored("data/*")), len(l.stored("metadata/snap-*")); data != len(l.files("t")) || lists != len(l.metadata("t").Snapshots) {
		l.t.Errorf("the folder has %d data files and %d manifest lists, and the table %d and %d", data, lists, len(l.files("t")), len(l.metadata("t").Snapshots))
	}
}

// python finds the table t in the variable t, and fails the test unless the script prints what is wanted.
func (l *lake) python(script, want string) {
	l.t.Helper()
	if got := strings.TrimSpace(string(l.Python("t = catalog.load_table((namespace, 't'))\n" + script))); got != strings.TrimSpace(want) {
		l.t.Errorf("pyiceberg printed:\n%s\nwant:\n%s", got, want)
	}
}

// sealed returns the batch of a stream whose records have these ids and offsets. Earlier batches are not settled.
func sealed(stream string, ids ...int64) *connectors.Batch {
	batch := fixture.Batch()
	for _, id := range ids {
		record := fixture.Batch(fmt.Sprintf(`{"id":%d}`, id)).Records[0]
		record.Offset = id
		batch.Records = append(batch.Records, record)
	}
	batch.ID, batch.Seal = fmt.Sprintf("%016x%016x", ids[0], len(ids)), &connectors.Seal{Stream: stream, Last: ids[len(ids)-1]}
	return batch
}

func settling(batch *connectors.Batch) *connectors.Batch {
	batch.Seal.Floor = batch.Records[0].Offset
	return batch
}

func upTo(end int64) (ids []int64) {
	for id := range end {
		ids = append(ids, id)
	}
	return ids
}

func deliver(t *testing.T, s *sink, batch *connectors.Batch) {
	t.Helper()
	if err := s.Write(t.Context(), batch); err != nil || len(batch.Marks()) > 0 {
		t.Errorf("got %v and the marks %v", err, batch.Marks())
	}
}

// gateway stands between a sink and the catalog.
type gateway struct {
	// layer is the setting that sends a sink through it.
	layer   string
	commits atomic.Int32

	mu sync.Mutex
	// next handles the next commits, one each, and every the other requests.
	next  []hook
	every hook
}

// hook answers a request. pass sends it to the catalog, each time that it is called.
type hook func(r *http.Request, pass func() answer) answer

type answer struct {
	status int
	body   []byte
}

func (l *lake) gateway(next ...hook) *gateway {
	g := &gateway{next: next}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		a := g.hookFor(r)(r, func() answer { return l.send(r.Method, r.URL.RequestURI(), body) })
		if a.status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(a.status)
		_, _ = w.Write(a.body)
	}))
	l.t.Cleanup(server.Close)
	g.layer = fmt.Sprintf(`{"catalog":{"url":%q}}`, server.URL)
	return g
}

func (g *gateway) hookFor(r *http.Request) (h hook) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.Method == http.MethodPost && strings.Contains(r.URL.Path, "/tables/") {
		if g.commits.Add(1); len(g.next) > 0 {
			h, g.next = g.next[0], g.next[1:]
			return h
		}
	}
	if g.every != nil {
		return g.every
	}
	return func(_ *http.Request, pass func() answer) answer { return pass() }
}

func (g *gateway) always(h hook) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.every = h
}

func answering(status int, body string) hook {
	return func(*http.Request, func() answer) answer { return answer{status, []byte(body)} }
}

// before holds a commit back, as a frozen worker would, while something else happens.
func before(meanwhile func()) hook {
	return func(_ *http.Request, pass func() answer) answer {
		meanwhile()
		return pass()
	}
}
