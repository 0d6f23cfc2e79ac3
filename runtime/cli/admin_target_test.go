package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyTheAdminSectionMatters(t *testing.T) {
	const section = "admin:\n  # a comment\n\n  listen: 127.0.0.1:1\n  token: t\n"
	for name, c := range map[string]struct{ file, address, variable, want string }{
		"other errors":        {file: section + "kafka: {brokers: ['${UNSET_IN_TEST}']}\nconnectrs: []", want: "http://127.0.0.1:1 t"},
		"broken YAML":         {file: "kafka: [\n" + section + "connectors: {{", want: "http://127.0.0.1:1 t"},
		"broken, with CRLF":   {file: strings.ReplaceAll(section+"x: [", "\n", "\r\n"), want: "http://127.0.0.1:1 t"},
		"broken, no section":  {file: "connectors: [", want: "http://127.0.0.1:8083 "},
		"broken, inside JSON": {file: `{"admin": {"listen": ":1"}, `, want: "holdfast.yaml:"},
		"a wildcard":          {file: "admin: {listen: ':1', tls: {cert_file: c, key_file: '${UNSET_IN_TEST}'}}", want: "https://127.0.0.1:1 "},
		"off":                 {file: "admin: {listen: off}", want: "admin.listen is off"},
		"a misspelt key":      {file: "x: [\nadmin:\n  lisen: ':1'", want: "holdfast.yaml:3: admin.lisen"},
		"an unset token":      {file: "admin: {token: '${UNSET_IN_TEST}'}", want: "UNSET_IN_TEST is not set"},
		"a token given":       {file: "admin: {listen: ':1', token: '${UNSET_IN_TEST}'}", variable: "v", want: "http://127.0.0.1:1 v"},
		"only a read token":   {file: "admin: {listen: ':1', token: '${UNSET_IN_TEST}', read_token: r}", want: "http://127.0.0.1:1 r"},
		"an unset read token": {file: "admin: {listen: ':1', token: t, read_token: '${UNSET_IN_TEST}'}", want: "http://127.0.0.1:1 t"},
		"a read token given":  {file: "admin: {listen: ':1', token: t, read_token: r}", variable: "r", want: "http://127.0.0.1:1 r"},
		"an address given":    {file: "admin: {listen: '${UNSET_IN_TEST}'}", address: "[::1]:2", want: "http://[::1]:2 "},
		"an address, no file": {address: "https://localhost/prefix", variable: "v", want: "https://localhost/prefix v"},
		"neither":             {want: "with -c, or its address with --admin"},
		"no port":             {address: "localhost", want: "must be host:port"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(adminTokenVariable, c.variable)
			path := filepath.Join(t.TempDir(), "holdfast.yaml")
			if c.file != "" {
				if err := os.WriteFile(path, []byte(c.file), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			var got string
			if settings, err := readAdminSettings(path, false, c.address != ""); err != nil {
				got = err.Error()
			} else if base, err := adminURL(settings, c.address); err != nil {
				got = err.Error()
			} else {
				got = base.String() + " " + string(settings.Token)
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestNoControlReachesTheTerminal(t *testing.T) {
	const text = "é\\ \x1b[2J\r\n\t\x7f\u009b\u202e\U000e0001"
	if got, want := terminalText(text+"\x9b"), `é\ \x1b[2J\r\n\t\x7f\u009b\u202e\U000e0001�`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	var out strings.Builder
	if err := printTerminalJSON(&out, text); err != nil {
		t.Fatal(err)
	}
	var back string
	line := strings.TrimSuffix(out.String(), "\n")
	if err := json.Unmarshal([]byte(line), &back); err != nil || back != text || terminalText(line) != line {
		t.Errorf("the JSON %q reads back as %q (%v)", line, back, err)
	}
}
