package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// notConfig matches what lies beside config files: hidden files (such as a Kubernetes volume's
// ..data), what editors and package managers leave, and the cases of holdfast test.
var notConfig = regexp.MustCompile(`(?i)^[.#]|(~|\.(bak|old|orig|rej|save|sw[op]|tmp|dpkg-\w+|rpm\w+|test\.ya?ml))$`)

func hasWildcard(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

func (f *findings) checkPatterns(patterns []string) {
	for i, pattern := range patterns {
		path := []string{"include", index(i)}
		switch _, err := filepath.Match(pattern, ""); {
		case pattern == "":
			f.report(path, "must not be empty; write a file's path, or a pattern such as connectors.d/*.yaml")
		case err != nil:
			f.report(path, "has a [ with no closing ], or ends in a backslash")
		case strings.Contains(pattern, "**"), strings.Contains(pattern, "{"):
			f.report(path, "may have *, ? and [...], but not ** or {...}; list a pattern for each depth or ending")
		}
	}
}

// matching lists, in order, the files that a pattern names. Unlike filepath.Glob, it reports a folder
// that cannot be read, so that the folder is not taken for an empty one.
func (s *source) matching(pattern string) ([]string, error) {
	dir := filepath.Dir(s.name)
	switch rest, inHome := strings.CutPrefix(pattern, "~/"); {
	case inHome:
		dir, pattern = s.resolve("~/"), rest
	case filepath.IsAbs(pattern):
		dir = "/"
	}
	return walk(dir, strings.Split(filepath.Clean(pattern), "/"), false)
}

// walk follows a pattern's steps from path. Past a wildcard, a path that is not there is merely no match.
func walk(path string, steps []string, pastWildcard bool) (files []string, err error) {
	for ; len(steps) > 0 && !hasWildcard(steps[0]); steps = steps[1:] {
		path = filepath.Join(path, steps[0])
	}
	if _, err := os.Lstat(path); pastWildcard && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)) {
		return nil, nil
	}
	info, err := os.Stat(path)
	switch isFolder := err == nil && info.IsDir(); {
	case len(steps) == 0 && !isFolder:
		return []string{path}, nil // reading it will say what is wrong, as with a link to nothing
	case err != nil:
		return nil, err
	case pastWildcard && (len(steps) == 0 || !isFolder):
		return nil, nil
	case len(steps) == 0:
		return nil, fmt.Errorf("%s is a folder; add /*.yaml", path)
	}
	children, err := os.ReadDir(path)
	for _, child := range children {
		if matches, _ := filepath.Match(steps[0], child.Name()); matches && !notConfig.MatchString(child.Name()) {
			found, failure := walk(filepath.Join(path, child.Name()), steps[1:], true)
			if files = append(files, found...); err == nil {
				err = failure
			}
		}
	}
	return files, err
}

// otherEnding returns the pattern with .yml for .yaml, or the reverse, or else nothing.
func otherEnding(pattern string) string {
	if stem, ok := strings.CutSuffix(pattern, "*.yaml"); ok {
		return stem + "*.yml"
	}
	if stem, ok := strings.CutSuffix(pattern, "*.yml"); ok {
		return stem + "*.yaml"
	}
	return ""
}
