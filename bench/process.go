package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"
)

// process is a program that a trial started, with its children.
type process struct {
	*os.Process
	started  time.Time
	exited   chan error
	stopping atomic.Bool
}

// usage is what a process and its children have used so far. The peak is the
// sum of their own peaks of resident memory, the programs' pages included, with
// the memory that a worker shares with its plugins counted once.
type usage struct {
	cpu, childrenCPU   time.Duration
	peakMiB, sharedMiB float64
}

// start runs a command until the trial ends, and fails the trial if it exits
// unasked.
func (t *trial) start(command *exec.Cmd) *process {
	logFile := must(os.CreateTemp(t.dir, "log"))
	defer logFile.Close()
	command.Stdout, command.Stderr = logFile, logFile
	dieWithParent(command)
	settleDisk()
	p := &process{started: time.Now(), exited: make(chan error, 1)}
	check(command.Start())
	p.Process = command.Process
	go func() {
		defer close(p.exited)
		err := command.Wait()
		if err != nil || !p.stopping.Load() {
			text, _ := os.ReadFile(logFile.Name())
			err = fmt.Errorf("%s ended with %v:\n%s", filepath.Base(command.Path), command.ProcessState, text[max(len(text)-3000, 0):])
			t.fail(err)
		}
		p.exited <- err
	}()
	t.later(func() {
		_ = p.Kill() // it may be gone already
		<-p.exited
	})
	return p
}

// stop asks a process to end, and fails unless it does so cleanly.
func (t *trial) stop(p *process) {
	p.stopping.Store(true)
	check(p.Signal(syscall.SIGTERM))
	check(await(t, p.exited))
}

// cost turns the use of resources over a job into a sample.
func cost(records int, took time.Duration, used usage) sample {
	s := sample{
		rate: float64(records) / took.Seconds(), drainTime: milliseconds(took),
		cpu: float64(used.cpu) / float64(records), memory: used.peakMiB,
	}
	if used.childrenCPU > 0 {
		s[pluginCPU], s[sharedMemory] = float64(used.childrenCPU)/float64(records), used.sharedMiB
	}
	return s
}
