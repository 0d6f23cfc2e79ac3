package sizeclass

import (
	"bytes"
	"os"
	"runtime"
	"testing"
)

func TestHugeBufferGrowsWholeAndLeavesItsPagesBehind(t *testing.T) {
	want := bytes.Repeat([]byte("seven.."), movedInSteps/7+1000)
	old := bytes.Clone(want)
	if grown := Move((*Get(len(old) + 1))[:0], old); !bytes.Equal(grown, want) {
		t.Fatal("the content changed")
	}
	if left := len(old) - bytes.Count(old, []byte{0}); runtime.GOOS == "linux" && left > moveStep {
		t.Fatalf("%d bytes of the old buffer are still in memory", left)
	}
}

func TestDiscardSparesItsNeighbours(t *testing.T) {
	page := os.Getpagesize()
	whole := bytes.Repeat([]byte{1}, 8*page)
	from, to := page+1, 6*page-1
	discard(whole[from:to])
	discard(whole[1:3])
	if bytes.Contains(whole[:from], []byte{0}) || bytes.Contains(whole[to:], []byte{0}) {
		t.Fatal("bytes outside the buffer were lost")
	}
}
