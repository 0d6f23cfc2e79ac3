package cli

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

func outputOf(t *testing.T, args ...string) (code int, output string) {
	var text strings.Builder
	return execute(t.Context(), supervisor.Setup{}, args, &text, &text), text.String()
}

func inFolderWith(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := testenv.WriteExecutable(name, text); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAPinnedPluginIsNeverRunUnchecked(t *testing.T) {
	ran := filepath.Join(t.TempDir(), "ran")
	inFolderWith(t, map[string]string{
		"holdfast-sink-x": "#!/bin/sh\ntouch '" + ran + "'\n",
		"holdfast.yaml": `
plugins: {dirs: [.]}
connectors:
  - {name: a, topics: [a], sink: {plugin: x, sha256: ` + strings.Repeat("ab", 32) + `}}
  - {name: b, topics: [b], sink: {plugin: x}}`,
	})
	for command, want := range map[string]int{"plugins": exitFailed, "schema": 0} {
		code, output := outputOf(t, command)
		if _, err := os.Stat(ran); err == nil || code != want {
			t.Errorf("%s: exit code %d, ran the binary: %v\n%.300s", command, code, err == nil, output)
		}
	}
}

func TestMistakesGetTheirExitCodeAndRemedy(t *testing.T) {
	inFolderWith(t, map[string]string{"in.properties": "name=a\ntopics=a\nconnector.class=FileStreamSink\nx\\u001bc=1"})
	for line, want := range map[string]struct {
		code int
		text string
	}{
		"plugins absent":                       {exitUsage, "no plugin"},
		"plugins new Capital":                  {exitUsage, "lower-case"},
		"plugins test file":                    {exitUsage, "give the path"},
		"plugins test x --set a=1 --set a.b=2": {exitUsage, "keep one"},
		"plugins test x --set a.b=1 --set a=2": {exitUsage, "keep one"},
		"plugins test x --set a..b=1":          {exitUsage, "empty name"},
		"dlq lsit":                             {exitUsage, "unknown command"},
		"init -c absent/a.yaml":                {exitFailed, "name another file"},
		"import in.properties":                 {0, "blocked: x"},
	} {
		code, output := outputOf(t, strings.Fields(line)...)
		if code != want.code || !strings.Contains(output, want.text) || strings.Contains(output, "\x1b") {
			t.Errorf("%s: exit code %d, output %q", line, code, output)
		}
	}
}

func TestASettingThatOnlyStartsAsJSONStaysWhole(t *testing.T) {
	tree, err := parseSettings([]string{"name=[1]-{topic}"})
	if err != nil || tree["name"] != "[1]-{topic}" {
		t.Errorf("got %v, %v", tree, err)
	}
}

func TestDotsInASettingsKeyNest(t *testing.T) {
	tree, err := parseSettings([]string{"auth.basic.username=a.b", "auth.basic.password=c=d", `headers={"x.y":"z"}`, "headers.w=v"})
	want := map[string]any{
		"auth":    map[string]any{"basic": map[string]any{"username": options.Literal("a.b"), "password": options.Literal("c=d")}},
		"headers": map[string]any{"x.y": "z", "w": options.Literal("v")},
	}
	if err != nil || !reflect.DeepEqual(tree, want) {
		t.Errorf("got %v, %v", tree, err)
	}
}

func TestTheVersionFlagSaysWhatTheCommandDoes(t *testing.T) {
	_, want := outputOf(t, "version")
	if _, got := outputOf(t, "--version"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestValidateReportsEachTLSMistakeOnce(t *testing.T) {
	for section, want := range map[string]string{
		"admin: {tls: {cert_file: absent.pem, key_file: k}}": "absent.pem",
		"admin: {tls: {cert_file: c}}":                       "key_file: is required",
		"kafka: {tls: {cert_file: c}}":                       "key_file: is required",
	} {
		inFolderWith(t, map[string]string{"holdfast.yaml": section})
		code, output := outputOf(t, "validate")
		if code != exitUsage || !strings.Contains(output, want) || strings.Count(output, ".tls") != 1 {
			t.Errorf("%s: exit code %d, output %q", section, code, output)
		}
	}
}
