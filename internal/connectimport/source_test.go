package connectimport

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/config"
)

// loadCluster writes a cluster's files, and reads them as a worker does.
func loadCluster(t *testing.T, input, worker string) (Cluster, *config.Config) {
	t.Helper()
	source, err := Read("in", []byte(input))
	if err == nil && worker != "" {
		err = source.UseWorker("worker", []byte(worker))
	}
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := source.Cluster()
	dir := t.TempDir()
	if err != nil || os.Mkdir(filepath.Join(dir, Folder), 0o700) != nil {
		t.Fatal(err)
	}
	main := filepath.Join(dir, "holdfast.yaml")
	for i, result := range append(cluster.Connectors, cluster.Main) {
		path := main
		if i < len(cluster.Connectors) {
			path = filepath.Join(dir, Folder, result.Name+".yaml")
		}
		if err := os.WriteFile(path, result.YAML, 0o600); err != nil || strings.Contains(string(result.YAML), secretWord) {
			t.Fatalf("%v\n%s", err, result.YAML)
		}
		for _, variable := range result.Variables {
			t.Setenv(variable, "from-"+variable)
		}
	}
	loaded, err := config.Load(main)
	if err != nil {
		t.Fatal(err)
	}
	return cluster, loaded
}

func TestACluster(t *testing.T) {
	const jdbc = `"connector.class": "JdbcSinkConnector", "topics": "t", "connection.url": "jdbc:postgresql:db", "connection.password": "hush"`
	cluster, loaded := loadCluster(t, `{
		"../a": {"info": {"config": {`+jdbc+`}, "tasks": [], "type": "sink"}, "status": {"connector": {"state": "STOPPED"}}},
		"__A": {"info": {"config": {`+jdbc+`, "value.converter": "JsonConverter",
			"consumer.override.sasl.jaas.config": "M required username=own password=hush;"}}, "status": {"connector": {"state": "FAILED"}}},
		"a.b": {"info": {"config": {`+jdbc+`}}}, "a-b": {"info": {"config": {`+jdbc+`}}},
		"mysql": {"info": {"config": {`+jdbc+`, "connection.url": "jdbc:mysql://h?password=hush"}}},
		"own": {"info": {"config": {"connector.class": "com.example.Own", "topics": "t"}, "type": "sink"}},
		"reader": {"info": {"config": {"connector.class": "com.example.Reader"}, "type": "source"}}
	}`, "bootstrap.servers=b:1\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config=M required username=all password=hush;\n"+
		"group.id=workers\nvalue.converter=JsonConverter\nvalue.converter.schemas.enable=false")

	var got []string
	for _, c := range loaded.Connectors {
		sasl := loaded.KafkaOf(c).SASL
		state := map[bool]string{true: "paused", false: "running"}[c.Paused]
		got = append(got, strings.Join([]string{c.Name, c.Group, state, c.Value.Format, sasl.Username, string(sasl.Password), c.Sink.Config["password"].(string)}, " "))
	}
	for _, skipped := range cluster.Skipped {
		if got = append(got, skipped.Name); strings.Contains(skipped.Reason, secretWord) {
			t.Error(skipped.Reason)
		}
	}
	const want = `__A-2 connect-__A running connect_json own from-A_2_KAFKA_PASSWORD from-A_2_CONNECTION_PASSWORD
__a connect-../a paused json all from-KAFKA_PASSWORD from-A_CONNECTION_PASSWORD
a-b connect-a-b running json all from-KAFKA_PASSWORD from-A_B_CONNECTION_PASSWORD
a.b connect-a.b running json all from-KAFKA_PASSWORD from-A_B_CONNECTION_PASSWORD_2
mysql
own
reader`
	if text := strings.Join(got, "\n"); text != want {
		t.Errorf("got\n%s\nwant\n%s", text, want)
	}
}

func TestStrimzisResources(t *testing.T) {
	_, loaded := loadCluster(t, `---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnect
metadata: {name: main}
spec:
  bootstrapServers: b:1
  tls: {}
  authentication: {type: scram-sha-512, username: me}
  config: {value.converter: StringConverter}
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Secret, stringData: {password: hush}}
  - apiVersion: kafka.strimzi.io/v1beta2
    kind: KafkaConnector
    metadata: {name: a, labels: {strimzi.io/cluster: main}}
    spec:
      class: FileStreamSink
      state: paused
      config: {topics: 007, file: "${strimzienv:OUT}-${secrets:shop/files:name}"}
`, "")
	c := loaded.Connectors[0]
	if sasl := loaded.Kafka.SASL; loaded.Kafka.Brokers[0] != "b:1" || loaded.Kafka.TLS == nil || sasl.Mechanism != "SCRAM-SHA-512" || sasl.Username != "me" ||
		!c.Paused || c.Topics[0] != "007" || c.Value.Format != "string" || c.Sink.Config["dir"] != "from-OUT-from-A_NAME.d" {
		t.Errorf("got %+v\n%+v", loaded.Kafka, c)
	}
}

func TestStrimzisDefaults(t *testing.T) {
	_, loaded := loadCluster(t, `apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnect
metadata: {name: main, namespace: kafka}
spec: {bootstrapServers: "b:1", config: {value.converter.schemas.enable: false}}
---
kind: KafkaConnector
metadata: {name: a, labels: {strimzi.io/cluster: main}}
spec: {class: FileStreamSink, config: {topics: t}}
`, "")
	if c := loaded.Connectors[0]; c.Value.Format != "json" || loaded.KafkaOf(c).Brokers[0] != "b:1" {
		t.Errorf("got %+v", c)
	}
}
