//go:build chaos

package chaos

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

func commandLine(pid int) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return string(text)
}

// stat returns a process's state and its parent, which is 0 if it is gone.
func stat(pid int) (state string, parent int) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, _ = fmt.Sscan(string(text[bytes.LastIndexByte(text, ')')+1:]), &state, &parent)
	return state, parent
}

// children returns handles, which reach no later process with the same pid.
func children(of int, program string) (found []*os.Process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if _, parent := stat(pid); parent == of && strings.Contains(commandLine(pid), program) {
			if process, err := os.FindProcess(pid); err == nil {
				found = append(found, process)
			}
		}
	}
	return found
}

// alive is false also for a process that has ended and that nobody has reaped.
func alive(process *os.Process) bool {
	state, _ := stat(process.Pid)
	return state != "Z" && process.Signal(syscall.Signal(0)) == nil
}

// signalAll says whether the signal reached any of the processes.
func signalAll(signal syscall.Signal, processes ...*os.Process) (reached bool) {
	for _, process := range processes {
		reached = process.Signal(signal) == nil || reached
	}
	return reached
}
