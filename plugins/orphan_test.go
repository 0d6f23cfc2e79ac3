package plugins

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// actAsWorker prints its plugin's pid. On SIGTERM it flushes, and prints how
// that went.
func actAsWorker(plugin string) {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	ctx := context.Background()
	instance := Start(Launch{Source: Binary(plugin)})
	_, _ = instance.Ready(ctx)
	fmt.Println(instance.Status().PID)
	<-terminated
	result := instance.Write(ctx, request("", ""), patience)
	fmt.Println(result.Verdict == wire.Delivered, instance.Status().Restarts, instance.Close(ctx))
	syscall.Exit(0)
}

func startWorker(t *testing.T, plugin, tempDir string) (worker *exec.Cmd, pluginPID int, output *bufio.Reader) {
	worker = exec.Command(self().path)
	worker.Env = append(os.Environ(), "TEST_WORKER_OF="+plugin, "TMPDIR="+tempDir)
	worker.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, _ := worker.StdoutPipe()
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = worker.Process.Kill(), worker.Wait() })
	output = bufio.NewReader(stdout)
	if _, err := fmt.Fscanln(output, &pluginPID); err != nil || pluginPID == 0 {
		t.Fatalf("the worker has no plugin: %v", err)
	}
	return worker, pluginPID, output
}

// gone counts a zombie, as an orphan's new parent may never reap it.
func gone(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
}

func TestAFrozenPluginDiesWithItsWorkerAndLeavesNoFiles(t *testing.T) {
	tempDir, err := os.MkdirTemp("/tmp", "hf")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(tempDir)
	worker, pid, _ := startWorker(t, self().path, tempDir)
	_ = syscall.Kill(pid, syscall.SIGSTOP)
	_ = worker.Process.Kill()
	testenv.Eventually(t, "the plugin's death", func() bool { return gone(pid) })
	if left, _ := os.ReadDir(tempDir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAPluginBehindAWrapperDiesWithItsWorker(t *testing.T) {
	dir := t.TempDir()
	wrapper := script(t, fmt.Sprintf(`sh -c 'echo $$ > "$1"; exec "$0"' '%s' '%s/pid'; true`, self().path, dir))
	worker, _, _ := startWorker(t, wrapper, dir)
	var pid int
	text, _ := os.ReadFile(dir + "/pid")
	if _, err := fmt.Sscan(string(text), &pid); err != nil {
		t.Fatal(err)
	}
	_ = worker.Process.Kill()
	testenv.Eventually(t, "the plugin's death", func() bool { return gone(pid) })
}

func TestSignalsLeaveThePluginAbleToFlush(t *testing.T) {
	worker, pid, output := startWorker(t, self().path, t.TempDir())
	// systemd signals every process of the unit, whatever its group.
	_ = syscall.Kill(pid, syscall.SIGINT)
	_ = syscall.Kill(pid, syscall.SIGTERM)
	_ = syscall.Kill(-worker.Process.Pid, syscall.SIGTERM)
	if line, _ := output.ReadString('\n'); line != "true 0 <nil>\n" {
		t.Errorf("delivered, restarts, close: %q", line)
	}
}

func script(t *testing.T, body string) string {
	path := t.TempDir() + "/holdfast-sink-script"
	rewrite(t, path, body)
	return path
}

func rewrite(t *testing.T, path, body string) {
	if err := testenv.WriteExecutable(path+".new", "#!/bin/sh\n"+body+"\n"); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
}
