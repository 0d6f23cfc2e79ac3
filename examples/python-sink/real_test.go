//go:build real

package pythonsink_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/plugins/sinktest"
)

const holdLock = `
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], timeout=60)
db.execute("BEGIN IMMEDIATE")
print(flush=True)
sys.stdin.read()
`

func TestRealPythonSinkPassesEveryCheck(t *testing.T) {
	python := testenv.Require(t, "HOLDFAST_TEST_PYTHON")
	database := filepath.Join(t.TempDir(), "records.db")
	t.Setenv("PATH", filepath.Dir(python)+":"+os.Getenv("PATH"))
	t.Setenv("DATABASE", database)

	results := sinktest.Check(t.Context(), "./holdfast-sink-sqlite", sinktest.Options{
		Config:   map[string]any{"path": database},
		Env:      []string{"PYTHONPYCACHEPREFIX=" + t.TempDir()},
		ReadBack: sinktest.Command(`python3 read_back.py "$DATABASE"`),
		Stall: func() func() {
			locker := exec.Command(python, "-c", holdLock, database)
			stdin, _ := locker.StdinPipe()
			stdout, _ := locker.StdoutPipe()
			if err := locker.Start(); err != nil {
				t.Fatal(err)
			}
			if _, err := stdout.Read(make([]byte, 1)); err != nil {
				t.Errorf("the database was not locked: %v", err)
			}
			return func() { _, _ = stdin.Close(), locker.Wait() }
		},
	})
	for _, result := range results {
		// Nothing makes SQLite reject many records.
		needsRejections := result.Check == "mended_destination" || result.Check == "pieces_many_rejections"
		if result.Verdict == sinktest.Failed || result.Verdict == sinktest.Skipped && !needsRejections {
			t.Errorf("%+v", result)
		}
	}
}
