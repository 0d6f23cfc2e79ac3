package connectimport

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

func asJSON(t *testing.T, settings map[string]string) []byte {
	t.Helper()
	data, err := json.Marshal(settings)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestAReplacedKeyIsNotDecoded(t *testing.T) {
	_, loaded := load(t, jdbcSink+"connection.url=jdbc:postgresql:db\npk.mode=record_key\ntransforms=a\ntransforms.a.type=ValueToKey\ntransforms.a.fields=id")
	if got := loaded.Connectors[0]; got.Key.Format != "bytes" || got.Value.Format != "connect_json" {
		t.Errorf("got %v and %v", got.Key, got.Value)
	}
}

func TestTextSurvives(t *testing.T) {
	for _, text := range []string{"007", "1e3", "true", "null", "~", "a: b # c", "${x}", "$${x}", "*a", "“a”", "a\nb", `a\b"'`, "😀"} {
		input := asJSON(t, map[string]string{
			"name": "n", "topics": "t", "connector.class": "FileStreamSink", "transforms": "a",
			"transforms.a.type": "InsertHeader", "transforms.a.header": text, "transforms.a.value.literal": text,
		})
		_, loaded := load(t, string(input))
		if got := loaded.Connectors[0].Transforms[0]["insert_headers"].(map[string]any); got[text] != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestConfigProviders(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "id"), []byte("filed\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, loaded := load(t, fileSink+fmt.Sprintf("consumer.override.client.id=$${env:A}/${dir:%s:id}/${file:/a:k}/${file:/b:k}", dir))
	if got, want := loaded.Kafka.ClientID, "$from-A/filed/from-N_K/from-N_K_2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHoweverItWasSaved(t *testing.T) {
	const text = fileSink + "consumer.override.client.id = zo\\\n   ë \\uD83D\\uDE00\\\\u \n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{text, "\ufeff" + text, wide, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "ë", "\xeb")} {
		if _, loaded := load(t, saved); loaded.Kafka.ClientID != `zoë 😀\u` || loaded.Connectors[0].Name != "n" {
			t.Errorf("%q gave %q", saved, loaded.Kafka.ClientID)
		}
	}
}

func TestRefusals(t *testing.T) {
	for input, want := range map[string]string{
		"": "there is no connector.class",
		"connector.class=io.debezium.connector.mysql.MySqlConnector": "is a source connector",
		"connector.class=FileStreamSink":                             "needs either topics or topics.regex",
		jdbcSink + "connection.url=jdbc:mysql://h/db?password=hush":  "only jdbc:postgresql: is supported",
		jdbcSink:                                        "connection.url: is missing",
		httpSink + "batch.max.size=many":                "batch.max.size: must be a whole number",
		fileSink + "errors.tolerance=any":               "errors.tolerance: must be one of none, all",
		fileSink + "transforms=a":                       "transforms.a.type: is missing",
		fileSink + "=hush":                              "not valid .properties",
		"{\n\"a\": 1,\n}":                               "line 3: not valid JSON",
		"// a\n{\"connector.class\": 1}":                "JSON with something before it",
		`connector.class="FileStreamSink"`:              "remove the quotes",
		fileSink + `name=a\tb`:                          "name: holds a control character",
		"{} {}":                                         "one JSON object",
		`["a", "b"]`:                                    "expand=info",
		`[{"name": "a"}, {"name": "b"}]`:                "give --out",
		"kind: KafkaConnector\nspec:\n\tpassword: hush": "line 3: not valid YAML",
		"apiVersion: v1\nkind: KafkaConnect":            "holds no connector",
		`{"a": {"b": {}}}`:                              "holds an object",
		`{"a": {"status": {}}}`:                         "its settings are not there",
		strings.Repeat("#", MaxSize+1):                  "larger than the limit",
	} {
		_, err := convert("in", []byte(input))
		if err == nil || !strings.HasPrefix(err.Error(), "in: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secretWord) {
			t.Errorf("%.80q: got %v, want %q", input, err, want)
		}
	}
}

func FuzzConvert(f *testing.F) {
	for _, input := range samples(f) {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		result, err := convert("in", input)
		if err != nil {
			return
		}
		var written struct{ Connectors []any }
		if err := yaml.Unmarshal(result.YAML, &written); err != nil || len(written.Connectors) != 1 {
			t.Errorf("%v\n%s", err, result.YAML)
		}
	})
}

func TestATokenAsAURLsLoginIsHidden(t *testing.T) {
	for login, want := range map[string]string{
		"hush@":         "from-A_HTTP_URL_LOGIN@",
		"hush:@":        "from-A_HTTP_URL_LOGIN:@",
		"me@shop:hush@": "me@shop:from-A_HTTP_URL_PASSWORD@",
	} {
		_, loaded := load(t, "name=a\ntopics=a\nconnector.class=HttpSink\nhttp.url=https://"+login+"localhost/in")
		if got := loaded.Connectors[0].Sink.Config["url"]; got != "https://"+want+"localhost/in" {
			t.Errorf("%s: got %v", login, got)
		}
	}
}
