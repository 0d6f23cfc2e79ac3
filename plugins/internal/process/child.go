package process

import (
	"context"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/holdfast-sink/holdfast/internal/collector"
	"github.com/holdfast-sink/holdfast/plugins/internal/output"
)

// drainTime limits the wait for a plugin's output after it exits. A process that it started may
// have left its process group, and still hold the pipes open.
const drainTime = time.Second

// The pattern is not anchored at the start, because the plugin may have printed something without a
// newline just before its handshake.
var handshakePattern = regexp.MustCompile(`1\|(\d+)\|(unix|tcp)\|([^|]+)\|?([^|]*).*$`)

// child is a plugin's operating system process. Its output goes to the relay, and go-plugin sees
// only the handshake.
type child struct {
	command *exec.Cmd
	relay   *output.Relay
	stdin   *os.File

	gotHandshake chan struct{}
	// handshake is the whole line, followed by its version, network, address and protocol.
	handshake []string

	exited chan struct{}
	// lastWords is set when exited is closed.
	lastWords string

	mu         sync.Mutex
	reaped     bool
	killReason string
}

func newChild(path string, env []string, relay *output.Relay) *child {
	return &child{
		command:      &exec.Cmd{Path: path, Args: []string{path}, Env: env, SysProcAttr: attributes()},
		relay:        relay,
		gotHandshake: make(chan struct{}),
		exited:       make(chan struct{}),
	}
}

// start runs the process, in a process group of its own.
func (c *child) start() error {
	var ours, theirs [3]*os.File
	defer closeAll(&theirs)
	for i := range ours {
		reader, writer, err := os.Pipe()
		if err != nil {
			closeAll(&ours)
			return err
		}
		ours[i], theirs[i] = reader, writer
	}
	ours[0], theirs[0] = theirs[0], ours[0]
	c.stdin = ours[0]
	c.command.Stdin, c.command.Stdout, c.command.Stderr = theirs[0], theirs[1], theirs[2]

	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the thread that started the child ends. Locking
		// the thread keeps any other goroutine from taking it and ending it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := c.command.Start()
		started <- err
		if err == nil {
			c.watch(ours[1], ours[2])
			close(c.exited)
		}
		closeAll(&ours)
	}()
	return <-started
}

func closeAll(files *[3]*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func (c *child) watch(stdout, stderr *os.File) {
	if !kernelKillsOrphans {
		defer guard(c.pid())()
	}
	var readers sync.WaitGroup
	readers.Go(func() { output.Lines(stdout, c.onStdout) })
	readers.Go(func() { output.Lines(stderr, c.relay.Stderr) })

	collector.BeforeBlocking()
	_ = c.command.Wait() // the status is in ProcessState
	c.mu.Lock()
	_ = syscall.Kill(-c.pid(), syscall.SIGKILL) // any processes that it started
	c.reaped = true
	c.mu.Unlock()

	deadline := time.Now().Add(drainTime)
	_, _ = stdout.SetReadDeadline(deadline), stderr.SetReadDeadline(deadline)
	readers.Wait()
	c.lastWords = c.relay.LastWords()
}

func (c *child) onStdout(line string) {
	if c.handshake == nil {
		if match := handshakePattern.FindStringSubmatch(line); match != nil {
			c.handshake = match
			close(c.gotHandshake)
			line = strings.TrimSuffix(line, match[0])
		}
	}
	if line != "" {
		c.relay.Stdout(line)
	}
}

func (c *child) pid() int { return c.command.Process.Pid }

// kill ends the process and its group. The first reason given is the one kept.
func (c *child) kill(reason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reaped {
		return
	}
	if c.killReason == "" {
		c.killReason = reason
	}
	_ = syscall.Kill(-c.pid(), syscall.SIGKILL)
	_ = c.command.Process.Kill() // in case it left its group
}

// exit says how the process ended, once it has.
func (c *child) exit() string {
	<-c.exited
	text := c.command.ProcessState.String()
	if c.killReason != "" && c.signalled() {
		text = "killed because " + c.killReason
	}
	if c.lastWords != "" {
		text += ": " + c.lastWords
	}
	return text
}

func (c *child) signalled() bool { return !c.command.ProcessState.Exited() }

// runner implements go-plugin's Runner for a child that has already given its handshake.
type runner struct{ *child }

func (runner) Start(context.Context) error     { return nil }
func (runner) Diagnose(context.Context) string { return "" }
func (r runner) Name() string                  { return r.command.Path }
func (r runner) ID() string                    { return strconv.Itoa(r.pid()) }
func (runner) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }

func (r runner) Stdout() io.ReadCloser {
	return io.NopCloser(strings.NewReader(r.handshake[0] + "\n"))
}

func (r runner) Wait(context.Context) error {
	<-r.exited
	return nil
}

func (r runner) Kill(context.Context) error {
	r.kill("the connection to it failed")
	return nil
}

func (runner) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (runner) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
