package opensearch

import (
	"context"
	"errors"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
)

// tracesAtOnce keeps an answer with stack traces far below its size limit.
const tracesAtOnce = 500

// errUnattributed asks for a request of several documents to be sent again in halves.
var errUnattributed = errors.New("the answer does not show which document is at fault")

// send returns one item for each action of the request. If it cannot be sure which action a failure
// belongs to, it returns errUnattributed.
func (s *sink) send(ctx context.Context, lines []byte, request []action) ([]item, error) {
	items, err := s.client.bulk(ctx, "", lines[request[0].start:request[len(request)-1].end], len(request))
	if err != nil {
		return nil, err
	}
	if !putInOrder(lines, request, items) {
		return nil, errUnattributed
	}
	var unclear []int
	for i := range items {
		if a := items[i].answer(); a.Error != nil && a.Error.needsTrace(a.Status) {
			unclear = append(unclear, i)
		}
	}
	for group := range slices.Chunk(unclear, tracesAtOnce) {
		if err := s.trace(ctx, lines, request, items, group); err != nil {
			return nil, err
		}
		for _, i := range group {
			// One that passed at its second try may have overtaken a later record of its key.
			a := items[i].answer()
			if len(request) > 1 && (a.Error == nil || a.Error.mayBeOfNeighbour(a.Status, s.config.Pipeline != "")) {
				return nil, errUnattributed
			}
		}
	}
	return items, nil
}

// trace sends the actions at the indexes again, and replaces their items with
// ones that have stack traces. Those are too long to ask for every time.
func (s *sink) trace(ctx context.Context, lines []byte, request []action, items []item, indexes []int) error {
	var again []byte
	var resent []action
	for _, i := range indexes {
		resent = append(resent, request[i])
		again = append(again, lines[request[i].start:request[i].end]...)
	}
	traced, err := s.client.bulk(ctx, withTraces, again, len(indexes))
	if classOf(err) == connectors.ClassFatal {
		return nil // the cluster gives no traces, so the first answers stand
	} else if err == nil && !putInOrder(lines, resent, traced) {
		return errUnattributed
	}
	for n := range traced {
		items[indexes[n]] = traced[n]
	}
	return err
}
