package scaffold

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/mod/modfile"
)

const sdkModule = "github.com/holdfast-sink/holdfast"

// sdkFolder is where a release archive keeps the part of the source that a plugin needs, and where
// a new module keeps its copy of that.
const sdkFolder = "sdk"

// clone is a copy of Holdfast's source.
type clone struct {
	dir    string
	module *modfile.File
	// partial says that it is only a release archive's SDK.
	partial bool
}

func findClone(given string) (clone, error) {
	if given != "" {
		found, err := cloneIn(given)
		if err != nil {
			return clone{}, fmt.Errorf("%s is not a clone of Holdfast or its unpacked release archive: %w", given, err)
		}
		return found, nil
	}
	return searchAbove(likelyPlaces())
}

// likelyPlaces are the binary, whose own version comes first, the working folder, and the source that it was
// built from, which -trimpath leaves out.
func likelyPlaces() []string {
	working, _ := os.Getwd()
	binary, _ := os.Executable()
	binary, _ = filepath.EvalSymlinks(binary)
	_, source, _, _ := runtime.Caller(0)
	return []string{binary, working, source}
}

func searchAbove(places []string) (clone, error) {
	for _, dir := range places {
		for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if found, err := cloneIn(dir); err == nil {
				return found, nil
			}
		}
	}
	return clone{}, errors.New("a plugin builds against the SDK in Holdfast's release archive or in a clone, and neither was found; " +
		"unpack the archive and give its folder with --source")
}

// cloneIn takes a clone, an unpacked release archive, or the SDK in one.
func cloneIn(dir string) (clone, error) {
	if found, err := readClone(filepath.Join(dir, sdkFolder)); err == nil {
		return found, nil
	}
	return readClone(dir)
}

func readClone(dir string) (clone, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return clone{}, err
	}
	path := filepath.Join(dir, "go.mod")
	content, err := os.ReadFile(path)
	if err != nil {
		return clone{}, err
	}
	module, err := modfile.ParseLax(path, content, nil)
	if err != nil {
		return clone{}, err
	}
	if module.Module == nil || module.Module.Mod.Path != sdkModule || module.Go == nil {
		return clone{}, errors.New("its go.mod is of another module")
	}
	_, err = os.Stat(filepath.Join(dir, "cmd"))
	return clone{dir: dir, module: module, partial: err != nil}, nil
}

// dependentModule returns the go.mod of a module that uses the clone. It lists
// the clone's own versions, so it builds as it is, from the same downloads.
func (c clone) dependentModule(path string) ([]byte, error) {
	file, replacement := &modfile.File{}, c.dir
	if c.partial {
		replacement = "./" + sdkFolder
	}
	if err := errors.Join(file.AddModuleStmt(path), file.AddGoStmt(c.module.Go.Version), file.AddReplace(sdkModule, "", replacement, "")); err != nil {
		return nil, err
	}
	sdk := &modfile.Require{}
	sdk.Mod.Path, sdk.Mod.Version = sdkModule, "v0.0.0"
	required := []*modfile.Require{sdk}
	for _, dependency := range c.module.Require {
		required = append(required, &modfile.Require{Mod: dependency.Mod, Indirect: true})
	}
	file.SetRequireSeparateIndirect(required)
	file.Cleanup()
	return file.Format()
}
