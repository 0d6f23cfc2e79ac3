package process

import (
	"os/exec"
	"syscall"
)

// guard does the job of Linux's parent-death signal on other systems. It starts a shell in the
// plugin's process group, which reads a pipe from the worker. When the worker dies or calls
// release, the pipe closes and the shell kills the group.
//
// If the shell cannot start, the plugin can still notice that its stdin has closed.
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
