//go:build real

package iceberg

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func expectText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q does not say %q", got, want)
	}
}

func TestRealOutageIsNeverALetter(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	g := l.gateway()
	s := l.open(g.layer, `{"table":"NS.{field:to}","create_tables":false}`)
	for status, want := range map[int]string{0: "retry", 200: "retry", 302: "fatal", 400: "fatal", 401: "fatal", 404: "fatal", 429: "retry", 503: "retry"} {
		g.always(answering(status, "<html>"))
		fixture.Write(t, s, fixture.Batch(`{"to":"t"}`), want)
	}
	g.always(nil)
	fixture.Write(t, s, fixture.Batch(`{"to":"t"}`), "reject")
}

func TestRealRefusedCommitLeavesNoFiles(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.create("t", "id long")
	forbidden := answering(403, `{"error":{"type":"ForbiddenException","message":"read only"}}`)
	s := l.open(l.gateway(forbidden, forbidden).layer)
	expectText(t, fixture.Write(t, s, sealed("a", 1), "fatal"), "read only; check catalog.auth")
	l.expectNoOrphans(s)
	deliver(t, s, sealed("a", 1))
	l.expectIDs("t", 1)
}

func TestRealTablesThatCannotBeWrittenAreRefused(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	for name, properties := range map[string]string{
		"v1": `"format-version":"1"`, "v3": `"format-version":"3"`, "lz4": `"write.parquet.compression-codec":"lz4"`, "gcs": `"write.data.path":"gs://bucket/t"`,
	} {
		l.post("", fmt.Sprintf(`{"name":%q,"properties":{%s},"schema":%s}`, name, properties, schemaJSON([]string{"id long"})))
	}
	l.post("", `{"name":"decimals","schema":`+schemaJSON([]string{"id decimal(9,0)"})+`,"partition-spec":{"spec-id":0,"fields":[
		{"source-id":1,"field-id":1000,"name":"id","transform":"identity"},{"source-id":1,"field-id":1001,"name":"tens","transform":"truncate[10]"}]}}`)
	for settings, want := range map[string]string{
		`{"table":"NS.v1"}`:            "setting its property format-version to 2",
		`{"table":"NS.v3"}`:            "writes only version 2",
		`{"table":"NS.decimals"}`:      "only one partition field of type decimal",
		`{"table":"NS.lz4"}`:           "set it to zstd",
		`{"table":"NS.gcs"}`:           "only s3:// and file:///",
		`{"create_tables":false}`:      "does not exist; create it, or set create_tables",
		`{"partition_by":["day(id)"]}`: "day cannot be applied to id",
		`{"partition_by":["regoin"]}`:  "has a value for regoin",
	} {
		expectText(t, fixture.Write(t, l.open(settings), sealed("a", 1), "fatal"), want)
	}
}

func TestRealRecordsChooseNamespacesAndTables(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	s := l.open(`{"table":"NS_{field:team}.inner.{topic}","partition_by":["id"]}`)
	batch := fixture.Batch(`{"id":1,"team":"é"}`, `{"id":2,"team":"a.b"}`, `{"id":3,"team":"`+strings.Repeat("x", 300)+`"}`, `{"team":"no_id"}`)
	batch.Records[0].Topic = "shop.orders"
	fixture.Write(t, s, batch, "ok reject reject reject")
	if _, err := s.catalog.Load(t.Context(), []string{l.Namespace + "_é", "inner", "shop.orders"}); err != nil {
		t.Error(err)
	}
}

func TestRealBatchOfTooManyPartitionsIsHalved(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	s := l.open(`{"partition_by":["id"]}`)
	if err := s.Write(t.Context(), sealed("a", upTo(maxFiles+1)...)); fixture.Verdict(err) != "reject" {
		t.Errorf("got %v", err)
	}
	l.expectIDs("t")
	l.expectNoOrphans(s)
}

func TestRealWitnessesAndTombstonesStoreNothing(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.create("t", "id long")
	s := l.open(`{"unknown_fields":"add_column","tombstones":"ignore"}`)
	for value, want := range map[string]string{`{"id":1}`: "ok", `{"new":1}`: "ok", `{"id":"x"}`: "reject"} {
		fixture.Write(t, s, fixture.Witness(fixture.Batch(value)), want)
	}
	tombstones := fixture.Sealed(fixture.Batch(`null`, ``))
	tombstones.Records[1].Value = nil
	fixture.Write(t, s, tombstones, "ok ok")
	l.expectColumns("id long")
	l.expectIDs("t")
	l.expectNoOrphans(s)
}

// The gateway adds what Apache's test catalog lacks: a prefix, tokens, and credentials for the store.
func TestRealCatalogWithTokensAndVendedCredentials(t *testing.T) {
	t.Parallel()
	l := newLake(t, testenv.S3Lake(t))
	var issued, revoked, vended atomic.Int32
	g := l.gateway()
	g.always(func(r *http.Request, pass func() answer) answer {
		switch path, prefixed := strings.CutPrefix(r.URL.Path, "/v1/shop/"); {
		case r.URL.Path == "/v1/oauth/tokens" && r.PostFormValue("client_secret") == "right" && r.PostFormValue("scope") == "catalog":
			return answer{200, fmt.Appendf(nil, `{"access_token":"t%d","token_type":"bearer"}`, issued.Add(1))}
		case r.Header.Get("Authorization") != fmt.Sprintf("Bearer t%d", revoked.Load()+1):
			return answer{status: 401}
		case r.URL.RequestURI() == "/v1/config?warehouse=my+shop":
			return answer{200, fmt.Appendf(nil, `{"defaults":{"s3.endpoint":%q},"overrides":{"prefix":"shop"}}`, l.S3["s3.endpoint"])}
		case !prefixed:
			return answer{status: 404}
		default:
			r.URL.Path = "/v1/" + path
		}
		a, secret := pass(), l.S3["s3.secret-access-key"]
		if a.status != 200 || r.Method != http.MethodGet {
			return a
		}
		if vended.Add(1) <= 2 {
			secret = "expired"
		}
		offers := must(json.Marshal([]map[string]any{
			{"prefix": "s3://", "config": map[string]string{"s3.access-key-id": "other", "s3.secret-access-key": "other"}},
			{"prefix": l.Location, "config": map[string]string{"s3.access-key-id": l.S3["s3.access-key-id"], "s3.secret-access-key": secret}},
		}))
		return answer{200, slices.Concat([]byte(`{"storage-credentials":`), offers, []byte(","), a.body[1:])}
	})
	settings := func(secret string) string {
		return strings.Replace(g.layer, `}}`, `,"warehouse":"my shop","auth":{"oauth2":{"client_id":"me","client_secret":"`+secret+`"}}},"s3":{}}`, 1)
	}
	s := l.open(settings("right"))
	deliver(t, s, sealed("a", 0))
	revoked.Add(1)
	deliver(t, s, sealed("a", 1))
	l.expectIDs("t", 0, 1)

	config, _ := fixture.Config[Config](t, `{"table":"a.b"}`, settings("wrong"))
	if _, err := open(t.Context(), config); fixture.Verdict(err) != "fatal" || !strings.Contains(err.Error(), "check catalog.auth.oauth2") {
		t.Errorf("a wrong secret gave %v", err)
	}
	g.always(answering(403, `{"error":{"type":"ForbiddenException","message":"t2 may not"}}`))
	expectText(t, fixture.Write(t, s, sealed("a", 2), "fatal"), "******** may not")
	wrongKey := fmt.Sprintf(`{"s3":{"endpoint":%q,"access_key_id":"a","secret_access_key":"b"}}`, l.S3["s3.endpoint"])
	expectText(t, fixture.Write(t, l.open(wrongKey), sealed("a", 2), "fatal"), "check the credentials")
}
