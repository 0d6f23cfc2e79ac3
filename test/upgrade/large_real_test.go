//go:build real

package upgrade

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"iter"
	"maps"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins"
)

var (
	zstdLines    = map[string]any{"compression": "zstd"}
	gzipArray    = map[string]any{"format": "json_array", "compression": "gzip"}
	plainParquet = map[string]any{"format": "parquet", "parquet": map[string]any{"metadata": true, "columns": []any{
		map[string]any{"name": "n", "type": "int64"}, map[string]any{"name": "text", "type": "string"},
	}}}
)

func TestRealLargeFilesPassBetweenTheReleaseAndToday(t *testing.T) {
	for _, format := range []map[string]any{zstdLines, gzipArray, plainParquet} {
		dir := t.TempDir()
		batches := takeTurns(t, "file", map[string]any{"dir": dir}, format)
		if names, _ := filepath.Glob(filepath.Join(dir, "*")); len(names) != batches {
			t.Errorf("%v: %d batches became %v", format, batches, names)
		}
	}
}

func TestRealLargeObjectsPassBetweenTheReleaseAndToday(t *testing.T) {
	store := map[string]any{
		"endpoint": testenv.Require(t, "HOLDFAST_TEST_S3"), "bucket": os.Getenv("HOLDFAST_TEST_S3_BUCKET"),
		"access_key_id": os.Getenv("HOLDFAST_TEST_S3_ACCESS_KEY"), "secret_access_key": os.Getenv("HOLDFAST_TEST_S3_SECRET_KEY"),
	}
	for _, format := range []map[string]any{zstdLines, plainParquet} {
		store["prefix"] = rand.Text()
		takeTurns(t, "s3", store, format)
	}
}

// takeTurns has one plugin store a sealed batch and others repeat it, and returns the count of batches.
// A plugin fails if it does not recognise what it finds under the batch's name.
func takeTurns(t *testing.T, sink string, store, format map[string]any) int {
	config := map[string]any{"name": "{batch_id}"}
	maps.Copy(config, store)
	maps.Copy(config, format)
	binary := "holdfast-sink-" + sink
	old, current := startPlugin(t, filepath.Join(release(t).plugins[0], binary), config), startPlugin(t, testenv.Binary(t, "./cmd/"+binary), config)
	orders := [][]string{{"whole", "release", "pieces"}, {"release", "whole", "pieces"}, {"pieces", "whole"}}
	whole := largeRequest(t)
	for number, order := range orders {
		var size int64
		for turn, way := range order {
			request, plugin := whole, current
			request.ID, request.Seal = fmt.Sprintf("%032x", number), &connectors.Seal{Stream: "s", Last: int64(whole.Count - 1), InDoubt: turn > 0}
			switch way {
			case "release":
				plugin = old
			case "pieces":
				request.Frame, request.Pieces = nil, inPieces(whole.Frame)
			}
			result := plugin.Write(t.Context(), request, time.Minute)
			if result.Verdict != wire.Delivered || len(result.Marks) != 1 || result.Marks[0].Index != 7 {
				t.Errorf("%v, %v, at %s: got %+v", format, order, way, result)
			}
			if size != 0 && way != "release" && result.Stored != size {
				t.Errorf("%v, %v, at %s: stored %d bytes, and %d before", format, order, way, result.Stored, size)
			}
			size = max(size, result.Stored)
		}
	}
	return len(orders)
}

func startPlugin(t *testing.T, path string, config map[string]any) *plugins.Instance {
	plugin := plugins.Start(plugins.Launch{
		Source: plugins.Binary(path), Connector: "c", Config: config, ExactlyOnce: true,
		Env: []string{"AWS_EC2_METADATA_DISABLED=true", "AWS_PROFILE=", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull},
	})
	t.Cleanup(func() { _ = plugin.Close(context.WithoutCancel(t.Context())) })
	if _, err := plugin.Ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	return plugin
}

// largeRequest passes the sizes at which a stream of zstd or Parquet differs from one go. Every format rejects record 7.
func largeRequest(t *testing.T) wire.Request {
	batch, source, text := new(connectors.Batch), mathrand.NewChaCha8([32]byte{}), make([]byte, 1500)
	for n := range 10_000 {
		_, _ = source.Read(text)
		batch.Records = append(batch.Records, connectors.Record{
			Topic: "t", SourceTopic: "t", Offset: int64(n), Timestamp: time.UnixMilli(1e12),
			Value: fmt.Appendf(nil, `{"n":%d,"text":"%s"}`, n, base64.StdEncoding.EncodeToString(text)),
		})
	}
	batch.Records[7].Value = []byte("not\nJSON")
	request, err := plugins.NewRequest(batch, nil)
	if err != nil {
		t.Fatal(err)
	}
	return request
}

// inPieces is a frame as the spool gives it out.
type inPieces []byte

func (p inPieces) Size() int64 { return int64(len(p)) }

func (p inPieces) Frames() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for rest := []byte(p); len(rest) > 0; {
			from := rest
			for len(rest) > 0 && len(from)-len(rest) < 1<<20 {
				_, rest = wire.Next(rest)
			}
			if !yield(from[:len(from)-len(rest)], nil) {
				return
			}
		}
	}
}
