package main

import (
	"bytes"
	"os"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	t.Chdir("..")
	files, err := generate()
	if err != nil || len(files) != 2 {
		t.Fatalf("generated %d files: %v", len(files), err)
	}
	for path, want := range files {
		if got, err := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%s is stale (%v); run: go generate ./plugins/...", path, err)
		}
	}
}
