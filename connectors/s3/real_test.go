//go:build real

package s3

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// realStore is a fresh prefix on the test server.
type realStore struct {
	settings string
	config   Config
	client   *s3.Client
}

func newRealStore(t *testing.T) *realStore {
	s := &realStore{settings: fmt.Sprintf(`{"endpoint": %q, "bucket": %q, "access_key_id": %q, "secret_access_key": %q, "prefix": %q, "part_size": "5MiB"}`,
		testenv.Require(t, "HOLDFAST_TEST_S3"), testenv.Require(t, "HOLDFAST_TEST_S3_BUCKET"),
		testenv.Require(t, "HOLDFAST_TEST_S3_ACCESS_KEY"), testenv.Require(t, "HOLDFAST_TEST_S3_SECRET_KEY"), rand.Text())}
	s.config, _ = fixture.Config[Config](t, s.settings)
	var err error
	if s.client, err = newClient(t.Context(), s.config); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *realStore) open(t *testing.T, settings ...string) connectors.Sink {
	return fixture.Open(t, Plugin(), append([]string{s.settings}, settings...)...)
}

func (s *realStore) read(ctx context.Context) (map[string]string, error) {
	objects := map[string]string{}
	for pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: &s.config.Bucket, Prefix: new(s.config.Prefix + "/")}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, listed := range page.Contents {
			object, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.config.Bucket, Key: listed.Key})
			if err != nil {
				return nil, err
			}
			data, err := io.ReadAll(object.Body)
			if object.Body.Close(); err != nil {
				return nil, err
			}
			objects[strings.TrimPrefix(*listed.Key, s.config.Prefix+"/")] = string(data)
		}
	}
	return objects, nil
}

func (s *realStore) contents(t *testing.T) map[string]string {
	t.Helper()
	objects, err := s.read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

// through puts a proxy before the server, which passes on what answer does not answer.
func (s *realStore) through(t *testing.T, answer func(http.ResponseWriter, *http.Request) bool) (settings string) {
	target, err := url.Parse(s.config.Endpoint)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !answer(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf(`{"endpoint": %q}`, server.URL)
}

func (s *realStore) expectNoUploads(t *testing.T) {
	t.Helper()
	listed, err := s.client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: &s.config.Bucket, Prefix: &s.config.Prefix})
	if err != nil {
		t.Fatal(err)
	}
	if len(listed.Uploads) > 0 {
		t.Errorf("%d uploads were left open", len(listed.Uploads))
	}
}

func TestRealRepeatAndOddKeys(t *testing.T) {
	store := newRealStore(t)
	for range 2 {
		batch := fixture.Sealed(fixture.Keyed("../é +?=1", "k=bad\n", "k=2"))
		fixture.Write(t, store.open(t, `{"name": "hour={hour}/{key}/{batch_id}"}`), batch, "ok reject ok")
	}
	want := map[string]string{"hour=23/%2E.%2Fé%20%2B%3F/" + fixture.ID: "1\n", "hour=23/k/" + fixture.ID: "2\n"}
	if got := store.contents(t); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestRealStaleWorkerReplacesNothing(t *testing.T) {
	for _, value := range []string{"small", strings.Repeat("0123456789", 1<<20+7)} {
		store := newRealStore(t)
		// The first look finds nothing, as when another worker writes just after it.
		var looked atomic.Bool
		late := store.through(t, func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method != http.MethodHead || looked.Swap(true) {
				return false
			}
			w.WriteHeader(http.StatusNotFound)
			return true
		})
		sink := store.open(t, late, `{"name": "{topic}-{partition}-{first_offset}.{ext}"}`)
		for _, values := range [][]string{{value, "more"}, {value}, {value, "more"}, {value}} {
			looked.Store(false)
			if err := sink.Write(t.Context(), fixture.Batch(values...)); err != nil {
				t.Fatal(err)
			}
		}
		got := store.contents(t)
		if got["orders-3-00000000000000000010.txt"] != value+"\nmore\n" || !slices.Equal(slices.Sorted(maps.Values(got)), []string{value + "\n", value + "\nmore\n"}) {
			t.Errorf("got %.60q", got)
		}
		store.expectNoUploads(t)
	}
}

func TestRealFailedUploadLeavesNothing(t *testing.T) {
	store := newRealStore(t)
	failing := store.through(t, func(w http.ResponseWriter, r *http.Request) bool {
		if callOf(r) != "complete" {
			return false
		}
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	fixture.Write(t, store.open(t, failing), large(), "retry")
	store.expectNoUploads(t)
	if got := store.contents(t); len(got) != 0 {
		t.Errorf("got %.60q", got)
	}
}

func TestRealWrongSecretIsFatal(t *testing.T) {
	message := fixture.Write(t, newRealStore(t).open(t, `{"secret_access_key": "hush-wrong"}`), fixture.Batch("v"), "fatal")
	if strings.Contains(message, "hush") || !strings.Contains(message, "check the credentials") {
		t.Errorf("got %v", message)
	}
}

func TestRealCustomerKey(t *testing.T) {
	store := newRealStore(t)
	sink := store.open(t, `{"name": "{batch_id}", "encryption": {"type": "customer", "customer_key": "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="}}`)
	for range 2 {
		fixture.Write(t, sink, fixture.Sealed(fixture.Batch("v")), "ok")
	}
	_, err := store.client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &store.config.Bucket, Key: new(store.config.Prefix + "/" + fixture.ID)})
	if statusOf(err) != http.StatusBadRequest {
		t.Errorf("reading without the key gave %v", err)
	}
}
