package postgres

import (
	"github.com/holdfast-sink/holdfast/connectors/internal/arena"
	"github.com/holdfast-sink/holdfast/connectors/internal/debezium"
)

// workspace is the memory of one batch, which a later one reuses. Collecting it anew for each would
// take a quarter of the mirror's CPU.
type workspace struct {
	reader      debezium.Reader
	changeSpace arena.Of[change]

	// The rest belongs to the current attempt.
	edits     []edit
	slots     []*slot
	byKey     map[string]*slot
	slotSpace arena.Of[slot]
	cellSpace arena.Of[datum]
	text      []byte
	converter converter
}

func (w *workspace) resetEdits() {
	clear(w.edits)
	clear(w.slots)
	clear(w.byKey)
	w.edits, w.slots, w.text = w.edits[:0], w.slots[:0], w.text[:0]
	w.slotSpace.Reset()
	w.cellSpace.Reset()
}

// reset lets go of the batch, and reports whether the workspace is worth keeping.
func (w *workspace) reset() bool {
	w.resetEdits()
	w.reader.Reset()
	w.changeSpace.Reset()
	const keptBytes, keptEdits = 4 << 20, 1 << 15
	return cap(w.text) <= keptBytes && cap(w.edits) <= keptEdits
}
