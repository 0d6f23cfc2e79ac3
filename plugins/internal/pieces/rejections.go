package pieces

import (
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

const (
	// maxReasons is how many bytes those reasons may have together.
	maxReasons = 8 << 20
)

// Rejections is the rejected records of a batch. Beyond the first [wire.MaxMarks],
// each takes one bit.
type Rejections struct {
	count, total int
	rejected     []byte // a bit for each record

	marks   []wire.Mark
	reasons int
	// shared is the reason of the records that have no mark.
	shared string
}

func (r *Rejections) add(index int, cause error) {
	if r.rejected == nil {
		r.rejected = make([]byte, (r.count+7)/8)
	}
	if r.rejected[index/8]&bit(index) != 0 {
		return // on an earlier pass
	}
	r.rejected[index/8] |= bit(index)
	r.total++
	switch {
	case len(r.marks) < wire.MaxMarks && r.reasons < maxReasons:
		outcome := wire.OutcomeOf(cause)
		outcome.Message = strings.Clone(protocol.Text(outcome.Message))
		r.marks, r.reasons = append(r.marks, wire.Mark{Index: index, Outcome: outcome}), r.reasons+len(outcome.Message)
	case r.shared == "":
		r.shared = protocol.Text(fmt.Sprintf("too many records of the batch were rejected to keep each reason; that of one was: %v", cause))
	}
}

func bit(index int) byte { return 1 << (index % 8) }

// Answer is the answer to a batch that has these rejections.
func (r *Rejections) Answer(outcome wire.Outcome, stored int64) *sinkpb.PiecesAnswer {
	answer := &sinkpb.PiecesAnswer{Response: protocol.EncodeResult(wire.Result{Outcome: outcome, Marks: r.marks, Stored: stored})}
	if r.shared != "" {
		answer.MoreRejected, answer.MoreRejectedMessage = slices.Clone(r.rejected), r.shared
		for _, mark := range r.marks {
			answer.MoreRejected[mark.Index/8] &^= bit(mark.Index)
		}
	}
	return answer
}
