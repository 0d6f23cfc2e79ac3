// Package scaffold writes the Go module of a new sink plugin.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"text/template"
)

//go:embed template
var templates embed.FS

var validName = regexp.MustCompile(`^[a-z0-9]([a-z0-9_-]{0,62}[a-z0-9])?$`)

// ErrName is for a name that no plugin may have.
var ErrName = errors.New("cannot name a plugin")

// New writes the plugin called name into dir, which must be empty or absent. An
// empty dir means holdfast-sink-<name> in the working folder.
//
// The SDK is not published. It comes from a clone of Holdfast or a release archive:
// holdfastSource if it is given, or else one that can be found. The module points at a
// clone, and gets its own copy from an archive, which may then be deleted.
func New(name, dir, holdfastSource string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q %w; use up to 64 lower-case letters and digits, with - or _ between them", name, ErrName)
	}
	if dir == "" {
		dir = "holdfast-sink-" + name
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; choose another folder", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	sdk, err := findClone(holdfastSource)
	if err != nil {
		return err
	}
	files, err := render(name, sdk)
	if err != nil {
		return err
	}
	if sdk.partial {
		if err := copySDK(sdk, dir); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for file, content := range files {
		if err := os.WriteFile(filepath.Join(dir, file), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func copySDK(sdk clone, dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	// A copy into itself would never end.
	if within, err := filepath.Rel(sdk.dir, dir); err == nil && filepath.IsLocal(within) {
		return fmt.Errorf("%s is inside the SDK; choose another folder", dir)
	}
	return os.CopyFS(filepath.Join(dir, sdkFolder), os.DirFS(sdk.dir))
}

func render(name string, sdk clone) (files map[string][]byte, err error) {
	files = map[string][]byte{}
	if files["go.mod"], err = sdk.dependentModule("holdfast-sink-" + name); err != nil {
		return nil, err
	}
	if files["go.sum"], err = os.ReadFile(filepath.Join(sdk.dir, "go.sum")); err != nil {
		return nil, err
	}
	parsed, err := template.ParseFS(templates, "template/*")
	if err != nil {
		return nil, err
	}
	for file, source := range map[string]string{
		"main.go": "main.go.tmpl", "main_test.go": "main_test.go.tmpl", "README.md": "README.md.tmpl", ".gitignore": "gitignore.tmpl",
	} {
		var content bytes.Buffer
		if err := parsed.ExecuteTemplate(&content, source, map[string]any{"Name": name, "OwnSDK": sdk.partial}); err != nil {
			return nil, err
		}
		files[file] = content.Bytes()
	}
	return files, nil
}
