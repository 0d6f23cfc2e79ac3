package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	pluginVariable     = "BENCH_TEST_AS_PLUGIN"
	ownMiB, touchedMiB = 64, 24
)

// actAsPlugin touches memory of its own and a part of the frames', and then
// waits for its input to end.
func actAsPlugin() error {
	fd, err := unix.MemfdCreate("holdfast-frames", 0)
	if err != nil {
		return err
	}
	if err := unix.Ftruncate(fd, 2*touchedMiB<<20); err != nil {
		return err
	}
	frames, err := unix.Mmap(fd, 0, 2*touchedMiB<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return err
	}
	copy(frames[:touchedMiB<<20], bytes.Repeat([]byte{1}, ownMiB<<20))
	fmt.Println(os.Getpid())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func TestUsageCountsAGrandchildButNotItsSharedMemory(t *testing.T) {
	if os.Getenv(pluginVariable) != "" {
		if err := actAsPlugin(); err != nil {
			t.Fatal(err)
		}
		return
	}
	command := exec.Command("sh", "-c", `("$0" -test.run "$1"; true); true`, os.Args[0], t.Name())
	command.Env = append(os.Environ(), pluginVariable+"=1")
	input, _ := command.StdinPipe()
	answer, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		input.Close()
		_ = command.Wait()
	}()
	var pid int
	if _, err := fmt.Fscanln(bufio.NewReader(answer), &pid); err != nil {
		t.Fatal(err)
	}
	plugin, err := usageOf(pid)
	if err != nil || plugin.peakMiB < ownMiB+touchedMiB {
		t.Fatalf("the plugin used %+v; error: %v", plugin, err)
	}
	all, err := (&process{Process: command.Process}).usage()
	if err != nil || all.childrenCPU < plugin.cpu || all.sharedMiB != touchedMiB || all.peakMiB < plugin.peakMiB-touchedMiB || all.peakMiB >= plugin.peakMiB {
		t.Errorf("the plugin used %+v, and all together %+v; error: %v", plugin, all, err)
	}
}

func TestCompilerTimeCountsThreadsByTheirName(t *testing.T) {
	self := &process{Process: &os.Process{Pid: os.Getpid()}}
	if before := self.compilerTime(); before != 0 {
		t.Fatalf("with no compiler thread, it is %v", before)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := os.WriteFile("/proc/thread-self/comm", []byte("C2 CompilerThread0"), 0); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.WriteFile("/proc/thread-self/comm", []byte("bench.test"), 0) }()
	for deadline := time.Now().Add(time.Minute); self.compilerTime() == 0; {
		if time.Now().After(deadline) {
			t.Fatal("a busy compiler thread has used no CPU")
		}
	}
}

func TestAProcessThatDiesFailsItsArm(t *testing.T) {
	b := &bench{options: options{runs: 1, timeout: time.Minute}, scratch: t.TempDir()}
	r, err := b.runScenario(t.Context(), scenario{arms: []arm{{name: "a", run: func(run *trial) sample {
		run.start(exec.Command("sh", "-c", "echo out of luck; exit 3"))
		run.poll(time.Millisecond, func() bool { return false })
		return sample{rate: 1}
	}}}})
	if err != nil || !strings.Contains(r.Arms[0].Error, "exit status 3:\nout of luck") {
		t.Errorf("the results are %+v; error: %v", r.Arms, err)
	}
}
