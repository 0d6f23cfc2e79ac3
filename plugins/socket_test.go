package plugins

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/socket"
)

// ownSocket finds the descriptor under which a plugin now holds the socket that it was offered.
func ownSocket() int {
	for fd := range 1024 {
		var stat syscall.Stat_t
		if syscall.Fstat(fd, &stat) == nil && strings.HasSuffix(os.Getenv(socket.EnvKey), fmt.Sprint(":", stat.Ino)) {
			return fd
		}
	}
	panic("the plugin has no socket")
}

// bequeathSocket starts a process that holds the socket and outlives the plugin, and returns its id.
func bequeathSocket() int {
	fd, _ := syscall.Dup(ownSocket())
	heir := exec.Command("sleep", "600")
	heir.ExtraFiles, heir.SysProcAttr = []*os.File{os.NewFile(uintptr(fd), "socket")}, &syscall.SysProcAttr{Setsid: true}
	if err := heir.Start(); err != nil {
		panic(err)
	}
	return heir.Process.Pid
}

func TestWritesTakeTheSocketOnlyIfThePluginHasIt(t *testing.T) {
	const onSocket, onStream = "socket.(*server)", "protocol.serveWrites"
	behind := func(redirection string) Source {
		return Binary(script(t, "fd=${"+socket.EnvKey+"%%:*}; eval \"exec $fd"+redirection+"\"; exec '"+self().path+"'"))
	}
	for name, test := range map[string]struct {
		source Source
		way    string
	}{
		"offered":     {self(), onSocket},
		"not offered": {withoutSocket(t), onStream},
		"reused":      {behind("</dev/null"), onStream},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, openRig(t, Launch{Source: test.source}).do("stack", ""), wire.Rejected, test.way)
		})
	}
}

func TestAPluginThatLosesItsSocketIsReplaced(t *testing.T) {
	r := openRig(t, Launch{Source: self()})
	expect(t, r.do("sever", ""), wire.Crashed, "its socket for writes was lost")
	expect(t, r.do("", ""), wire.Delivered)
}

func TestACrashIsSeenWhileAnotherProcessHoldsTheSocket(t *testing.T) {
	r := openRig(t, Launch{Source: self()})
	heir, err := strconv.Atoi(r.do("bequeath", "").Message)
	if err != nil || heir <= 0 {
		t.Fatal(heir, err)
	}
	defer func() { _ = syscall.Kill(heir, syscall.SIGKILL) }()
	expect(t, r.Write(within(t), request("exit", ""), patience), wire.Crashed, "exit status 3")
}

func TestASchemaThatAppearsLaterIsDefinedToo(t *testing.T) {
	schemas := &wire.Schemas{}
	r := openRig(t, Launch{Source: InProcess(scripted()), Schemas: schemas})
	for _, name := range []string{"first", "first", "second", "first", "third"} {
		record := connectors.Record{Key: []byte("echo"), ValueSchema: &connectors.Schema{Type: connectors.TypeStruct, Name: name}}
		req, err := NewRequest(&connectors.Batch{Records: []connectors.Record{record}}, schemas)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, r.Write(t.Context(), req, patience), wire.Rejected, name)
	}
}
