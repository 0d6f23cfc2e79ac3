package connectimport

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-sink/holdfast/internal/options"
)

var (
	kindInYAML = regexp.MustCompile(`(?m)^[\s-]*["']?kind["']?\s*:\s+["']?(Kafka\w*|List)\b`)
	lineInYAML = regexp.MustCompile(`line \d+`)
)

func readYAML(text string) ([]definition, error) {
	var documents []any
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var root yaml.Node
		var document any
		err := decoder.Decode(&root)
		if errors.Is(err, io.EOF) {
			return definitionsIn(documents)
		}
		if err == nil {
			keepSpelling(&root)
			err = root.Decode(&document)
		}
		if err != nil {
			// The rest of the library's message may quote a value.
			return nil, fmt.Errorf("%s: not valid YAML; indent with spaces, give each key once, and render a Helm template first",
				cmp.Or(lineInYAML.FindString(err.Error()), "line 1"))
		}
		documents = append(documents, document)
	}
}

// keepSpelling makes every scalar text, so that 007 and 1.10 stay as they are written.
func keepSpelling(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && node.Tag != "!!null" && node.Tag != "!!merge" {
		node.Tag = "!!str"
	}
	for _, child := range node.Content {
		keepSpelling(child)
	}
}

func textAt(value any, keys ...string) string {
	text, _ := options.Text(at(value, keys...))
	return text
}

// strimziConnector reads a KafkaConnector. Its worker is the KafkaConnect among resources that its label names.
func strimziConnector(resource map[string]any, resources []map[string]any) definition {
	spec := resource["spec"]
	var d definition
	d.settings, d.problem = settingsOf(at(spec, "config"))
	d.settings["name"], d.settings["connector.class"] = textAt(resource, "metadata", "name"), textAt(spec, "class")
	if tasks := textAt(spec, "tasksMax"); tasks != "" {
		d.settings["tasks.max"] = tasks
	}
	if state := at(spec, "state"); state != nil {
		d.paused = isPaused(state)
	} else {
		d.paused = strings.EqualFold(textAt(spec, "pause"), "true")
	}
	fields, _ := spec.(map[string]any)
	for key := range fields {
		if !strimziFields.MatchString(key) {
			d.settings["spec."+key] = "" // so it blocks, as any unknown setting does
		}
	}
	for _, other := range resources {
		// A resource with no namespace gets the one that the file is applied to.
		ours, theirs := textAt(resource, "metadata", "namespace"), textAt(other, "metadata", "namespace")
		if other["kind"] == "KafkaConnect" && textAt(other, "metadata", "name") == textAt(resource, "metadata", "labels", "strimzi.io/cluster") &&
			(ours == theirs || d.worker == nil && (ours == "" || theirs == "")) {
			d.worker = strimziWorker(other["spec"])
		}
	}
	return d
}

var strimziFields = regexp.MustCompile(`^(class|tasksMax|autoRestart|version|config|pause|state|listOffsets|alterOffsets)$`)

func strimziWorker(spec any) map[string]string {
	worker, _ := settingsOf(at(spec, "config"))
	worker["bootstrap.servers"] = textAt(spec, "bootstrapServers")
	for _, key := range []string{"key.converter", "value.converter"} {
		worker[key] = cmp.Or(worker[key], "JsonConverter") // Strimzi's default
	}
	protocol := "PLAINTEXT"
	if at(spec, "tls") != nil {
		protocol = "SSL"
	}
	if at(spec, "tls", "trustedCertificates") != nil {
		worker["ssl.truststore.type"], worker["ssl.truststore.location"] = "PEM", "${env:KAFKA_CA_FILE}"
	}
	switch kind := strings.ToUpper(textAt(spec, "authentication", "type")); kind {
	case "":
	case "TLS":
		worker["ssl.keystore.type"], worker["ssl.keystore.location"] = "PEM", "${env:KAFKA_CERT_AND_KEY_FILE}"
	default:
		protocol, worker["sasl.mechanism"] = "SASL_"+protocol, strings.Replace(kind, "OAUTH", "OAUTHBEARER", 1)
		worker["sasl.jaas.config"] = fmt.Sprintf("username=%q", textAt(spec, "authentication", "username"))
	}
	worker["security.protocol"] = protocol
	return worker
}
