package file

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/plugins/sinktest"
)

func conform(t *testing.T, config map[string]any, decode func([]byte) ([][]byte, error)) {
	dir := t.TempDir()
	config["dir"] = dir
	sinktest.Binary(t, testenv.Binary(t, "./cmd/holdfast-sink-file"), sinktest.Options{
		Config: config,
		ReadBack: func(context.Context) (values [][]byte, err error) {
			paths, err := filepath.Glob(filepath.Join(dir, "[^.]*"))
			for _, path := range paths {
				data, err := os.ReadFile(path)
				if err != nil {
					return nil, err
				}
				more, err := decode(data)
				if err != nil {
					return nil, err
				}
				values = append(values, more...)
			}
			return values, err
		},
	})
}

func TestConformanceOfLines(t *testing.T) {
	conform(t, map[string]any{}, func(data []byte) (values [][]byte, _ error) {
		for line := range bytes.Lines(data) {
			values = append(values, line[:len(line)-1])
		}
		return values, nil
	})
}
