package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast-sink/holdfast/plugins/sinktest"
)

// TestMain lets the test binary be started as the plugin.
func TestMain(m *testing.M) {
	if os.Getenv("HOLDFAST_PLUGIN") != "" {
		main()
	}
	os.Exit(m.Run())
}

func TestConformance(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "values")
	t.Setenv("VALUES", path)
	sinktest.Binary(t, self, sinktest.Options{
		Config:   map[string]any{"path": path},
		ReadBack: sinktest.Command(`cat "$VALUES"`),
	})
}

func TestTheGuideQuotesThisProgram(t *testing.T) {
	program, err := os.ReadFile("main.go")
	guide, _ := os.ReadFile("../../docs/writing-a-sink.md")
	if err != nil || !bytes.Contains(guide, program) {
		t.Error("docs/writing-a-sink.md differs from main.go", err)
	}
}
