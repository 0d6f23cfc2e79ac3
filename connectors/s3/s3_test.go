package s3

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

// TestMain keeps the SDK away from the user's account and the metadata service.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	m.Run()
}

// script is an empty store that accepts everything, but for the calls in answers.
type script struct {
	answers map[string]http.HandlerFunc

	mu       sync.Mutex
	calls    []string
	requests map[string]*http.Request
}

func callOf(r *http.Request) string {
	query := r.URL.Query()
	switch {
	case query.Has("uploads"):
		return "begin"
	case query.Has("partNumber"):
		return "part"
	case query.Has("uploadId") && r.Method == http.MethodDelete:
		return "abort"
	case query.Has("uploadId"):
		return "complete"
	}
	return strings.ToLower(r.Method)
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	call := callOf(r)
	s.mu.Lock()
	s.calls, s.requests[call] = append(s.calls, call), r
	s.mu.Unlock()
	switch {
	case s.answers[call] != nil:
		s.answers[call](w, r)
	case call == "head":
		w.WriteHeader(http.StatusNotFound)
	case call == "begin", call == "complete":
		fmt.Fprint(w, `<Result><UploadId>u</UploadId><ETag>e</ETag></Result>`)
	default:
		w.Header().Set("ETag", "e")
	}
}

func (s *script) open(t *testing.T, settings string) connectors.Sink {
	s.requests = map[string]*http.Request{}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return fixture.Open(t, Plugin(), fmt.Sprintf(`{"bucket": "b", "endpoint": %q, "part_size": "5MiB",
		"access_key_id": "test", "secret_access_key": "test-secret"}`, server.URL), settings)
}

func (s *script) expect(t *testing.T, want string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := strings.Join(slices.Compact(slices.Clone(s.calls)), " "); got != want {
		t.Errorf("the store saw %q, want %q", got, want)
	}
}

func refuse(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	}
}

func large() *connectors.Batch { return fixture.Batch(strings.Repeat("a", 5<<20)) }

func TestErrorClasses(t *testing.T) {
	for _, c := range []struct {
		status     int
		code, want string
	}{
		{500, "InternalError", "retry"}, {503, "SlowDown", "retry"}, {507, "XMinioStorageFull", "retry"}, {400, "RequestTimeout", "retry"},
		{400, "BadDigest", "retry"}, {409, "ConditionalRequestConflict", "retry"}, {429, "", "retry"},
		{200, "a page from a proxy", "retry"}, {412, "PreconditionFailed, and then the object is gone", "retry"},
		{403, "AccessDenied", "fatal"}, {404, "NoSuchBucket", "fatal"}, {400, "ExpiredToken", "fatal"}, {400, "InvalidArgument", "fatal"},
		{301, "PermanentRedirect", "fatal"}, {501, "NotImplemented", "fatal"},
	} {
		store := &script{answers: map[string]http.HandlerFunc{"put": refuse(c.status, c.code)}}
		if err := store.open(t, `{}`).Write(t.Context(), fixture.Batch("v")); fixture.Verdict(err) != c.want {
			t.Errorf("%d %s: got %s: %v", c.status, c.code, fixture.Verdict(err), err)
		}
	}
}

func TestFailedUploadsAreAborted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	for _, c := range []struct {
		call   string
		answer http.HandlerFunc
	}{
		{"part", refuse(500, "InternalError")},
		{"complete", refuse(200, "InternalError")},
		{"complete", func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() }},
	} {
		store := &script{answers: map[string]http.HandlerFunc{c.call: c.answer}}
		if err := store.open(t, `{}`).Write(ctx, large()); fixture.Verdict(err) != "retry" {
			t.Errorf("%s: got %v", c.call, err)
		}
		store.mu.Lock()
		if !slices.Contains(store.calls, "abort") {
			t.Errorf("%s: the store saw only %s", c.call, store.calls)
		}
		store.mu.Unlock()
	}
}

func TestUserWhoMayNotList(t *testing.T) {
	store := &script{answers: map[string]http.HandlerFunc{"head": refuse(403, "")}}
	fixture.Write(t, store.open(t, `{}`), fixture.Batch("v"), "ok")
	store.expect(t, "head put")

	store = &script{answers: store.answers}
	fixture.Write(t, store.open(t, `{"conditional_writes": false}`), fixture.Batch("v"), "fatal")
	store.expect(t, "head get")
}

func TestHeaders(t *testing.T) {
	const key = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
	for _, c := range []struct{ settings, calls, header, want string }{
		{`{}`, "put complete", "If-None-Match", "*"},
		{`{"conditional_writes": false}`, "put complete", "If-None-Match", ""},
		{`{"storage_class": "STANDARD_IA"}`, "put begin", "X-Amz-Storage-Class", "STANDARD_IA"},
		{`{"encryption": {"type": "s3"}}`, "put begin", "X-Amz-Server-Side-Encryption", "AES256"},
		{`{"encryption": {"type": "kms", "kms_key_id": "k"}}`, "put begin", "X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id", "k"},
		{`{"encryption": {"type": "customer", "customer_key": "` + key + `"}}`, "head put begin part complete", "X-Amz-Server-Side-Encryption-Customer-Key", key},
	} {
		store := new(script)
		sink := store.open(t, c.settings)
		fixture.Write(t, sink, fixture.Batch("v"), "ok")
		fixture.Write(t, sink, large(), "ok")
		store.expect(t, "head put head begin part complete")
		for call := range strings.FieldsSeq(c.calls) {
			if got := store.requests[call].Header.Get(c.header); got != c.want {
				t.Errorf("%s: %s of %s is %q", c.settings, c.header, call, got)
			}
		}
	}
}

func TestDefaultKeyAndCredentialsFromTheEnvironment(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "from-env")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
	t.Setenv("AWS_REGION", "eu-west-1")
	store := new(script)
	fixture.Write(t, store.open(t, `{"prefix": "/lake/", "compression": "gzip", "access_key_id": "", "secret_access_key": ""}`), fixture.Batch("a", "b"), "ok ok")
	put := store.requests["put"]
	if want := "/b/lake/orders/year=2024/month=02/day=29/hour=23/orders-3-00000000000000000010-00000000000000000011-" + fixture.ID + ".txt.gz"; put.URL.Path != want {
		t.Errorf("got %s, want %s", put.URL.Path, want)
	}
	if got := put.Header.Get("Authorization"); !strings.Contains(got, "from-env/") || !strings.Contains(got, "/eu-west-1/") {
		t.Errorf("signed as %s", got)
	}
	if config, _ := fixture.Config[Config](t, `{"bucket": "b"}`); config.Name != defaultName || config.PartSize != 0 {
		t.Errorf("the tags say %s and %s", config.Name, config.PartSize)
	}
}

func TestOverlongKeyRejectsOnlyItsRecords(t *testing.T) {
	sink := new(script).open(t, `{"name": "`+strings.Repeat("{key}/", 9)+`{batch_id}"}`)
	fixture.Write(t, sink, fixture.Keyed(strings.Repeat("k", 500)+"=1", "k=2"), "reject ok")
}

func TestConfigProblems(t *testing.T) {
	for settings, want := range map[string]string{
		`{"bucket": "s3://b"}`:                                                        "bucket: ",
		`{"prefix": "{topic}"}`:                                                       "prefix: ",
		`{"endpoint": "localhost:9000"}`:                                              "endpoint: ",
		`{"secret_access_key": "hush"}`:                                               "access_key_id: ",
		`{"encryption": {"kms_key_id": "k"}}`:                                         "encryption.kms_key_id: ",
		`{"encryption": {"type": "customer", "customer_key": "hush"}}`:                "encryption.customer_key: ",
		`{"conditional_writes": false, "name": "{topic}-{partition}-{first_offset}"}`: "name: ",
	} {
		if _, got := fixture.Config[Config](t, `{"bucket": "b"}`, settings); !strings.HasPrefix(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}
