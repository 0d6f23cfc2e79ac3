//go:build real

package project

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// These need make and tar, and link every binary again.

func checkInstalled(t *testing.T, holdfast string) {
	t.Helper()
	listed := run(t, t.TempDir(), nil, holdfast, "plugins")
	for _, name := range shippedSinks {
		if !strings.Contains(listed, "holdfast-sink-"+name+")") {
			t.Errorf("%s is not among the plugins:\n%s", name, listed)
		}
	}
	runStarter(t, holdfast)
}

func TestRealMakeInstall(t *testing.T) {
	prefix := t.TempDir()
	run(t, testenv.Root(), nil, "make", "install", "PREFIX="+prefix)
	checkInstalled(t, filepath.Join(prefix, "bin", "holdfast"))
}

func TestRealGoInstall(t *testing.T) {
	bin := t.TempDir()
	run(t, testenv.Root(), []string{"GOBIN=" + bin}, "go", "install", "./cmd/...")
	checkInstalled(t, filepath.Join(bin, "holdfast"))
}

func TestRealMakeDist(t *testing.T) {
	dist, name := t.TempDir(), "holdfast-v1.2.3-"+runtime.GOOS+"-"+runtime.GOARCH
	run(t, testenv.Root(), nil, "make", "dist", "DIST="+dist, "VERSION=v1.2.3", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	archive := name + ".tar.gz"
	if want := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, filepath.Join(dist, archive)))), archive); read(t, filepath.Join(dist, "SHA256SUMS")) != want {
		t.Errorf("SHA256SUMS does not say %s", want)
	}
	run(t, dist, nil, "tar", "-xzf", archive)
	holdfast := filepath.Join(dist, name, "holdfast")
	if version := run(t, dist, nil, holdfast, "version"); !strings.HasPrefix(version, "holdfast v1.2.3 ") {
		t.Errorf("holdfast version says %s", version)
	}
	checkInstalled(t, holdfast)
	t.Run("python", func(t *testing.T) { checkPythonOfArchive(t, filepath.Join(dist, name)) })
	checkGoOfArchive(t, filepath.Join(dist, name))
}

func checkPythonOfArchive(t *testing.T, archive string) {
	python, site := testenv.Require(t, "HOLDFAST_TEST_PYTHON"), t.TempDir()
	run(t, archive, nil, python, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, "./plugins/python")
	read(t, filepath.Join(site, "holdfast_sink", "py.typed"))
	env := []string{"PATH=" + filepath.Dir(python) + ":" + os.Getenv("PATH"), "PYTHONPATH=" + site}
	run(t, archive, env, "./holdfast", "plugins", "test", "examples/python-sink/holdfast-sink-lines", "--env", "PYTHONPATH", "--set", "dir="+t.TempDir())
}

// checkGoOfArchive deletes the archive's SDK before it builds, as a new module must not need it.
func checkGoOfArchive(t *testing.T, archive string) {
	const proto = "plugins/holdfast_sink.proto"
	if read(t, filepath.Join(archive, proto)) != read(t, filepath.Join(testenv.Root(), proto)) {
		t.Errorf("the archive has another %s", proto)
	}
	holdfast, workshop := filepath.Join(archive, "holdfast"), t.TempDir()
	run(t, workshop, nil, holdfast, "plugins", "new", "mydb")
	if err := os.RemoveAll(filepath.Join(archive, "sdk")); err != nil {
		t.Fatal(err)
	}
	source := filepath.Join(workshop, "holdfast-sink-mydb")
	if text := read(t, filepath.Join(source, "go.mod")); strings.Contains(text, testenv.Root()) {
		t.Errorf("the module needs the clone:\n%s", text)
	}
	write(t, filepath.Join(source, "typed.go"), `package main; import _ "`+module+`connectors/typed"`)
	run(t, source, nil, "go", "test", "./...")
	run(t, source, nil, "go", "build", "-o", archive, ".")

	stored := filepath.Join(workshop, "stored")
	write(t, filepath.Join(workshop, "holdfast.yaml"), fmt.Sprintf(`
kafka: {brokers: ["${KAFKA_BROKER}"]}
connectors: [{name: mine, topics: [orders], sink: {plugin: mydb, config: {path: %q}}}]`, stored))
	moveOneRecord(t, workshop, "holdfast-mine", holdfast, "run")
	if !strings.Contains(read(t, stored), `"topic":"orders"`) {
		t.Errorf("the plugin stored %q", read(t, stored))
	}
}
