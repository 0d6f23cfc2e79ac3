package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"
)

var errNoCommit = errors.New("this copy of the source does not have that commit; run git fetch --unshallow, or make a full clone")

// Release returns a folder with the worker and the plugins of an earlier
// commit, which are built once for each machine. Without that commit, as in a
// shallow clone, the test is skipped or, in CI, fails.
func Release(t testing.TB, commit string) (dir string) {
	t.Helper()
	dir, err := BuildRelease(commit)
	if errors.Is(err, errNoCommit) && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	return dir
}

// BuildRelease is [Release] for a program that is not a test.
func BuildRelease(commit string) (dir string, err error) {
	dir = filepath.Join(cache, fmt.Sprintf("release-%s-%s-%s", commit, runtime.GOOS, runtime.GOARCH))
	if err := buildRelease(commit, dir); err != nil {
		return "", fmt.Errorf("building the release %s: %w", commit, err)
	}
	return dir, nil
}

// buildRelease moves the binaries into place last, so dir is whole if it exists.
func buildRelease(commit, dir string) error {
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return err
	}
	unlock, err := lockedfile.MutexAt(dir + ".lock").Lock()
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := runIn(root, "git", "cat-file", "-e", commit+"^{commit}"); err != nil {
		return fmt.Errorf("%w\n%w", errNoCommit, err)
	}

	source := dir + ".source"
	if err := errors.Join(os.RemoveAll(source), os.Mkdir(source, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(source)
	archive, bin := filepath.Join(source, "source.tar"), filepath.Join(source, "bin")
	if err := runIn(root, "git", "archive", "--output", archive, commit); err != nil {
		return err
	}
	if err := runIn(source, "tar", "-xf", archive); err != nil {
		return err
	}
	if err := runIn(source, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin+"/", "./cmd/..."); err != nil {
		return err
	}
	return os.Rename(bin, dir)
}

func runIn(dir, name string, args ...string) error {
	command := exec.Command(name, args...)
	command.Dir, command.Env = dir, startEnv
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", name, args[0], err, output)
	}
	return nil
}
