package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
)

// describeMachine names what the figures depend on, the file system of dir included.
func describeMachine(ctx context.Context, dir string) string {
	processor := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo")
	if found := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); found != nil {
		processor = string(found[1])
	}
	parts := []string{fmt.Sprintf("%d cores of %s", runtime.NumCPU(), processor)}
	if table, err := output(ctx, "df", "--output=fstype", dir); err == nil {
		name := table[strings.LastIndexByte(table, '\n')+1:]
		if name == "tmpfs" {
			name += " (where a sync does nothing)"
		}
		parts = append(parts, "files on "+name)
	}
	parts = append(parts, runtime.Version())
	if version, err := output(ctx, "java", "--version"); err == nil {
		name, _, _ := strings.Cut(version, "\n")
		parts = append(parts, name)
	}
	return strings.Join(parts, ", ")
}
