package testenv

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// These are read before any test can change its directory or environment.
var (
	root        = findRoot()
	cache       = cacheDir()
	binaryCache = filepath.Join(cache, "test-bin")
	startEnv    = os.Environ()
)

var builds sync.Map // of package to func() (string, error)

// Root returns the module's folder.
func Root() string { return root }

func findRoot() string {
	start, _ := os.Getwd()
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return start
}

func cacheDir() string {
	user, _ := os.UserCacheDir()
	return cmp.Or(os.Getenv("HOLDFAST_CACHE"), filepath.Join(cmp.Or(user, os.TempDir()), "holdfast"))
}

// Binary returns the executable of a main package such as "./cmd/holdfast",
// relative to [Root] and named after its folder. One in HOLDFAST_TEST_BIN is
// used as it is. The others are built once per test process, side by side.
func Binary(t testing.TB, pkg string) string {
	t.Helper()
	if dir := os.Getenv("HOLDFAST_TEST_BIN"); dir != "" {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(root, dir)
		}
		if binary, err := exec.LookPath(filepath.Join(dir, path.Base(pkg))); err == nil {
			return binary
		}
	}
	once, _ := builds.LoadOrStore(path.Clean(pkg), sync.OnceValues(func() (string, error) { return build(pkg) }))
	binary, err := once.(func() (string, error))()
	if err != nil {
		t.Fatalf("building %s: %v", pkg, err)
	}
	return binary
}

// build keeps one output for all processes, which Go links again only if it is stale. Go sets its
// time all the same, and a reload would take that for a new plugin. So each process runs a hard link to a copy.
func build(pkg string) (string, error) {
	own, err := processDir()
	if err != nil {
		return "", err
	}
	name := path.Base(pkg)
	latest := filepath.Join(binaryCache, "latest", name)
	unlock, err := lockedfile.MutexAt(latest + ".lock").Lock()
	if err != nil {
		return "", err
	}
	defer unlock()

	if err := runIn(root, "go", "build", "-buildvcs=false", "-o", latest, pkg); err != nil {
		return "", err
	}
	if err := copyIfChanged(latest, latest+".copy"); err != nil {
		return "", err
	}
	binary := filepath.Join(own, name)
	return binary, os.Link(latest+".copy", binary)
}

// copyIfChanged makes a new file, so that links to the old copy keep their content.
func copyIfChanged(from, to string) error {
	content, err := os.ReadFile(from)
	if old, _ := os.ReadFile(to); err != nil || bytes.Equal(old, content) {
		return err
	}
	return errors.Join(os.RemoveAll(to), WriteExecutable(to, string(content)))
}

// processDir makes this process's folder, and removes those of ended processes.
var processDir = sync.OnceValues(func() (string, error) {
	entries, _ := os.ReadDir(binaryCache)
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && (pid == os.Getpid() || ended(pid)) {
			_ = os.RemoveAll(filepath.Join(binaryCache, entry.Name()))
		}
	}
	own := filepath.Join(binaryCache, strconv.Itoa(os.Getpid()))
	return own, errors.Join(os.MkdirAll(own, 0o755), os.MkdirAll(filepath.Join(binaryCache, "latest"), 0o755))
})

func ended(pid int) bool {
	process, err := os.FindProcess(pid)
	if err != nil {
		return true
	}
	defer func() { _ = process.Release() }()
	return errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

// WriteExecutable writes a file that a test will run. No process may start
// meanwhile: for a moment it would hold the file open for writing too, and
// running the file would then fail with "text file busy".
func WriteExecutable(path, content string) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, []byte(content), 0o700)
}
