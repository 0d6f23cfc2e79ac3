// Package process starts one plugin binary, connects to it and ends it.
package process

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	pluginrunner "github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/holdfast-sink/holdfast/plugins/internal/output"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/shared"
	"github.com/holdfast-sink/holdfast/plugins/internal/socket"
)

const (
	startTimeout = 30 * time.Second
	// exitTime is how long a plugin has to exit by itself.
	exitTime = 2 * time.Second
	// A socket's path has at most 103 bytes on macOS, and go-plugin adds 38.
	maxTempDir   = 60
	socketBuffer = 1 << 20
	// firstExtraFile is the descriptor after stderr.
	firstExtraFile = 3
)

// Starting the plugin again does not fix these errors, unless ErrNotPlugin came from a binary that
// was being replaced at that moment.
var (
	ErrNotPlugin = errors.New("did not start as a Holdfast plugin")
	ErrMismatch  = errors.New("is refused")
)

// Spec says what to run.
type Spec struct {
	Path string
	// SHA256, if set, is the binary's only acceptable checksum, in hex.
	SHA256 string
	Env    []string
	Relay  *output.Relay
}

// Process is a running plugin.
type Process struct {
	protocol.Client
	child  *child
	client *plugin.Client
	conn   *grpc.ClientConn
	frames *shared.Memory
	writes *socket.Client
}

// Start runs a plugin and connects to it. ctx covers only the start.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	if err := checkSum(spec); err != nil {
		return nil, err
	}
	spec.Relay.Hide(secretsIn(spec.Env))
	writes, theirs, err := socket.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p := &Process{frames: shared.New(), writes: writes}
	var socketDir string
	// The socket is removed as soon as the worker has connected. No other process can then connect
	// to it, and a killed worker leaves no file behind.
	defer func() { _ = os.RemoveAll(socketDir) }()

	p.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  protocol.Handshake(),
		Plugins:          plugin.PluginSet{},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		SkipHostEnv:      true,
		Logger:           hclog.NewNullLogger(),
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: tempDir()},
		GRPCDialOptions:  append(protocol.DialOptions(), grpc.WithContextDialer(p.dial)),
		RunnerFunc: func(_ hclog.Logger, template *exec.Cmd, dir string) (pluginrunner.Runner, error) {
			socketDir = dir
			level := protocol.LogLevelKey + "=" + spec.Relay.Level().String()
			err := p.launch(ctx, spec, slices.Concat(spec.Env, template.Env, []string{level}), dir, theirs)
			return runner{p.child}, err
		},
	})
	if _, err = p.client.Start(); err == nil {
		err = p.connect(ctx)
	}
	if err == nil {
		return p, nil
	}
	defer p.frames.Close()
	defer writes.Close()
	if socketDir == "" {
		return nil, fmt.Errorf("make a folder for the plugin's socket (set TMPDIR to a writable one): %w", err)
	}
	if p.child != nil {
		p.Kill("it failed to start")
		p.Release()
	}
	return nil, err
}

func (p *Process) launch(ctx context.Context, spec Spec, env []string, socketDir string, writes *os.File) error {
	files, offer := p.frames.Offer()
	files, offer = append(files, writes), append(offer, socket.Offer(writes, firstExtraFile+len(files)))
	c := newChild(spec.Path, append(env, offer...), spec.Relay)
	c.command.ExtraFiles = files
	if err := c.start(); err != nil {
		for _, transient := range []error{syscall.ETXTBSY, syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE} {
			if errors.Is(err, transient) {
				return err
			}
		}
		return fmt.Errorf("%s %w: %w; it must be executable, and built for this system", spec.Path, ErrNotPlugin, err)
	}
	p.child = c
	// A process that the plugin started may outlive it with the other end open.
	go func() {
		<-c.exited
		p.writes.Close()
	}()
	select {
	case <-c.gotHandshake:
		return checkHandshake(spec.Path, c.handshake, socketDir)
	case <-c.exited:
		if c.signalled() || c.handshake != nil {
			return fmt.Errorf("the plugin died as it started (%s)", c.exit())
		}
		return fmt.Errorf("%s %w: it ended without a handshake (%s)", spec.Path, ErrNotPlugin, c.exit())
	case <-time.After(startTimeout):
		return fmt.Errorf("%s %w: it gave no handshake in %s", spec.Path, ErrNotPlugin, startTimeout)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func checkHandshake(path string, handshake []string, socketDir string) error {
	version, network, address, transport := handshake[1], handshake[2], handshake[3], handshake[4]
	switch {
	case version != strconv.Itoa(protocol.Version):
		return fmt.Errorf("%s %w: it speaks plugin protocol %s and this worker speaks %d; use a plugin and a worker that match",
			path, ErrMismatch, version, protocol.Version)
	case transport != string(plugin.ProtocolGRPC):
		return fmt.Errorf("%s %w: its handshake must end in |grpc", path, ErrMismatch)
	case network != "unix" || filepath.Dir(address) != filepath.Clean(socketDir):
		return fmt.Errorf("%s %w: it must listen on a Unix socket in $%s", path, ErrMismatch, plugin.EnvUnixSocketDir)
	}
	return nil
}

func (p *Process) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { p.Kill("it did not accept a connection") })()
	connected, err := p.client.Client()
	if err != nil {
		return fmt.Errorf("connect to the plugin: %w", err)
	}
	p.conn = connected.(*plugin.GRPCClient).Conn
	p.Client = protocol.NewClient(p.conn, p.frames, p.writes)
	if !p.Alive(ctx) {
		return fmt.Errorf("the plugin died as it started (%s)", p.Exit())
	}
	return nil
}

func (p *Process) dial(ctx context.Context, _ string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", p.child.handshake[3])
	if err == nil {
		_ = conn.(*net.UnixConn).SetWriteBuffer(socketBuffer) // only for speed
	}
	return conn, err
}

func tempDir() string {
	if dir, err := filepath.Abs(os.TempDir()); err == nil && len(dir) <= maxTempDir && !strings.Contains(dir, "|") {
		return dir
	}
	return "/tmp"
}

func checkSum(spec Spec) error {
	if spec.SHA256 == "" {
		return nil
	}
	hash := sha256.New()
	file, err := os.Open(spec.Path)
	if err == nil {
		defer file.Close()
		_, err = io.Copy(hash, file)
	}
	if err != nil {
		return fmt.Errorf("%s %w: %w", spec.Path, ErrNotPlugin, err)
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); !strings.EqualFold(sum, spec.SHA256) {
		return fmt.Errorf("%s %w: its SHA-256 checksum is %s, not %s; restore the binary or update sink.sha256",
			spec.Path, ErrMismatch, sum, spec.SHA256)
	}
	return nil
}

// Alive reports whether the plugin answers a health check before ctx ends, and still has its
// socket. One that does not is killed, so after false the process has exited.
func (p *Process) Alive(ctx context.Context) bool {
	lost := p.writes.Lost()
	check := &grpc_health_v1.HealthCheckRequest{Service: plugin.GRPCServiceName}
	_, err := grpc_health_v1.NewHealthClient(p.conn).Check(ctx, check)
	if code := status.Code(err); code == codes.OK || code == codes.Unimplemented || code == codes.NotFound {
		if lost == nil {
			return true
		}
		p.Kill(lost.Error())
	}
	p.awaitExit(context.Background(), "the connection to it was lost")
	return false
}

func (p *Process) awaitExit(ctx context.Context, reason string) {
	select {
	case <-p.child.exited:
	case <-ctx.Done():
	case <-time.After(exitTime):
	}
	p.Kill(reason)
	<-p.child.exited
}

// Stop asks the process to exit, and kills it if it lingers.
func (p *Process) Stop(ctx context.Context) {
	_ = p.child.stdin.Close()
	p.awaitExit(ctx, "it did not exit when its stdin ended")
}

// Kill ends the process at once. The reason completes "killed because".
func (p *Process) Kill(reason string) { p.child.kill(reason) }

// Done is closed when the process has exited.
func (p *Process) Done() <-chan struct{} { return p.child.exited }

// Exit waits for Done, and returns the exit status with the line of stderr that best explains it.
func (p *Process) Exit() string { return p.child.exit() }

// PID returns the process's id.
func (p *Process) PID() int { return p.child.pid() }

// Release waits for Done, and frees the connection.
func (p *Process) Release() {
	<-p.child.exited
	p.client.Kill()
	p.frames.Close()
}
