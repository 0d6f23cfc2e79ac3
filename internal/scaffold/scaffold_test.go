package scaffold

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins"
)

func TestANewPluginBuildsElsewhereAndRuns(t *testing.T) {
	base := t.TempDir()
	module, pluginDir := filepath.Join(base, "my sink"), filepath.Join(base, "plugins")
	if err := New("my-db", module, ""); err != nil {
		t.Fatal(err)
	}
	for _, arguments := range [][]string{{"build", "-o", pluginDir + "/", "."}, {"test", "./..."}} {
		command := exec.Command("go", arguments...)
		command.Dir, command.Env = module, append(os.Environ(), "GOWORK=off", "GOPROXY=off")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("go %v: %v\n%s", arguments, err, output)
		}
	}

	binary, err := plugins.Find("my-db", []string{pluginDir})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	stored := filepath.Join(base, "records")
	sink := plugins.Start(plugins.Launch{Source: plugins.Binary(binary), Config: map[string]any{"path": stored}})
	frame := wire.Append(nil, &connectors.Record{Topic: "orders", Offset: 7, Value: []byte("hi")}, 0, 0)
	result := sink.Write(ctx, wire.Request{Frame: frame, Count: 1}, time.Minute)
	if err := sink.Close(ctx); err != nil || result.Verdict != wire.Delivered {
		t.Fatal(result, err)
	}
	if content, _ := os.ReadFile(stored); !strings.Contains(string(content), `"offset":7,"key":null,"value":"aGk="`) {
		t.Errorf("stored %q", content)
	}
}

func TestACloneWithASpaceInItsPath(t *testing.T) {
	link, module := filepath.Join(t.TempDir(), "my clone"), t.TempDir()
	if err := os.Symlink(testenv.Root(), link); err != nil {
		t.Fatal(err)
	}
	if err := New("x", module, link); err != nil {
		t.Fatal(err)
	}
	if content, _ := os.ReadFile(module + "/go.mod"); !strings.Contains(string(content), `=> "`+link+`"`) {
		t.Errorf("go.mod:\n%s", content)
	}
}

func TestAModuleKeepsItsOwnCopyOfAnArchivesSDK(t *testing.T) {
	archive, module := t.TempDir(), t.TempDir()
	sdk := fstest.MapFS{
		"sdk/go.mod": {Data: []byte("module " + sdkModule + "\ngo 1.26\n")}, "sdk/go.sum": {}, "sdk/connectors/sink.go": {Data: []byte("package connectors")},
	}
	if err := errors.Join(os.CopyFS(archive, sdk), New("x", module, archive)); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{"go.mod": "=> ./sdk\n", "sdk/connectors/sink.go": "package connectors", "README.md": "`sdk/` is a copy"} {
		if content, err := os.ReadFile(filepath.Join(module, file)); !strings.Contains(string(content), want) {
			t.Errorf("%s has %q: %v", file, content, err)
		}
	}
	if err := New("x", filepath.Join(archive, "sdk", "new"), archive); err == nil || !strings.Contains(err.Error(), "inside the SDK") {
		t.Errorf("got %v", err)
	}
}

func TestRefusals(t *testing.T) {
	occupied, absent := t.TempDir(), filepath.Join(t.TempDir(), "new")
	if err := os.WriteFile(occupied+"/go.mod", []byte("module other\ngo 1.26\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, noClone := searchAbove([]string{occupied, "", "github.com/trimmed/path"})
	for want, err := range map[string]error{
		"cannot name a plugin": New(`../"x`, absent, ""),
		"is not empty":         New("x", occupied, ""),
		"another module":       New("x", absent, occupied),
		"is not a clone":       New("x", absent, absent),
		"--source":             noClone,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := os.Stat(absent); err == nil {
		t.Error("a refusal left a folder behind")
	}
}
