package delivery_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

func TestRejectionsThatShareAReasonShareTheirMemory(t *testing.T) {
	r, _ := newSpoolRig(t, exactlyOnce)
	p := r.assign(0, 0)
	r.feed(p, 10_000, ownKey)
	result := wire.Result{Outcome: wire.Outcome{Verdict: wire.Delivered}, Marks: []wire.Mark{mark(0, wire.Rejected)}, More: slices.Repeat([]byte{0xff}, 1000)}
	result.More[0] = 0xfe
	r.Finish(r.now, r.sendable()[0], result)
	used, _ := r.Usage()
	atLeast(t, "twice the budget", 2*spoolMemory, used)
	r.post()
	equal(t, "letters and delivered", fmt.Sprint(len(r.letters), slices.Max(r.letters), r.totals.Delivered), "8000 7999 2000")
	r.expectCommit(p, 10_000)
}
