//go:build real

package decode

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRealConfluentSerializersThroughApicurio(t *testing.T) {
	python, address := testenv.Require(t, "HOLDFAST_TEST_PYTHON"), testenv.Require(t, "HOLDFAST_TEST_REGISTRY")
	var fixture registryFixture
	must(t, json.Unmarshal(run(t, python, "testdata/registry_records.py", address, "--no-guids"), &fixture.Records))
	// One kind, avro_header, needs GUIDs.
	if kinds := checkRecords(t, fixture, connect(t, config.SchemaRegistry{URL: address})); kinds != len(fixtureTypes)-1 {
		t.Errorf("the producer wrote %d kinds of record, want %d", kinds, len(fixtureTypes)-1)
	}
}

// inEmptyGroup returns an address at which Apicurio lists no subjects, as when all are in groups.
func inEmptyGroup(t *testing.T, address string) string {
	target, err := url.Parse(address)
	must(t, err)
	group := rand.Text()
	gateway := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Set("X-Registry-GroupId", group)
	}})
	t.Cleanup(gateway.Close)
	return gateway.URL
}

// registerWithReference uses Apicurio's own API, as the other cannot refer to a
// group's schema. It returns a record, and the subject to which its schema refers.
func registerWithReference(t *testing.T, address, group string) (record []byte, part string) {
	artifacts := strings.TrimSuffix(address, "ccompat/v7") + "registry/v3/groups/" + group + "/artifacts"
	register := func(name, schema, references string) (id int) {
		body := fmt.Sprintf(`{"artifactId":%q,"artifactType":"AVRO","firstVersion":{"version":"1",
			"content":{"contentType":"application/json","content":%q,"references":[%s]}}}`, name, schema, references)
		response, err := http.Post(artifacts, "application/json", strings.NewReader(body))
		must(t, err)
		defer response.Body.Close()
		var created struct{ Version struct{ ContentID int } }
		if err := json.NewDecoder(response.Body).Decode(&created); err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("registering %s: %s, %v", name, response.Status, err)
		}
		return created.Version.ContentID
	}
	part = "Part" + rand.Text()
	register(part, fmt.Sprintf(`{"type":"fixed","name":%q,"size":1}`, part), "")
	id := register("whole"+part, fmt.Sprintf(`{"type":"record","name":"Whole","fields":[{"name":"part","type":%q}]}`, part),
		fmt.Sprintf(`{"groupId":%q,"artifactId":%q,"name":%[2]q,"version":"1"}`, group, part))
	return framed(id, "\x02"), part
}

func TestRealWhatApicurioDoesNotFind(t *testing.T) {
	address := testenv.Require(t, "HOLDFAST_TEST_REGISTRY")
	plain, _ := registerWithReference(t, address, "default")
	grouped, _ := registerWithReference(t, address, "shop")
	deleted, part := registerWithReference(t, address, "default")
	api, err := sr.NewClient(sr.URLs(address), sr.HTTPClient(http.DefaultClient))
	must(t, err)
	_, err = api.DeleteSubject(t.Context(), "whole"+part, sr.SoftDelete)
	must(t, err)

	unknown := framed(math.MaxInt32, "\x02")
	for name, c := range map[string]struct {
		address string
		data    []byte
		headers []connectors.Header
		want    string
	}{
		"a reference":                     {address, plain, nil, "decoded"},
		"a soft-deleted schema":           {address, deleted, nil, "decoded"},
		"a reference in a group":          {address, grouped, nil, "outage"},
		"an unknown id":                   {address, unknown, nil, "dead letter"},
		"an unknown id, with no subjects": {inEmptyGroup(t, address), unknown, nil, "dead letter"},
		"text that starts as a GUID":      {address, notAvro, nil, "dead letter"},
		"a GUID in a header":              {address, []byte{2}, []connectors.Header{{Key: "__value_schema_id", Value: notAvro[:17]}}, "outage"},
		"an id at a wrong URL":            {address + "/wrong", plain, nil, "outage"},
		"a GUID at a wrong URL":           {address + "/wrong", notAvro, nil, "outage"},
	} {
		for _, user := range []string{"", "holdfast"} {
			registry := connect(t, config.SchemaRegistry{URL: c.address, Username: user})
			if got, err := lastingOutcome(t, registry, c.data, c.headers...); got != c.want {
				t.Errorf("%s, as user %q: %s (%v), want %s", name, user, got, err, c.want)
			}
		}
	}
}
