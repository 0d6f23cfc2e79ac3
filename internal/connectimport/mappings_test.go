package connectimport

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const (
	named      = "name=n\ntopics=t\nconnector.class="
	fileSink   = named + "FileStreamSink\n"
	jdbcSink   = named + "JdbcSinkConnector\n"
	httpSink   = named + "HttpSinkConnector\nhttp.api.url=http://h/\n"
	aivenHTTP  = named + "HttpSink\nhttp.url=http://h/\n"
	s3Sink     = named + "S3SinkConnector\ns3.bucket.name=b\nformat.class=JsonFormat\npartitioner.class="
	timeFolder = s3Sink + "TimeBasedPartitioner\ntimestamp.extractor=Record\npath.format=YYYY/HH/mm\npartition.duration.ms="
	aivenS3    = named + "io.aiven.kafka.connect.s3.AivenKafkaConnectS3SinkConnector\naws.s3.bucket.name=b\n"
	camelSink  = named + "org.apache.camel.kafkaconnector.x.Camel"
	camelHTTP  = camelSink + "HttpSinkConnector\ncamel.sink.path.httpUri=h/in\n"
	postgresAt = "connection.url=jdbc:postgresql://h/db\n"
	confluent  = jdbcSink + postgresAt
	aivenJDBC  = named + "io.aiven.connect.jdbc.JdbcSinkConnector\n" + postgresAt
	debezium   = named + "io.debezium.connector.jdbc.JdbcSinkConnector\n" + postgresAt
	elastic    = named + "ElasticsearchSinkConnector\nconnection.url=http://h\n"
	openSearch = named + "io.aiven.kafka.connect.opensearch.OpensearchSinkConnector\nconnection.url=http://h\n"
	iceberg    = named + "IcebergSinkConnector\niceberg.tables=a.b\niceberg.catalog.type=rest\niceberg.catalog.uri=http://h\n"

	routed = iceberg + "iceberg.tables=a.b,a.c\niceberg.table.a.b.route-regex=b|both\niceberg.table.a.c.route-regex=\\\\d|both\niceberg.tables.route-field=to.name\n"

	plainJSON = "value.converter=JsonConverter\nvalue.converter.schemas.enable=false\n"
	extract   = "transforms=a\ntransforms.a.type=org.apache.kafka.connect.transforms.ExtractField$Value\n"
)

// Each wanted part is in the config, and each that starts with ! is not. Nothing blocks.
func TestCarriedOver(t *testing.T) {
	for input, want := range map[string][]string{
		fileSink + "consumer.override.group.id=g":                                                                          {"group: g\n", "isolation: read_uncommitted", "format: connect_json"},
		fileSink + "consumer.group.id=g":                                                                                   {"group: connect-n"},
		fileSink + "consumer.group.id=g\nbootstrap.servers=b:1":                                                            {"group: g\n"},
		fileSink + "value.converter.schemas.enable=false":                                                                  {"format: connect_json"},
		fileSink + "errors.deadletterqueue.topic.name=d":                                                                   {"!dlq:"},
		fileSink + "errors.retry.delay.max.ms=50":                                                                          {"initial: 50ms"},
		fileSink + "consumer.override.session.timeout.ms=1":                                                                {"session_timeout: 100ms"},
		fileSink + "consumer.override.client.rack=r":                                                                       {"client_rack: r"},
		fileSink + "consumer.override.fetch.max.bytes=1":                                                                   {"max_bytes: 1KiB"},
		fileSink + "consumer.override.security.protocol=SSL":                                                               {"tls: {}"},
		fileSink + "key.converter=LongConverter":                                                                           {"format: int64"},
		fileSink + "key.converter=com.example.Own\nkey.converter.a=b":                                                      {"!key:\n"},
		fileSink + "transforms.unused.type=com.example.Own":                                                                {"!transforms:"},
		fileSink + extract + "transforms.a.field=a.b":                                                                      {`extract: a\.b`},
		fileSink + "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN":                                                      {"username: ${N_KAFKA_USERNAME}"},
		fileSink + plainJSON + "transforms=a\ntransforms.a.type=ExtractNewRecordState":                                     {"!unwrap_debezium:", "tombstone: true"},
		fileSink + extract + "transforms.a.field=a.`b.c`.d\ntransforms.a.field.syntax.version=V2":                          {`extract: a.b\.c.d`},
		fileSink + `security.protocol=SASL_SSL` + "\n" + `sasl.jaas.config=M required keyTab="/k" principal="p@R";`:        {"mechanism: GSSAPI", "keytab: /k", "principal: p@R"},
		fileSink + "security.protocol=SASL_SSL\nsasl.mechanism=AWS_MSK_IAM\nsasl.jaas.config=M required awsProfileName=p;": {"mechanism: AWS_MSK_IAM", "profile: p"},

		"#!/bin/sh\ncurl -X PUT -H 'Accept: a' -d '{\"connector.class\": \"FileStreamSink\", \"topics\": \"t\"}' h/connectors/x/config": {"group: connect-x"},

		jdbcSink + "connection.url=jdbc:postgresql:db":                             {"url: postgres://localhost/db"},
		jdbcSink + "connection.url=jdbc:postgresql://u:hush@h/db?sslpassword=hush": {"url: postgres://h/db\n"},
		confluent: {"json_strings: parse", "timestamp_zone: UTC", "base_types: [debezium]", "max_records: 3000", "!qualified"},
		confluent + "db.timezone=America/New_York":                            {"timestamp_zone: America/New_York", "shift_to_zone: [dates, times]"},
		confluent + "db.timezone=America/New_York\ndate.timezone=UTC":         {"shift_to_zone: [times]"},
		confluent + "replace.null.with.default=false":                         {"!shift_to_zone"},
		confluent + "db.timezone=GMT+09:00":                                   {"timestamp_zone: Etc/GMT-9"},
		confluent + "quote.sql.identifiers=never":                             {"identifiers: lower"},
		confluent + "topics=a.b":                                              {"qualified: true"},
		confluent + "topics=a.b\n" + `table.name.format="s"."${topic}"`:       {"schema: s", "table: '{topic}'", "!qualified"},
		confluent + "pk.mode=record_value\npk.fields=id\nfields.whitelist=a":  {"keep_fields: [id, a]"},
		confluent + "pk.mode=record_value":                                    {"set: value", "from: key"},
		confluent + "value.converter=StringConverter":                         {"hoist: record_value"},
		confluent + "schema.evolution=basic":                                  {"!create_tables"},
		aivenJDBC + "sql.quote.identifiers=false":                             {"identifiers: lower"},
		aivenJDBC + "topics.to.tables.mapping=t:u":                            {`{"t": "u"}[topic]`},
		aivenJDBC + "table.name.normalize=true\ntable.name.format=a.${topic}": {"table: a_{topic}"},
		debezium + "auto.create=true\npk.mode=kafka":                          {`replace(topic, ".", "_")`, "identifiers: lower", "!create_tables", "!primary_key"},
		debezium + "insert.mode=upsert\nprimary.key.mode=record_key":          {"unavailable: omit"},
		confluent + "transforms=a\ntransforms.a.type=ExtractNewRecordState":   {"unavailable: keep"},
		debezium + "table.name.format=s.x_${source.table}":                    {`"x_" + value.source.table`, "schema: s", "tombstone: true"},
		debezium + "collection.name.format=${source.schema}.${source.table}":  {"qualified: true"},

		s3Sink: {"guarantee: exactly_once", "region: us-west-2", "max_wait: 168h", "{batch_id}.json'", "[debezium, times, decimals]"},
		s3Sink + "\ns3.compression.type=gzip\njson.decimal.format=NUMERIC":                    {"{batch_id}.json.gz", "[debezium, times]"},
		s3Sink + "\nrotate.interval.ms=1000":                                                  {"max_wait: 168h"},
		s3Sink + "\nvalue.converter=StringConverter":                                          {"set: toJSON(value)"},
		s3Sink + "\nformat.class=AvroFormat":                                                  {"format: avro", "{batch_id}.avro"},
		s3Sink + "\nformat.class=ParquetFormat":                                               {"{batch_id}.snappy.parquet"},
		s3Sink + "\nformat.class=ByteArrayFormat":                                             {"{batch_id}.bin", "format: bytes"},
		s3Sink + "FieldPartitioner\npartition.field.name=a.b, c":                              {"{topic}/a.b={field:a.b}/c={field:c}/"},
		s3Sink + "DailyPartitioner":                                                           {"set: now()", "!exactly_once"},
		s3Sink + "DailyPartitioner\ntimestamp.extractor=RecordField\ntimezone=Asia/Seoul":     {"field: timestamp", "time_zone: Asia/Seoul", "exactly_once"},
		timeFolder + "60000\nrotate.interval.ms=2000\nrotate.schedule.interval.ms=3000":       {"{hour}/{minute}/", "max_wait: 2s", "!Truncate"},
		timeFolder + "600000\ntimezone=Asia/Seoul":                                            {`Truncate(duration("10m0s"))`},
		timeFolder + "86400000":                                                               {"{year}/00/00/"},
		aivenS3:                                                                               {"set: toBase64(value)", "{first_offset}-{batch_id}.gz", "max_wait: 1m", "exactly_once"},
		aivenS3 + "format.output.type=jsonl\nformat.output.fields=key,value":                  {"hoist: value", "key: key"},
		aivenS3 + "format.output.type=json\nformat.output.envelope=false":                     {"format: json_array", "!hoist"},
		aivenS3 + "file.name.template={{topic}}/{{timestamp:unit=yyyy}}/{{partition}}.v1.csv": {"{topic}/{year}/{partition}-{batch_id}.v1.csv", "set: now()"},

		httpSink:                      {"format: text", "max_in_flight: 1"},
		httpSink + "batch.max.size=5": {"form: join", "separator: ','"},
		httpSink + "request.body.format=json\nbatch.json.as.array=false":   {"Content-Type: application/json", "format: text"},
		httpSink + "regex.patterns=^~$\nregex.replacements={\"a\":~}":      {`set: '"{\"a\":" + value + "}"'`},
		httpSink + "http.api.url=http://u:hush@h/${key}\nbatch.max.size=2": {"url: http://u:${N_HTTP_API_URL_PASSWORD}@h/{key}", "group_by: [key]"},
		aivenHTTP + "batch.prefix=[\nbatch.separator=,\nbatch.suffix=]":    {"format: text", "!set:"},
		aivenHTTP + "batching.enabled=true":                                {"format: lines", "max_records: 500"},

		aivenHTTP + "batching.enabled=true\nbatch.max.size=900":                   {"max_records: 500"},
		aivenHTTP + "batching.enabled=true\nconsumer.override.max.poll.records=7": {"max_records: 7"},

		elastic + "index.name=other": {"!other"},
		elastic:                      {"create_mappings: true", "id: key", "tombstones: reject", "[debezium, times]", "max_records: 2000"},
		elastic + "write.method=UPSERT\nschema.ignore=true":                       {"mode: update", "versioning: none", "decimals", "!create_mappings"},
		elastic + "topic.key.ignore=t\nbehavior.on.null.values=delete":            {"!id: key", "tombstones: ignore"},
		elastic + "key.ignore=true\ndata.stream.type=LOGS\ndata.stream.dataset=d": {"index: logs-d-{topic}", "data_stream: true", "'@timestamp': timestamp.UnixMilli()", "!create_mappings"},
		elastic + "connection.url=https://u:hush@h,https://i":                     {"username: u", "urls: ['https://h', 'https://i']"},
		elastic + "behavior.on.malformed.documents=warn":                          {"topic: n.dlq"},
		openSearch + "key.ignore=true\nkey.ignore.id.strategy=record.key":         {"id: key", "tombstones: ignore"},
		iceberg: {"max_wait: 5m", "exactly_once", "unknown_fields: ignore", "tombstones: ignore"},
		iceberg + "iceberg.tables.auto-create-enabled=true\niceberg.tables.default-partition-by=a, hours(b),bucket(c, 8)": {"[a, hour(b), 'bucket(8, c)']"},

		camelHTTP + "camel.aggregation.size=5":                                                                 {"url: http://h/in", "max_records: 1\n"},
		camelSink + "HttpsSinkConnector\ncamel.sink.path.httpUri=h/in":                                         {"url: https://h/in"},
		camelSink + "SinkConnector\ncamel.sink.url=file:///out?fileName=${exchangeId}.png":                     {"dir: /out", "{batch_id}.png", "format: raw"},
		camelHTTP + "camel.beans.aggregate=#class:org.apache.camel.kafkaconnector.aggregator.StringAggregator": {"max_records: 10\n", "max_idle: 500ms", "form: join"},
	} {
		t.Run("", func(t *testing.T) {
			result, _ := load(t, input)
			config := string(result.YAML[strings.Index(string(result.YAML), "\nkafka:"):])
			for _, part := range append(want, "!not_imported") {
				if absent, negated := strings.CutPrefix(part, "!"); strings.Contains(config, absent) == negated {
					t.Errorf("%s\nwant %q in\n%s", input, part, result.YAML)
				}
			}
		})
	}
}

// Each input's last setting is the one that blocks, unless another is named.
func TestBlocked(t *testing.T) {
	for input, key := range map[string]string{
		fileSink + "odd\\nkey=hush":                                                                  "odd\nkey",
		fileSink + "value.converter=com.example.Secret":                                              "",
		fileSink + "value.converter=io.apicurio.registry.utils.converter.AvroConverter":              "",
		fileSink + plainJSON + "value.converter.replace.null.with.default=true":                      "",
		fileSink + plainJSON + "value.converter.schema.enable=false":                                 "",
		fileSink + "consumer.override.auto.offset.reset=none":                                        "",
		fileSink + "consumer.override.interceptor.classes=com.example.Decrypt":                       "",
		fileSink + "transforms=a\ntransforms.a.b=c\ntransforms.a.type=com.example.MaskField$Value":   "",
		fileSink + extract + "transforms.a.field=a\ntransforms.a.feild=b":                            "",
		fileSink + extract + "transforms.a.field=a\npredicates.p.type=a.P\ntransforms.a.predicate=p": "",
		named + "com.example.JdbcSinkConnector":                                                      "",
		confluent + "insert.mode=update":                                                             "",
		confluent + "db.timezone=+05:45":                                                             "",
		confluent + "table.name.format=${source.table}":                                              "",
		confluent + "connection.url=jdbc:postgresql://h/db?escapeSyntax=a":                           "",
		debezium + "truncate.enabled=true":                                                           "",
		debezium + "primary.key.mode=record_header":                                                  "",
		debezium + "column.naming.strategy=com.example.Own":                                          "",
		debezium + "field.include.list=t:a":                                                          "",
		s3Sink + "com.example.Own":                                                                   "",
		s3Sink + "FieldPartitioner\npartition.field.name=a}b":                                        "",
		s3Sink + "\nstore.kafka.keys=true":                                                           "",
		s3Sink + "\nschema.compatibility=BACKWARD":                                                   "",
		s3Sink + "\nformat.class=com.example.Csv":                                                    "",
		timeFolder + "1\npath.format=MMMM":                                                           "",
		timeFolder + "7200000\ntimezone=Asia/Seoul":                                                  "partition.duration.ms",
		aivenS3 + "file.name.template={{key}}":                                                       "",
		aivenS3 + "file.name.template=/{{topic}}":                                                    "",
		aivenS3 + "format.output.type=avro":                                                          "file.compression.type",
		httpSink + "http.request.body=a":                                                             "",
		httpSink + "regex.replacements=b\nregex.patterns=a":                                          "",
		httpSink + "behavior.on.null.values=delete":                                                  "",
		httpSink + plainJSON:                                                                         "request.body.format",
		elastic + "topics=t,u\ntopic.key.ignore=t":                                                   "",
		elastic + "external.version.header=v":                                                        "",
		openSearch + "routing.type=key":                                                              "",
		iceberg + "iceberg.tables=a.b,a.c":                                                           "",
		routed + "iceberg.tables=a.b,z.c\niceberg.table.z.c.route-regex=c":                           "iceberg.tables.route-field",
		routed + "iceberg.table.a.c.commit-branch=test":                                              "",
		routed + "iceberg.tables.auto-create-enabled=true\niceberg.table.a.c.partition-by=x":         "",
		debezium + "use.time.zone=Asia/Seoul":                                                        "",
		confluent + "replace.null.with.default=true":                                                 "",
		iceberg + "iceberg.tables.cdc-field=op":                                                      "",
		iceberg + "iceberg.catalog.type=hive":                                                        "",
		camelHTTP + "camel.beans.aggregate=#class:a.ZipAggregationStrategy":                          "",
		camelHTTP + "camel.sink.marshal=zipfile":                                                     "",
		camelSink + "SinkConnector\ncamel.sink.url=file:///out?fileName=a":                           "camel.sink.url.fileName",
	} {
		t.Run("", func(t *testing.T) {
			if key == "" {
				key, _, _ = strings.Cut(input[strings.LastIndex(input, "\n")+1:], "=")
			}
			if result, _ := load(t, input); !slices.Equal(blocked(result), []string{key}) {
				t.Errorf("%s\nwant %q alone to block\n%s", input, key, result.YAML)
			}
		})
	}
}

func TestCamelsIdempotencyWaitsForAWindow(t *testing.T) {
	const window = "camel.idempotency.memory.dimension"
	for more, want := range map[string]string{
		"": "value [" + window + "]",
		"camel.idempotency.expression.type=header\ncamel.idempotency.expression.header=id": `headers["CamelHeader.id"] [` + window + "]",
		"camel.idempotency.repository.type=kafka":                                          "value [" + window + " camel.idempotency.repository.type]",
	} {
		result, loaded := load(t, camelHTTP+"camel.idempotency.enabled=true\n"+more)
		if got := fmt.Sprint(loaded.Connectors[0].Aggregation.Dedupe.By, " ", blocked(result)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEachDifferenceIsNoted(t *testing.T) {
	for input, keys := range map[string]string{
		fileSink + extract + "transforms.a.field=a":                                                  "transforms.a.type errors.retry.timeout consumer.auto.offset.reset",
		confluent + "value.converter=JsonConverter\nvalue.converter.replace.null.with.default=false": "replace.null.with.default",
		debezium:                       "unwrap_debezium.unavailable",
		confluent + "auto.evolve=true": "auto.evolve base_types",
		s3Sink + "DailyPartitioner\ntimestamp.extractor=RecordField\nformat.class=AvroFormat": "timestamp.field format.class flush.size",
		aivenS3:                                "file.max.records",
		elastic + "use.autogenerated.ids=true": "use.autogenerated.ids",
		openSearch + "key.ignore=true\nkey.ignore.id.strategy=none":                "key.ignore.id.strategy",
		routed + "connector.class=io.tabular.iceberg.connect.IcebergSinkConnector": "connector.class iceberg.control.group-id iceberg.tables.route-field",
		camelHTTP: "connector.class",
	} {
		result, _ := load(t, input)
		for key := range strings.FieldsSeq(keys) {
			if !noted(result, key) || blocked(result) != nil {
				t.Errorf("want only a note on %s:\n%s", key, result.YAML)
			}
		}
	}
}
