//go:build real

package project

import (
	"crypto/sha256"
	"fmt"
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
}
