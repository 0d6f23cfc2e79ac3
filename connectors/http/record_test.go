package http

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

// jsonOf saves escaping a template twice.
func jsonOf(settings map[string]any) string {
	text, _ := json.Marshal(settings)
	return string(text)
}

func withTombstone(batch *connectors.Batch) *connectors.Batch {
	batch.Records[len(batch.Records)-1].Value = nil
	return batch
}

func TestEachRecordIsAPlainObject(t *testing.T) {
	var seen journal
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		seen.add(r.RequestURI, r.Header.Get("Content-Type"), readAll(r.Body))
	})
	sink := openAt(t, url+"/{partition}/{offset}", `{"format": "json"}`)
	fixture.Write(t, sink, withTombstone(fixture.Batch(`{"n": 9007199254740993}`, "no", `{"n":0.10}`, "")), "ok reject ok reject")
	seen.expect(t, `/3/10 application/json {"n":9007199254740993}`, `/3/12 application/json {"n":0.10}`)
	if sink.(connectors.SinglePartitionSink).SinglePartition() {
		t.Error("it asks for batches of one partition, which merged groups may not have")
	}

	fixture.Write(t, openAt(t, url, `{"format": "text", "null_values": "empty"}`), withTombstone(fixture.Batch("<\xff\n", "")), "ok ok")
	seen.expect(t, "/ text/plain; charset=utf-8 <\xff\n", "/ text/plain; charset=utf-8 ")
	fixture.Write(t, openAt(t, url, `{"format": "json", "body": "[{key}, {value}]"}`), withTombstone(fixture.Keyed("k=")), "ok")
	seen.expect(t, `/ application/json ["k", null]`)
	for _, format := range []string{"json", "lines"} {
		fixture.Write(t, openAt(t, url+"/{field:id}", `{"null_values": "skip", "format": "`+format+`"}`), withTombstone(fixture.Batch("{}", "")), "reject ok")
		seen.expect(t)
	}
}

func TestTemplatesKeepValuesAsText(t *testing.T) {
	const hostile = "a\"}&admin=1\r\nX-Admin: 1<b>"
	var seen journal
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, err := gzip.NewReader(r.Body)
		if err != nil {
			t.Error(err)
			return
		}
		seen.add(r.Header.Get("X-When"), readAll(body))
	})
	for want, settings := range map[string]map[string]any{
		`{"text": "Hi a\"}&admin=1\r\nX-Admin: 1<b>", "n": 1e400}`:      {"format": "json", "body": `{"text": "Hi {field:s}", "n": {field:n}}`},
		"n=1e400&t%26=%2B+a%22%7D%26admin%3D1%0D%0AX-Admin%3A+1%3Cb%3E": {"format": "form", "form": map[string]string{"t&": "+ {field:s}", "n": "{field:n}"}},
		"Hi " + hostile: {"format": "text", "body": "Hi {field:s}"},
		"<a>a&#34;}&amp;admin=1&#13;&#10;X-Admin: 1&lt;b&gt;</a>": {"format": "text", "body": "<a>{field:s}</a>", "headers": map[string]string{"content-type": "text/xml"}},
	} {
		settings["compression"], settings["time_zone"] = "gzip", "Asia/Tokyo"
		settings["header_templates"] = map[string]string{"X-When": "{timestamp}"}
		batch := fixture.Batch(`{"n":1}`, jsonOf(map[string]any{"s": hostile, "n": json.Number("1e400")}))
		fixture.Write(t, openAt(t, url, jsonOf(settings)), batch, "reject ok")
		seen.expect(t, "2024-03-01T08:59:59.123+09:00 "+want)
		if reason := batch.Marks()[0].Error(); !strings.Contains(reason, `needs the field "s"`) {
			t.Errorf("the letter says %q", reason)
		}
	}
	overriding := jsonOf(map[string]any{"format": "json", "body": `{"admin": false, "{key}": true}`})
	fixture.Write(t, openAt(t, url, overriding), fixture.Keyed("admin=1"), "reject")
}

func TestHeaderTemplatesSplitABatch(t *testing.T) {
	var seen journal
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) { seen.add(r.Header.Get("X-Tenant"), readAll(r.Body)) })
	batch := fixture.Keyed("é=1", "b=2", "a\r\nX-Admin: 1=3", "é=4", " b=5", strings.Repeat("k", maxHeaders)+"=6")
	fixture.Write(t, openAt(t, url, `{"format": "json_array", "header_templates": {"x-tenant": "{key}"}}`), batch, "ok ok reject ok reject reject")
	seen.expect(t, "é [1,4]\n", "b [2]\n")
}

// api stores each Idempotency-Key once. It rejects the value 0, and everything while it is broken.
type api struct {
	stored  journal
	keys    map[string]bool
	breakAt atomic.Value
}

func newAPI(t *testing.T) (*api, connectors.Sink) {
	a, broken := &api{keys: map[string]bool{}}, false
	a.breakAt.Store("")
	return a, openAt(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, key := readAll(r.Body), r.Header.Get(idempotencyKey)
		a.stored.mu.Lock()
		defer a.stored.mu.Unlock()
		broken = a.breakAt.Load() != "" && (broken || body == a.breakAt.Load())
		if broken || body == "0" {
			w.WriteHeader(http.StatusBadRequest)
		} else if !a.keys[key] {
			a.keys[key], a.stored.lines = true, append(a.stored.lines, body)
		}
	}), `{"format": "json"}`)
}

func inDoubt(batch *connectors.Batch) *connectors.Batch {
	fixture.Sealed(batch).Seal.InDoubt = true
	return batch
}

func TestARecordKeepsItsKeyInAnyBatch(t *testing.T) {
	a, sink := newAPI(t)
	batch := inDoubt(fixture.Batch("1", "0", "1", "2"))
	fixture.Write(t, sink, batch, "ok reject ok ok")
	a.stored.expect(t, "1", "1", "2")
	if reason := batch.Marks()[1].Error(); !strings.Contains(reason, "may have been stored") {
		t.Errorf("no warning in %q", reason)
	}
	half := fixture.Sealed(&connectors.Batch{ID: strings.Repeat("e", 32), Records: batch.Records[2:]})
	fixture.Write(t, sink, half, "ok ok")
	a.stored.expect(t)
	half.Seal.Stream = "after a reset"
	fixture.Write(t, sink, half, "ok ok")
	a.stored.expect(t, "1", "2")

	// Receivers store keys, so they must outlive an upgrade.
	if got := recordKey(batch.Seal, &batch.Records[0]); got != "7a5074dd8f231a92d795bbbee0d9648e" {
		t.Errorf("the key is %s", got)
	}
}

func TestAnOutageInMidBatchCostsThreeLetters(t *testing.T) {
	values := strings.Fields("1 2 3 4 5 6 7 8 9")
	a, sink := newAPI(t)
	a.breakAt.Store("3")
	batch := inDoubt(fixture.Batch(values...))
	if err := sink.Write(t.Context(), batch); fixture.Verdict(err) != "reject" || len(batch.Marks()) != 5 {
		t.Errorf("the rest was not left to be halved: %v, %v", err, batch.Marks())
	}

	a, sink = newAPI(t)
	a.breakAt.Store("3")
	merged := func() *connectors.Batch {
		batch := inDoubt(fixture.Batch(values...))
		for i := range batch.Records {
			batch.Records[i].Headers = []connectors.Header{{Key: "holdfast.closed_by", Value: []byte("max_idle")}}
		}
		return batch
	}
	for range 3 {
		fixture.Write(t, sink, merged(), "ok ok reject reject reject retry retry retry retry")
	}
	a.breakAt.Store("")
	fixture.Write(t, sink, merged(), "ok ok reject reject reject ok ok ok ok")
	a.stored.expect(t, "1", "2", "6", "7", "8", "9")
}

func TestAFailedRequestIsNotOvertaken(t *testing.T) {
	sink := openAt(t, serve(t, answerAsAsked)+"/{key}?at={last_offset}", `{"format": "json"}`)
	fixture.Write(t, sink, fixture.Keyed("200=1", "400=2", "200=3", "503=4", "200=5"), "ok reject ok retry retry")
	fixture.Write(t, sink, fixture.Witness(fixture.Keyed("200=1")), "ok")
}

func TestSecretsInTemplatesAreMasked(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		_, token, _ := strings.Cut(r.Header.Get("X-Auth"), " ")
		fmt.Fprintln(w, "total is missing:", readAll(r.Body), strings.ReplaceAll(token, ";", " "))
	})
	for _, settings := range []map[string]any{
		{"format": "json", "body": `{"total": {value}, "auth": {"token": "hush\"one", "sig": "{key}:hush2", "pin": 80551}}`},
		{"format": "text", "body": "token=hush1&id={key}"},
		{"format": "form", "form": map[string]string{"token": "hush+/=1"}},
		{"format": "json", "header_templates": map[string]string{"X-Auth": "Token hush1;id={key}"}},
	} {
		text := fixture.Write(t, openAt(t, url, jsonOf(settings)), fixture.Keyed("k=1"), "reject")
		if !strings.Contains(text, "total is missing") || strings.Contains(text, "hush") || strings.Contains(text, "80551") {
			t.Errorf("%v: got %s", settings, text)
		}
	}
}

func TestTemplateProblems(t *testing.T) {
	for settings, want := range map[string]string{
		`{"body": "hush"}`:                            "body: it needs format",
		`{"form": {"a": "hush"}}`:                     "form: it needs format",
		`{"format": "form"}`:                          "form: format form needs",
		`{"format": "json", "body": "hush"}`:          "body: it is not valid JSON",
		`{"format": "text", "body": "a{hush}"}`:       "body: the placeholder at character 2",
		`{"format": "form", "form": {"a": "{hush}"}}`: "form: in a, the placeholder",
		`{"format": "text", "body": "a", "headers": {"Content-Type": "application/json"}}`: "format: text escapes nothing",
		`{"header_templates": {"host": "{key}"}}`:                                          "header_templates: a record may not",
		`{"header_templates": {"A": "hush\n"}}`:                                            "header_templates: the value of A",
		`{"header_templates": {"A": "{key}"}, "headers": {"a": "hush"}}`:                   "header_templates: A is also set",
		`{"header_templates": {"authorization": "a"}, "auth": {"bearer_token": "hush"}}`:   "auth: keep only one",
		`{"time_zone": "Local"}`:                                                           "time_zone: ",
	} {
		if _, got := fixture.Config[Config](t, `{"url": "http://h"}`, settings); !strings.HasPrefix(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
	config, problems := fixture.Config[Config](t, `{"url": "http://h", "header_templates": {"idempotency-key": "{key}"}}`)
	if problems != "" || config.ValidateIdempotent() == nil {
		t.Errorf("a key of one's own must be allowed at least once only: %s", problems)
	}
}

func TestARequestCannotChangeUnderItsKey(t *testing.T) {
	for settings, refused := range map[string]bool{
		`{"format": "json", "url": "http://h/{batch_id}"}`:            true,
		`{"format": "json", "header_templates": {"A": "{batch_id}"}}`: true,
		`{"format": "text", "body": "{batch_id}"}`:                    true,
		`{"format": "form", "form": {"a": "{batch_id}"}}`:             true,
		`{"format": "form", "form": {"a": "{offset}"}}`:               false,
		`{"format": "lines", "url": "http://h/{batch_id}"}`:           false,
	} {
		config, problems := fixture.Config[Config](t, `{"url": "http://h"}`, settings)
		if err := config.ValidateIdempotent(); problems != "" || (err != nil) != refused {
			t.Errorf("%s: got %v %s", settings, err, problems)
		}
	}
}
