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

const (
	fileSink  = "name=n\ntopics=t\nconnector.class=FileStreamSink\n"
	jdbcSink  = "name=n\ntopics=t\nconnector.class=JdbcSinkConnector\n"
	httpSink  = "name=n\ntopics=t\nconnector.class=HttpSinkConnector\nhttp.api.url=http://h/\n"
	s3Sink    = "name=n\ntopics=t\nconnector.class=S3SinkConnector\ns3.bucket.name=b\nformat.class=JsonFormat\npartitioner.class="
	aivenSink = "name=n\ntopics=t\nconnector.class=io.aiven.kafka.connect.s3.AivenKafkaConnectS3SinkConnector\naws.s3.bucket.name=b\n"
	camelSink = "name=n\ntopics=t\nconnector.class=org.apache.camel.kafkaconnector.x.Camel"
)

func asJSON(t *testing.T, settings map[string]string) []byte {
	t.Helper()
	data, err := json.Marshal(settings)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestMappings(t *testing.T) {
	const extract = "transforms=a\ntransforms.a.type=org.apache.kafka.connect.transforms.ExtractField$Value\n"
	for _, test := range []struct{ input, want, note string }{
		{fileSink + "consumer.override.group.id=g", "group: g\n", "file"},
		{fileSink + "errors.deadletterqueue.topic.name=d", "", "errors.deadletterqueue.topic.name"},
		{fileSink + "errors.retry.delay.max.ms=50", "initial: 50ms", ""},
		{fileSink + "consumer.override.session.timeout.ms=1", "session_timeout: 100ms", "consumer.override.session.timeout.ms"},
		{fileSink + "consumer.override.request.timeout.ms=1", "request_timeout: 1s", "consumer.override.request.timeout.ms"},
		{fileSink + "consumer.override.security.protocol=SSL", "tls: {}", ""},
		{fileSink + "security.protocol=SASL_SSL\nsasl.mechanism=GSSAPI", "tls: {}", "sasl.mechanism"},
		{fileSink + "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.jaas.config=${vault:a:b}", "username: ${N_KAFKA_USERNAME}", ""},
		{fileSink + "value.converter=com.example.Secret", "", "value.converter"},
		{fileSink + "odd\\nkey=hush", `"odd\nkey": left out`, "odd\nkey"},
		{fileSink + extract + "transforms.a.field=a.b", `extract: a\.b`, "value.converter"},
		{fileSink + extract + "transforms.a.field=a.`b.c`.d\ntransforms.a.field.syntax.version=V2", `extract: a.b\.c.d`, ""},
		{fileSink + "transforms=a\ntransforms.a.type=com.example.MaskField$Value", "not_imported: transforms.a", "transforms.a.type"},
		{fileSink + extract + "transforms.a.predicate=p\npredicates.p.type=com.example.P", "not_imported: transforms.a", "predicates.p.type"},
		{s3Sink + "\nformat.class=io.confluent.connect.s3.format.avro.AvroFormat", "compression: none\n        format: avro", ""},
		{s3Sink + "\nformat.class=AvroFormat\navro.codec=bzip2", "compression: deflate", "avro.codec"},
		{aivenSink + "format.output.type=avro\navro.codec=zstandard\nfile.compression.type=gzip", "compression: zstd\n        format: avro", "file.compression.type"},
		{jdbcSink + "connection.url=jdbc:postgresql:db", "url: postgres://localhost/db", ""},
		{jdbcSink + "connection.url=jdbc:postgresql://u:hush@h/db?sslpassword=hush", "url: postgres://h/db\n", "connection.url"},
		{jdbcSink + "connection.url=jdbc:postgresql://h/db\npk.mode=record_value\npk.fields=id\nfields.whitelist=a", "keep_fields: [id, a]", ""},
		{httpSink + "batch.max.size=5", "format: lines", "batch.separator"},
		{httpSink + "request.body.format=json\nbatch.json.as.array=false", "Content-Type: application/json", ""},
		{httpSink + "http.api.url=http://u:hush@h/${key}", "url: http://u:${N_HTTP_API_URL_PASSWORD}@h/{key}", ""},
		{"name=n\ntopics=t\nconnector.class=HttpSink\nhttp.url=http://h/\nbatch.prefix=[\nbatch.separator=,\nbatch.suffix=]", "format: text", "batch.prefix"},
		{fileSink + "key.converter=org.apache.kafka.connect.converters.LongConverter", "format: int64", ""},
		{s3Sink + "FieldPartitioner\npartition.field.name=a.b, c", "{topic}/a.b={field:a.b}/c={field:c}/", "partition.field.name"},
		{s3Sink + "FieldPartitioner\npartition.field.name=a}b", "{topic}/partition={partition}/", "partition.field.name"},
		{s3Sink + "DailyPartitioner\ntimestamp.extractor=RecordField\ntimestamp.field=a.at", "field: a.at\n          unit: milliseconds", ""},
		{s3Sink + "DailyPartitioner\ntimezone=+01:00", "timezone: is not an IANA name", "timestamp.extractor"},
		{camelSink + "HttpSinkConnector\ncamel.sink.path.httpUri=h/in", "format: text", ""},
		{camelSink + "HttpsSinkConnector\ncamel.sink.path.httpUri=h/in", "url: https://h/in", ""},
		{camelSink + "HttpSinkConnector\ncamel.sink.path.httpUri=h/in", "url: http://h/in", ""},
		{camelSink + "SinkConnector\ncamel.sink.url=file:///out?fileName=a", "dir: /out", "camel.sink.url"},
		{camelSink + "LogSinkConnector\ncamel.beans.aggregate=#class:a.B", "max_records: 10\n", "connector.class"},
		{"topics=t\nconnector.class=com.example.Sink", "group: connect-in\n", "name"},
	} {
		t.Run("", func(t *testing.T) {
			result, _ := load(t, test.input)
			if !strings.Contains(string(result.YAML), test.want) || test.note != "" && !noted(result, test.note) {
				t.Errorf("%s\nwant %q and a note on %q in\n%s", test.input, test.want, test.note, result.YAML)
			}
		})
	}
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
		jdbcSink:                           "connection.url: is missing",
		httpSink + "batch.max.size=many":   "batch.max.size: must be a whole number",
		fileSink + "errors.tolerance=any":  "errors.tolerance: must be one of none, all",
		fileSink + "transforms=a":          "transforms.a.type: is missing",
		fileSink + "=hush":                 "not valid .properties",
		"{\n\"a\": 1,\n}":                  "line 3: not valid JSON",
		"// a\n{\"connector.class\": 1}":   "JSON with something before it",
		`connector.class="FileStreamSink"`: "remove the quotes",
		fileSink + `name=a\tb`:             "name: holds a control character",
		"{} {}":                            "one JSON object",
		`{"a": {"info": {}}}`:              "holds an object",
		strings.Repeat("#", MaxSize+1):     "larger than the limit",
	} {
		_, err := Convert("in", []byte(input))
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
		result, err := Convert("in", input)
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
