package admin

import (
	"context"
	"encoding/base64"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// idleWorker is never started. Its cluster cannot be dialled, for want of a file.
func idleWorker(t *testing.T, adminSection string) *supervisor.Supervisor {
	t.Helper()
	cfg, err := config.Parse(t.TempDir()+"/holdfast.yaml", []byte("admin: "+adminSection+`
kafka: {tls: {ca_file: missing.pem}}
connectors: [{name: c, topics: [t], sink: {plugin: none}}]`))
	if err != nil {
		t.Fatal(err)
	}
	return supervisor.New(cfg, supervisor.Setup{Log: slog.New(slog.DiscardHandler)})
}

// ask calls a handler directly, as a peer on loopback. A header is "Name: value".
func ask(handler http.Handler, method, path string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, "http://127.0.0.1:8083"+path, nil)
	request.RemoteAddr = "127.0.0.1:50000"
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Set(name, value)
		}
	}
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, request)
	return answer
}

func TestWhoMayCall(t *testing.T) {
	const (
		loopback, everywhere = "127.0.0.1:8083", "[::]:8083"
		none, token          = "{}", "{token: s3cret}"
		bearer               = "Authorization: Bearer s3cret"
		admitted             = 0
	)
	basic := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:s3cret"))
	for name, c := range map[string]struct {
		bound, admin string
		headers      []string
		want         int
	}{
		"on loopback":                    {loopback, none, nil, admitted},
		"on IPv6 loopback":               {"[::1]:8083", none, []string{"Host: [::1]:8083"}, admitted},
		"through a tunnel":               {loopback, none, []string{"Host: localhost:9999"}, admitted},
		"by the name it listens on":      {"127.0.1.1:8083", "{listen: 'box:8083'}", []string{"Host: box:8083"}, admitted},
		"from its own page":              {loopback, none, []string{"Sec-Fetch-Site: same-origin"}, admitted},
		"from the address bar":           {loopback, none, []string{"Sec-Fetch-Site: none"}, admitted},
		"from its page, by Origin":       {loopback, none, []string{"Origin: http://127.0.0.1:8083"}, admitted},
		"from another site":              {loopback, none, []string{"Sec-Fetch-Site: cross-site"}, 403},
		"from another port":              {loopback, none, []string{"Sec-Fetch-Site: same-site"}, 403},
		"from another port, by Origin":   {loopback, none, []string{"Origin: http://127.0.0.1:3000"}, 403},
		"from a sandboxed page":          {loopback, none, []string{"Origin: null"}, 403},
		"by a rebound name":              {loopback, none, []string{"Host: localhost.example:8083", "Sec-Fetch-Site: same-origin"}, 403},
		"off loopback, none set":         {everywhere, none, nil, 403},
		"off loopback, an empty one":     {everywhere, none, []string{"Authorization: Bearer "}, 403},
		"on one network, none set":       {"192.0.2.1:8083", none, nil, 403},
		"off loopback, none given":       {everywhere, token, nil, 401},
		"off loopback, a part of it":     {everywhere, token, []string{"Authorization: Bearer s3cre"}, 401},
		"off loopback, with the token":   {everywhere, token, []string{bearer, "Host: worker.example"}, admitted},
		"the token as a password":        {everywhere, token, []string{basic}, admitted},
		"on loopback, none given":        {loopback, token, nil, 401},
		"a blank token matches nothing":  {everywhere, "{token: ' '}", nil, 401},
		"with the token, from elsewhere": {everywhere, token, []string{bearer, "Sec-Fetch-Site: cross-site"}, 403},
	} {
		t.Run(name, func(t *testing.T) {
			worker := idleWorker(t, c.admin)
			handler := newHandler(t.Context(), worker, c.bound)
			fill := strings.NewReplacer("{$}", "", "{name}", "c", "{task}", "0", "{class}", "none")
			for pattern, actions := range (&api{worker: worker}).guardedRoutes() {
				for method := range actions {
					answer := ask(handler, method, fill.Replace(pattern), c.headers...)
					got := answer.Code
					if got != 401 && (got != 403 || strings.Contains(answer.Body.String(), "nothing to reset")) {
						got = admitted
					}
					if got != c.want {
						t.Errorf("%s %s answered %d: %s", method, pattern, answer.Code, answer.Body)
					}
				}
			}
			for path, want := range map[string]int{"/metrics": 200, "/healthz": 200, "/readyz": 503, "/ui": 200, "/ui/status.js": 200} {
				if got := ask(handler, http.MethodGet, path, c.headers...).Code; got != want {
					t.Errorf("%s answered %d, want %d", path, got, want)
				}
			}
		})
	}
}

func TestTheReadTokenOnlyReads(t *testing.T) {
	for section, remedy := range map[string]string{"{token: all, read_token: look}": "give its admin.token", "{read_token: look}": "set admin.token"} {
		worker := idleWorker(t, section)
		handler := newHandler(t.Context(), worker, "127.0.0.1:8083")
		fill := strings.NewReplacer("{$}", "", "{name}", "c", "{task}", "0", "{class}", "none")
		for pattern, actions := range (&api{worker: worker}).guardedRoutes() {
			for method := range actions {
				answer := ask(handler, method, fill.Replace(pattern), "Authorization: Bearer look")
				refused := answer.Code == 403 && strings.Contains(answer.Body.String(), remedy)
				if answer.Code == 401 || refused != (method != http.MethodGet) {
					t.Errorf("%s: %s %s answered %d: %s", section, method, pattern, answer.Code, answer.Body)
				}
				if code := ask(handler, method, fill.Replace(pattern)).Code; code != 401 && code != 403 {
					t.Errorf("%s: %s %s answered %d without a token", section, method, pattern, code)
				}
			}
		}
	}
}

func TestEditingConfigPointsToTheFile(t *testing.T) {
	handler := newHandler(context.Background(), idleWorker(t, "{}"), "127.0.0.1:8083")
	for _, route := range []string{"POST /connectors", "PUT /connectors/c/config", "PATCH /connectors/c/config", "DELETE /connectors/c/"} {
		method, path, _ := strings.Cut(route, " ")
		answer := ask(handler, method, path)
		if answer.Code != 405 || answer.Header().Get("Allow") != "GET" || !strings.Contains(answer.Body.String(), "YAML") {
			t.Errorf("%s answered %d, allowing %q: %s", route, answer.Code, answer.Header().Get("Allow"), answer.Body)
		}
	}
}

func TestEveryRouteIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/rest-api.md")
	if err != nil {
		t.Fatal(err)
	}
	for pattern, actions := range (&api{}).guardedRoutes() {
		for method := range actions {
			if route := "`" + method + " " + strings.TrimSuffix(pattern, "{$}") + "`"; !strings.Contains(string(page), route) {
				t.Errorf("docs/rest-api.md lacks %s", route)
			}
		}
	}
}
