package testenv

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Lake is a test's own namespace in Apache Iceberg's REST catalog.
type Lake struct {
	URL       string // of the catalog, without /v1
	Namespace string
	Location  string // under which the namespace's tables lie
	// S3 has Iceberg's properties for reaching the tables. It is empty for local files.
	S3 map[string]string

	t testing.TB
}

// LocalLake makes a namespace whose tables lie in a temporary folder.
func LocalLake(t testing.TB) *Lake {
	t.Helper()
	return newLake(t, "file://"+t.TempDir(), nil)
}

// S3Lake makes a namespace whose tables lie on the S3 test server.
func S3Lake(t testing.TB) *Lake {
	t.Helper()
	return newLake(t, "s3://"+Require(t, "HOLDFAST_TEST_S3_BUCKET"), map[string]string{
		"s3.endpoint":          Require(t, "HOLDFAST_TEST_S3"),
		"s3.region":            "us-east-1",
		"s3.access-key-id":     Require(t, "HOLDFAST_TEST_S3_ACCESS_KEY"),
		"s3.secret-access-key": Require(t, "HOLDFAST_TEST_S3_SECRET_KEY"),
	})
}

func newLake(t testing.TB, parent string, s3 map[string]string) *Lake {
	t.Helper()
	name := "lake_" + strings.ToLower(rand.Text()[:10])
	l := &Lake{URL: Require(t, "HOLDFAST_TEST_ICEBERG"), Namespace: name, Location: parent + "/" + name, S3: s3, t: t}
	body, err := json.Marshal(map[string]any{"namespace": []string{name}, "properties": map[string]string{"location": l.Location}})
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.Post(l.URL+"/v1/namespaces", "application/json", bytes.NewReader(body))
	if err != nil {
		t.Fatalf("making a namespace: %v", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("making a namespace: %s", response.Status)
	}
	return l
}

// Python runs a script and returns its standard output. The script finds
// pyiceberg's client in the variable catalog, and the namespace in namespace.
func (l *Lake) Python(script string, args ...string) []byte {
	l.t.Helper()
	const prelude = `import json, sys
from pyiceberg.catalog.rest import RestCatalog
catalog = RestCatalog("test", uri=sys.argv.pop(1), **(json.loads(sys.argv.pop(1)) or {}))
namespace = sys.argv.pop(1)
`
	properties, err := json.Marshal(l.S3)
	if err != nil {
		l.t.Fatal(err)
	}
	args = slices.Concat([]string{"-c", prelude + script, l.URL, string(properties), l.Namespace}, args)
	command := exec.CommandContext(l.t.Context(), Require(l.t, "HOLDFAST_TEST_PYTHON"), args...)
	var stderr bytes.Buffer
	command.Env, command.Stderr = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true"), &stderr
	output, err := command.Output()
	if err != nil {
		l.t.Fatalf("running pyiceberg: %v\n%s%s", err, output, &stderr)
	}
	return output
}
