package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func dieWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// tick is the unit of CPU times in /proc.
const tick = 10 * time.Millisecond

func (p *process) usage() (usage, error) {
	total, err := usageOf(p.Pid)
	if err != nil {
		return total, err
	}
	for _, pid := range descendants(p.Pid) {
		child, err := usageOf(pid)
		if err != nil {
			return total, err
		}
		shared := sharedMiB(pid)
		total.cpu, total.childrenCPU = total.cpu+child.cpu, total.childrenCPU+child.cpu
		total.peakMiB, total.sharedMiB = total.peakMiB+child.peakMiB-shared, total.sharedMiB+shared
	}
	return total, nil
}

func descendants(root int) []int {
	children := map[int][]int{}
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		stat, _ := proc.Stat() // it may have ended
		children[stat.PPID] = append(children[stat.PPID], proc.PID)
	}
	found := children[root]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}

// sharedMiB is how much of the frames' memory a plugin has touched. The worker
// wrote each of those pages first, and keeps them.
func sharedMiB(pid int) (total float64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps", pid))
	for _, mapping := range strings.Split(string(text), "/memfd:holdfast-frames")[1:] {
		var kiB float64
		_, resident, _ := strings.Cut(mapping, "\nRss:")
		_, _ = fmt.Sscan(resident, &kiB)
		total += kiB / 1024
	}
	return total
}

func usageOf(pid int) (used usage, err error) {
	// The clock of clock_getcpuclockid is finer than the ticks in /proc.
	var spent unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &spent); err != nil {
		return used, fmt.Errorf("read the CPU clock of process %d: %w", pid, err)
	}
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return used, err
	}
	stat, statErr := proc.Stat()
	status, statusErr := proc.NewStatus()
	used.cpu = time.Duration(spent.Nano()) + tick*time.Duration(stat.CUTime+stat.CSTime)
	used.peakMiB = float64(status.VmHWM) / (1 << 20)
	return used, errors.Join(statErr, statusErr)
}

// resetPeak lowers the process's peak of memory to what it has now.
func (p *process) resetPeak() error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.Pid), []byte("5"), 0)
}

// compilerTime is the CPU that a JVM's JIT threads have used.
func (p *process) compilerTime() (total time.Duration) {
	threads, _ := procfs.AllThreads(p.Pid)
	for _, thread := range threads {
		if stat, _ := thread.Stat(); strings.Contains(stat.Comm, "CompilerThre") {
			total += tick * time.Duration(stat.UTime+stat.STime)
		}
	}
	return total
}

// dirtyPages counts a file's pages that have yet to reach the disk. It is 0 where
// the kernel cannot tell, as before Linux 6.5.
func dirtyPages(file *os.File) uint64 {
	var pages unix.Cachestat_t
	_ = unix.Cachestat(uint(file.Fd()), &unix.CachestatRange{}, &pages, 0)
	return pages.Dirty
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
