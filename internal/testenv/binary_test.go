package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

func TestAnExecutableRunsThoughOtherProcessesStartedWhileItWasWritten(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	for writer := range 8 {
		writers.Go(func() {
			for i := range 25 {
				path := filepath.Join(dir, fmt.Sprint(writer, "-", i))
				err := WriteExecutable(path, "#!/bin/sh\n")
				if err == nil {
					err = exec.CommandContext(t.Context(), path).Run()
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
}

func TestAnotherBuildLeavesABinaryUntouched(t *testing.T) {
	const pkg = "./cmd/holdfast-sink-file"
	buildAndStat := func() os.FileInfo {
		binary, err := build(pkg)
		if err != nil {
			t.Fatal(err)
		}
		defer os.Remove(binary)
		info, err := os.Stat(binary)
		if err != nil {
			t.Fatal(err)
		}
		return info
	}
	if first, second := buildAndStat(), buildAndStat(); !first.ModTime().Equal(second.ModTime()) {
		t.Errorf("its time went from %v to %v", first.ModTime(), second.ModTime())
	}
}
