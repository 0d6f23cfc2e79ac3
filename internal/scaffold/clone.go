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

// clone is a copy of Holdfast's source.
type clone struct {
	dir    string
	module *modfile.File
}

func findClone(given string) (clone, error) {
	if given != "" {
		found, err := readClone(given)
		if err != nil {
			return clone{}, fmt.Errorf("%s is not a clone of Holdfast: %w; give the folder that holds its go.mod", given, err)
		}
		return found, nil
	}
	return searchAbove(likelyPlaces())
}

// likelyPlaces are the working folder, the binary, and the source that it was
// built from, which -trimpath leaves out.
func likelyPlaces() []string {
	working, _ := os.Getwd()
	binary, _ := os.Executable()
	binary, _ = filepath.EvalSymlinks(binary)
	_, source, _, _ := runtime.Caller(0)
	return []string{working, binary, source}
}

func searchAbove(places []string) (clone, error) {
	for _, dir := range places {
		for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if found, err := readClone(dir); err == nil {
				return found, nil
			}
		}
	}
	return clone{}, errors.New("a plugin builds against a clone of Holdfast, as the SDK is not published, and none was found; " +
		"clone the repository and give its folder with --source")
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
	return clone{dir, module}, nil
}

// dependentModule returns the go.mod of a module that uses the clone. It lists
// the clone's own versions, so it builds as it is, from the same downloads.
func (c clone) dependentModule(path string) ([]byte, error) {
	file := &modfile.File{}
	if err := errors.Join(file.AddModuleStmt(path), file.AddGoStmt(c.module.Go.Version), file.AddReplace(sdkModule, "", c.dir, "")); err != nil {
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
