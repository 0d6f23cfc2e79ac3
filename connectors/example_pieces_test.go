package connectors_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/plugins/sinktest"
)

// folder stores each batch as a file of JSON lines.
type folder string

// Write treats a whole batch as its only piece, so both ways store the same.
func (f folder) Write(ctx context.Context, batch *connectors.Batch) error {
	return f.WritePieces(ctx, batch, func(yield func(*connectors.Batch, error) bool) { yield(batch, nil) })
}

func (f folder) WritePieces(_ context.Context, batch *connectors.Batch, pieces iter.Seq2[*connectors.Batch, error]) error {
	draft, err := os.CreateTemp(string(f), ".draft")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()

	var lines []byte
	size := 0
	for piece, err := range pieces {
		if err != nil {
			return err
		}
		lines = lines[:0]
		for i, record := range piece.Records {
			if !record.ValueJSON {
				piece.Mark(i, connectors.Reject(errors.New("the value is not JSON")))
				continue
			}
			lines = append(append(lines, record.Value...), '\n')
		}
		if _, err := draft.Write(lines); err != nil {
			return err
		}
		size += len(lines)
	}
	batch.Stored(int64(size))
	return f.publish(draft, batch.ID+".jsonl")
}

func (f folder) publish(draft *os.File, name string) error {
	if err := draft.Sync(); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), filepath.Join(string(f), name)); err != nil {
		return err
	}
	dir, err := os.Open(string(f))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// A sink writes each piece to a draft, and publishes it only after the last.
func ExamplePieceSink() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	batch := &connectors.Batch{ID: "b1"}
	for _, value := range []string{`{"id":1}`, `{"id":2}`, `oops`, `{"id":4}`} {
		batch.Records = append(batch.Records, connectors.Record{Value: []byte(value), ValueJSON: json.Valid([]byte(value))})
	}
	fmt.Println("error:", sinktest.WritePieces(context.Background(), folder(dir), batch, 2))
	fmt.Println("marks:", batch.Marks())
	stored, _ := os.ReadFile(filepath.Join(dir, "b1.jsonl"))
	fmt.Printf("%d bytes:\n%s", batch.LargestStored(), stored)
	// Output:
	// error: <nil>
	// marks: map[2:the value is not JSON]
	// 27 bytes:
	// {"id":1}
	// {"id":2}
	// {"id":4}
}
