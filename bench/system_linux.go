package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func dieWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// Fields of /proc/PID/stat, counted from the one after the name.
const (
	statParent       = 1
	statReapedUser   = 13
	statReapedSystem = 14
	statTick         = 10 * time.Millisecond
)

func statField(pid, field int) int {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	if field >= len(fields) {
		return 0
	}
	value, _ := strconv.Atoi(fields[field])
	return value
}

func (p *process) usage() (usage, error) {
	total, err := usageOf(p.Pid)
	if err != nil {
		return total, err
	}
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); pid > 0 && statField(pid, statParent) == p.Pid {
			child, err := usageOf(pid)
			if err != nil {
				return total, err
			}
			total = usage{total.cpu + child.cpu, total.childrenCPU + child.cpu, total.peakMiB + child.peakMiB}
		}
	}
	return total, err
}

func usageOf(pid int) (used usage, err error) {
	// The clock of clock_getcpuclockid is finer than the ticks in /proc.
	var spent unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &spent); err != nil {
		return used, fmt.Errorf("read the CPU clock of process %d: %w", pid, err)
	}
	used.cpu = time.Duration(spent.Nano()) + statTick*time.Duration(statField(pid, statReapedUser)+statField(pid, statReapedSystem))
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return used, err
	}
	_, peak, _ := strings.Cut(string(text), "VmHWM:")
	_, err = fmt.Sscan(peak, &used.peakMiB)
	used.peakMiB /= 1024
	return used, err
}

// watchRenames calls renamed for each file that is renamed into dir, until the
// trial ends.
func (t *trial) watchRenames(dir string, renamed func(name string)) error {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return err
	}
	events := os.NewFile(uintptr(fd), "inotify")
	t.later(func() { events.Close() })
	if _, err := unix.InotifyAddWatch(fd, dir, unix.IN_MOVED_TO); err != nil {
		return err
	}
	go func() {
		buffer := make([]byte, 256<<10)
		for n, err := events.Read(buffer); err == nil; n, err = events.Read(buffer) {
			for rest := buffer[:n]; len(rest) > 0; {
				mask, end := binary.NativeEndian.Uint32(rest[4:]), unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(rest[12:])
				if mask&unix.IN_Q_OVERFLOW != 0 {
					t.fail(errors.New("too many files to watch; raise fs.inotify.max_queued_events"))
				} else if mask&unix.IN_MOVED_TO != 0 {
					renamed(unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:end]))
				}
				rest = rest[end:]
			}
			// Events gather meanwhile, so the watcher wakes seldom.
			time.Sleep(2 * time.Millisecond)
		}
	}()
	return nil
}
