package sinktest_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/plugins/sinktest"
)

// piecePlugin is folderPlugin, taking pieces too, and only objects.
var piecePlugin = connectors.Plugin[folderConfig]{
	Name: "folder", Idempotent: true, StoresFiles: true,
	Open: func(_ context.Context, config folderConfig) (connectors.Sink, error) {
		return pieceSink{&folderSink{folderConfig: folderConfig{config.Dir, "takes only objects"}}, config.Quirk}, nil
	},
}

type pieceSink struct {
	*folderSink
	quirk string
}

func (s pieceSink) Write(ctx context.Context, batch *connectors.Batch) error {
	batch.Stored(1)
	return s.folderSink.Write(ctx, batch)
}

func (s pieceSink) WritePieces(ctx context.Context, batch *connectors.Batch, pieces iter.Seq2[*connectors.Batch, error]) error {
	if err := s.awaitDestination(ctx); err != nil && s.quirk == "rejects on a timeout" {
		return connectors.Reject(err)
	} else if err != nil {
		return err
	}
	name := filepath.Join(s.Dir, batch.ID+".jsonl")
	if s.quirk == "names pieces otherwise" {
		name = filepath.Join(s.Dir, batch.ID+"-pieces.jsonl")
	}
	if _, err := os.Stat(name); err == nil && s.quirk == "forgets its rejections" {
		return nil
	}
	content, err := s.gather(name, pieces)
	if err != nil && s.quirk != "ignores the error" {
		return err
	}
	if s.quirk != "keeps its size secret" {
		batch.Stored(int64(len(content)))
	}
	return s.store(name, content)
}

func (s pieceSink) gather(name string, pieces iter.Seq2[*connectors.Batch, error]) (content []byte, _ error) {
	for piece, err := range pieces {
		if err != nil {
			return content, err
		}
		if s.quirk == "marks the wrong batch" {
			piece = &connectors.Batch{Records: piece.Records}
		}
		encoded, _ := s.encode(piece)
		switch content = append(content, encoded...); s.quirk {
		case "keeps only the last piece":
			content = encoded
		case "stops after one piece":
			return content, nil
		case "publishes as it goes":
			_ = s.store(name, content)
		}
	}
	return content, nil
}

func pieceOptions(t *testing.T, quirk string) sinktest.Options {
	options := folderOptions(t, quirk)
	options.Env = []string{"IN_PIECES=1"}
	return options
}

func TestASoundPieceSinkPassesEveryCheck(t *testing.T) {
	t.Parallel()
	results := sinktest.Check(t.Context(), self(), pieceOptions(t, ""))
	for _, result := range results {
		if result.Verdict != sinktest.Passed {
			t.Errorf("%+v", result)
		}
	}
	if len(results) != 23 {
		t.Errorf("%d checks ran", len(results))
	}
}

func TestBrokenPieceSinksFail(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for _, broken := range []struct{ quirk, check, reason string }{
		{"keeps only the last piece", "pieces", "missing"},
		{"stops after one piece", "pieces", "only a part"},
		{"marks the wrong batch", "pieces_marks", "acknowledged, but is missing"},
		{"publishes as it goes", "pieces_many_rejections", "rejected, but is in the destination"},
		{"publishes as it goes", "pieces_failure", "publish nothing"},
		{"ignores the error", "pieces_failure", "publish nothing"},
		{"rejects on a timeout", "pieces_cancellation", "must soon ask for a retry"},
		{"names pieces otherwise", "pieces_idempotence", "2 times"},
		{"forgets its rejections", "pieces_idempotence", "same rejections"},
		{"keeps its size secret", "stored_size", "did not give the size"},
	} {
		all.Go(func() {
			result := sinktest.CheckOne(t.Context(), self(), pieceOptions(t, broken.quirk), broken.check)
			if result.Verdict != sinktest.Failed || !strings.Contains(result.Reason, broken.reason) {
				t.Errorf("a sink that %s: %+v", broken.quirk, result)
			}
		})
	}
	all.Wait()
}

// hoarder keeps each piece's first value without copying it, and rejects each second record.
type hoarder struct {
	connectors.Sink
	kept [][]byte
}

func (h *hoarder) WritePieces(_ context.Context, _ *connectors.Batch, pieces iter.Seq2[*connectors.Batch, error]) error {
	for piece, err := range pieces {
		if err != nil {
			return err
		}
		h.kept = append(h.kept, piece.Records[0].Value)
		piece.Mark(1, connectors.Reject(fmt.Errorf("%s: %w", piece.Records[1].Value, connectors.ErrDuplicate)))
		piece.Stored(int64(len(h.kept)))
	}
	return nil
}

func TestWritePiecesLeavesItsResultOnTheBatch(t *testing.T) {
	sink, batch := &hoarder{}, &connectors.Batch{}
	for value := range strings.FieldsSeq("a b c d") {
		batch.Records = append(batch.Records, connectors.Record{Value: []byte(value)})
	}
	if err := sinktest.WritePieces(t.Context(), sink, batch, 2); err != nil {
		t.Fatal(err)
	}
	marks := batch.Marks()
	if len(marks) != 2 || !errors.Is(marks[1], connectors.ErrDuplicate) || fmt.Sprint(marks[3]) != "d: "+connectors.ErrDuplicate.Error() || batch.LargestStored() != 2 {
		t.Errorf("marks %v, size %d", marks, batch.LargestStored())
	}
	if string(sink.kept[0]) == "a" {
		t.Error("a piece outlasted the next")
	}
}
