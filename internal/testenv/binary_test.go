package testenv

import (
	"fmt"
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
