//go:build real

package plugins

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

func TestRealPiecesAreJoinedForAPluginOfTheRelease(t *testing.T) {
	release, dir := testenv.Release(t, "a9e263bda9e447f5546bd3f989be69344651ebee"), t.TempDir()
	sink := Start(Launch{
		Source: Binary(filepath.Join(release, "holdfast-sink-file")), Connector: "orders",
		Config: map[string]any{"dir": dir, "name": "{batch_id}"},
	})
	t.Cleanup(func() { _ = sink.Close(within(t)) })
	if info, err := sink.Ready(within(t)); err != nil || info.TakesPieces || info.StoresFiles {
		t.Fatalf("got %+v, %v", info, err)
	}
	const id = "0123456789abcdef0123456789abcdef"
	req, _ := inPieces(id, request("", "a", "b", "c"), 2)
	expect(t, sink.Write(t.Context(), req, patience), wire.Delivered)
	if stored, err := os.ReadFile(filepath.Join(dir, id)); string(stored) != "a\nb\nc\n" {
		t.Errorf("stored %q, %v", stored, err)
	}
}
