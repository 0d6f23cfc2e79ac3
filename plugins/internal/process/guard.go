package process

import (
	"os/exec"
	"syscall"
)

// guard stands in for Linux's parent-death signal. It puts a shell in a
// plugin's process group, which kills that group when its pipe from the worker
// ends. release ends the pipe on purpose.
//
// If the shell cannot start, the plugin still has the end of its own stdin.
func guard(group int) (release func()) {
	shell := exec.Command("/bin/sh", "-c", `trap '' HUP INT TERM; read -r line; kill -s KILL 0`)
	shell.Env = []string{}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	pipe, err := shell.StdinPipe()
	if err != nil || shell.Start() != nil {
		return func() {}
	}
	return func() {
		_ = pipe.Close()
		_ = shell.Wait()
	}
}
