package plugins

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/internal/options"
)

const binaryPrefix = "holdfast-sink-"

// Find returns the path of the binary holdfast-sink-<name>: in the first of
// dirs that has it, or else beside the worker's own binary.
func Find(name string, dirs []string) (path string, err error) {
	if name == "" || strings.ContainsAny(name, "/\\\x00") {
		return "", fmt.Errorf("%q is not a plugin's name; give what follows %q in its binary's name, and put its folder in plugins.dirs", name, binaryPrefix)
	}
	searched := searchPath(dirs)
	for _, dir := range searched {
		path := filepath.Join(dir, binaryPrefix+name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			if !executable(info) {
				return "", fmt.Errorf("the plugin %s is not executable; run chmod +x on it", path)
			}
			return path, nil
		}
	}

	known := Discover(dirs)
	advice := "put it in one of them, or add its folder to plugins.dirs"
	if guess := options.Suggest(strings.TrimPrefix(name, binaryPrefix), known); guess != "" {
		advice = fmt.Sprintf("did you mean %q?", guess)
	} else if len(known) > 0 {
		advice += " (found: " + strings.Join(known, ", ") + ")"
	}
	return "", fmt.Errorf("no plugin %q: %s is not in %s; %s", name, binaryPrefix+name, strings.Join(searched, " or "), advice)
}

// Discover returns the name of every plugin that [Find] would find, sorted.
func Discover(dirs []string) []string {
	var names []string
	seen := map[string]bool{}
	for _, dir := range searchPath(dirs) {
		entries, _ := os.ReadDir(dir) // a missing folder has no plugins
		for _, entry := range entries {
			name := entry.Name()
			if !strings.HasPrefix(name, binaryPrefix) || name == binaryPrefix || seen[name] {
				continue
			}
			path := filepath.Join(dir, name)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				seen[name] = true
				if executable(info) {
					names = append(names, strings.TrimPrefix(name, binaryPrefix))
				}
			}
		}
	}
	slices.Sort(names)
	return names
}

func executable(info os.FileInfo) bool { return info.Mode().Perm()&0o111 != 0 }

func searchPath(dirs []string) (searched []string) {
	if self, err := os.Executable(); err == nil {
		if resolved, err := filepath.EvalSymlinks(self); err == nil {
			self = resolved
		}
		dirs = append(slices.Clip(dirs), filepath.Dir(self))
	}
	for _, dir := range dirs {
		if dir, err := filepath.Abs(dir); err == nil && !slices.Contains(searched, dir) {
			searched = append(searched, dir)
		}
	}
	return searched
}
