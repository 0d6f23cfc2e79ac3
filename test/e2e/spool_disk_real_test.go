//go:build real && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// spoolFiles returns paths to the files that a process has open in a spool, which have no other names.
func spoolFiles(pid int) (paths []string) {
	open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, path := range open {
		if target, _ := os.Readlink(path); strings.Contains(target, "/spool/holdfast-spool-") {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestRealFailingWritesToTheSpoolAreAnOutage(t *testing.T) {
	underBothGuarantees(t, 1, func(s *scene, delivery string) {
		w := s.start(tinyMemory, withSpool, largeBatches, toFiles, delivery)
		w.Await("c", "its partition", owns(1))
		limitFiles := func(size uint64) error {
			return unix.Prlimit(w.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil)
		}
		if err := limitFiles(500_000); err != nil {
			s.Fatal(err)
		}
		s.recovers(w, "file too large", func() error { return limitFiles(unix.RLIM_INFINITY) })
		_, metrics := w.Get("/metrics")
		if s.wantText("the metrics", metrics, "holdfast_spool_limit_bytes 6.7108864e+07"); strings.Contains(metrics, `spool_failures_total{connector="c"} 0`) {
			s.Error("no failure was counted")
		}
	})
}

func TestRealDamagedBytesAreFetchedAgain(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*os.File) error{
		"a changed byte": func(f *os.File) error { _, err := f.WriteAt([]byte("!"), 1<<20+10); return err },
		"a cut file":     func(f *os.File) error { return f.Truncate(1 << 20) },
	} {
		t.Run(name, func(t *testing.T) {
			underBothGuarantees(t, 1, func(s *scene, delivery string) {
				all := bulky("v", 0, largeBatch)
				s.produce(0, all[:700]...)
				w := s.start(tinyMemory, withSpool, largeBatches, toFiles, delivery, withDLQ, "restart: {initial: 10ms}")
				w.Await("c", "the records to be spooled", hasSpooled(700))
				file, err := os.OpenFile(spoolFiles(w.PID())[0], os.O_WRONLY, 0)
				if err != nil {
					s.Fatal(err)
				}
				defer file.Close()
				if err := damage(file); err != nil {
					s.Fatal(err)
				}
				s.produce(0, all[700:]...)
				s.awaitCommit(0, largeBatch)
				s.wantFiles(all)
				if t := w.Connector("c").Totals; t.SpoolDamaged != 1 || t.Restarts != 1 || t.DeadLettered != 0 {
					s.Errorf("it counts %d damaged reads, %d restarts and %d letters", t.SpoolDamaged, t.Restarts, t.DeadLettered)
				}
			})
		})
	}
}

func TestRealTheSpoolIsPrivateAndGivesItsSpaceBack(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, bulky("v", 0, 700)...)
	w := s.start(tinyMemory, withSpool, largeBatches, toFiles)
	plugin := w.Await("c", "the records to be spooled", hasSpooled(700)).Instances[0].PID
	for path, want := range map[string]os.FileMode{spoolFiles(w.PID())[0]: 0o600, filepath.Join(filepath.Dir(w.Config), "spool"): 0o700} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s is %v, with the error %v", path, info, err)
		}
	}
	// A plugin that starts now must not inherit the file, and keep its space after the worker has let go.
	_ = unix.Kill(plugin, unix.SIGKILL)
	plugin = w.Await("c", "a new plugin", func(c status.Connector) bool { return c.Instances[0].Up && c.Instances[0].PID != plugin }).Instances[0].PID
	if inherited := spoolFiles(plugin); len(inherited) > 0 {
		t.Errorf("the plugin has %v", inherited)
	}
	s.produce(0, bulky("v", 700, largeBatch)...)
	s.awaitCommit(0, largeBatch)
	testenv.Eventually(t, "the spool's file to be closed", func() bool { return len(spoolFiles(w.PID())) == 0 })
}
