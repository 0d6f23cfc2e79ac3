package s3

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/connectors/internal/objects"
)

func TestAnArchivedObjectGetsItsDigest(t *testing.T) {
	store, batch := new(script), large()
	if err := fixture.Cut(batch, 1).WriteTo(t.Context(), store.open(t, `{"storage_class": "DEEP_ARCHIVE"}`)); err != nil {
		t.Fatal(err)
	}
	store.expect(t, "head begin part head complete")
	want := digestOf(objects.SumOf(fmt.Appendf(nil, "%s\n", batch.Records[0].Value)))
	if got := store.requests["begin"].Header.Get("X-Amz-Meta-" + digestKey); got != want {
		t.Errorf("the digest is %q, want %q", got, want)
	}
}

func TestPiecesUnderANameThatTheStoreRefusesAreRejected(t *testing.T) {
	store, batch := refuseAll(400, "KeyTooLongError"), large()
	store.answers["begin"] = store.answers["put"]
	err := fixture.Cut(batch, 1).WriteTo(t.Context(), store.open(t, `{}`))
	if err != nil || !strings.Contains(fmt.Sprint(batch.Marks()[0]), "too long") {
		t.Errorf("got %v and %v", err, batch.Marks())
	}
}

func TestAWholeObjectOfUpTo16MiBIsOneRequestByDefault(t *testing.T) {
	store := &script{requests: map[string]*http.Request{}}
	server := httptest.NewServer(store)
	defer server.Close()
	sink := fixture.Open(t, Plugin(), fmt.Sprintf(`{"bucket": "b", "endpoint": %q, "access_key_id": "test", "secret_access_key": "test"}`, server.URL))
	batch := fixture.Batch(strings.Repeat("a", 8<<20))
	fixture.Write(t, sink, batch, "ok")
	store.expect(t, "head put")
	if err := fixture.Cut(batch, 1).WriteTo(t.Context(), sink); err != nil {
		t.Fatal(err)
	}
	store.expect(t, "head put head begin part head complete")
}

func TestACompressedAvroObjectHasAvrosType(t *testing.T) {
	store := new(script)
	fixture.Write(t, store.open(t, `{"format": "avro", "compression": "zstd"}`), fixture.Batch(`{"n":1}`), "ok")
	if got := store.requests["put"].Header.Get("Content-Type"); got != "application/avro" {
		t.Errorf("got %s", got)
	}
}

// A batch has at most 16 GiB, and an envelope spends at most six bytes on one.
func TestTheLargestBatchFitsInTenThousandParts(t *testing.T) {
	b, total := &bucket{streamedPartSize: 5 << 20}, int64(0)
	for earlier := range 10_000 {
		total += int64(b.sizeOfPart(earlier))
	}
	if total < 7*16<<30 {
		t.Errorf("an object can have only %d GiB", total>>30)
	}
}
