package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/connectors/internal/debezium"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/guard"
)

const (
	// A create waits this long, and for this many tries, for the delete of its old key.
	maxWait, minTries = 5 * time.Minute, 10
	maxWaits          = 100_000
	// largeRow is the size from which PostgreSQL stores a row's values apart.
	largeRow = 2000

	snapshotRemedy = "take a snapshot of the row, and prevent this with REPLICA IDENTITY FULL on the source's table"
)

var (
	errAwaitsDelete = errors.New("a row's key has changed, and its large values wait for the delete of the old key, from another partition")
	errMovedOn      = errors.New("the row has moved to another key since, and may have taken an outdated large value along; " + snapshotRemedy)
)

// slot is one key, with all that the batch does to it.
type slot struct {
	guard.Row
	// cells has the key and, once written is set, the values to write.
	cells []datum
	// written says that the table's row must change, and whole that cells has all of it.
	written, whole bool
	// isNew says that the key is taken to have neither a version nor a row, so neither is looked for.
	// If it has one, saving fails with [guard.ErrConflict].
	isNew bool
	// exists and stored tell of the table's row. They are loaded only if an edit needs them.
	exists bool
	stored []datum
}

// merge applies the edits to their slots, each key's in order. An edit waits only for one that is
// earlier in the source, so partitions cannot wait for each other in a circle.
func (a *attempt) merge() {
	pending := make([]*edit, len(a.edits))
	for i := range a.edits {
		pending[i] = &a.edits[i]
	}
	for progress := true; progress && len(pending) > 0; {
		before := len(pending)
		var first map[*slot]*edit
		pending, first = a.mergeOnce(pending)
		if progress = len(pending) < before; !progress {
			for _, e := range first {
				e.overdue = isReplay(a.batch) || a.waits.isOverdue(a.table.name+e.version.Change())
				progress = progress || e.overdue
			}
		}
	}
	for _, e := range pending {
		a.blocked[e.slot.Key] = a.retry(errAwaitsDelete)
		a.outcomes[e.change] = a.blocked[e.slot.Key]
	}
}

// mergeOnce returns the edits that must wait, and the first of each slot.
func (a *attempt) mergeOnce(edits []*edit) (waiting []*edit, first map[*slot]*edit) {
	first = make(map[*slot]*edit)
	return slices.DeleteFunc(edits, func(e *edit) bool {
		if first[e.slot] != nil || a.blocked[e.slot.Key] != nil {
			return false
		}
		switch err := a.mergeEdit(e); {
		case errors.Is(err, errAwaitsDelete):
			first[e.slot] = e
			return false
		case err != nil:
			a.outcomes[e.change] = a.rejection(err)
		}
		return true
	}), first
}

func (a *attempt) mergeEdit(e *edit) error {
	s := e.slot
	switch {
	case e.Op == debezium.Tombstone:
		s.bury(e.version)
	case s.Known && !s.Deleted && s.Source != e.source && len(a.state.Sources) > 1:
		return fmt.Errorf("a row with this key has come from another table than %s; give each a table of its own or, if they are one under a new name, run: %s",
			a.state.Sources[e.source], a.state.ForgetSources())
	case s.Known && e.version.Compare(s.Version) < 0, a.isTruncated(e.change):
		return a.mergeOld(e)
	case e.isDelete:
		a.mergeDelete(e)
	case !s.Known && isReplay(a.batch) && a.state.Forgotten != 0 && e.version.Sent <= a.state.Forgotten:
		return errForgotten
	default:
		return a.mergeRow(e)
	}
	return nil
}

// bury applies a tombstone, unless its delete has been seen. It has no position, so it counts
// only after a change from its own partition.
func (s *slot) bury(v guard.Version) {
	last := s.Version
	if s.Known && (s.Deleted || s.PassedDelete || !v.SamePartition(last) || v.Offset <= last.Offset || v.Tag != 0 && last.Tag != 0 && v.Tag != last.Tag) {
		return
	}
	last.Topic, last.Partition, last.Tag, last.Offset = v.Topic, v.Partition, v.Tag, v.Offset
	s.delete(last)
}

func (s *slot) delete(v guard.Version) {
	s.Apply(v, true)
	s.written, s.whole, s.exists, s.stored = true, false, false, nil
}

func (a *attempt) mergeDelete(e *edit) {
	s, last := e.slot, e.slot.Version
	if s.Deleted && e.version.SameChange(last) {
		return
	}
	if e.moves {
		a.moves[e.version.Change()] = a.valuesOf(s)
		a.begun[e.version.Change()] = a.moves[e.version.Change()]
	}
	s.delete(e.version)
	if e.moves {
		s.MovedAt = &last
	}
}

// value returns what the row now has in a column, if that was loaded or has been written.
func (s *slot) value(index int) datum {
	if (!s.written || s.cells[index].state == absent) && s.stored != nil {
		return s.stored[index]
	}
	return s.cells[index]
}

// valuesOf returns a row as it is now, by column. It is empty if there is no row.
func (a *attempt) valuesOf(s *slot) map[string]*string {
	values := make(map[string]*string)
	for i := 0; i < len(a.table.columns) && s.exists; i++ {
		switch value := s.value(i); value.state {
		case filled:
			values[a.table.columns[i].name] = new(string(value.text))
		case null:
			values[a.table.columns[i].name] = nil
		}
	}
	return values
}

func (a *attempt) mergeRow(e *edit) error {
	s := e.slot
	// The row is its own source of large values, unless it has only now come to this key.
	arrives := e.Op == debezium.Create || e.moves
	if e.partial && arrives && (!s.exists || !e.version.SameChange(s.Version)) {
		// A snapshot that ran ahead of the stream has the row under its new key only.
		if err := a.takeMove(e); err != nil && (errors.Is(err, errAwaitsDelete) || !s.exists || !s.Version.Snapshot) {
			return err
		}
	}
	if err := a.checkDoubtful(e, arrives); err != nil {
		return err
	}
	kept, err := a.keepUnavailable(e)
	if err != nil {
		return err
	}
	if e.moves || e.partial && arrives {
		delete(a.begun, e.version.Change())
		a.ended = append(a.ended, e.version.Change())
	}
	s.Apply(e.version, false)
	s.Kept, s.Source, s.cells = kept, e.source, e.cells
	s.written, s.whole, s.exists = true, s.whole || kept == nil, true
	return nil
}

// keepUnavailable leaves the columns with stand-ins as they are, and returns the versions of their values.
func (a *attempt) keepUnavailable(e *edit) (kept map[string]guard.Version, err error) {
	s := e.slot
	for i := range e.cells {
		if e.cells[i].state != unavailable {
			continue
		}
		name := a.table.columns[i].name
		if !s.exists {
			return nil, fmt.Errorf("the event leaves out the large value of %q, and there is no row to keep it from; %s", name, snapshotRemedy)
		}
		if kept == nil {
			kept = make(map[string]guard.Version)
		}
		kept[name], e.cells[i] = cmp.Or(s.Kept[name], s.Version), datum{}
		if s.written {
			e.cells[i] = s.cells[i]
		}
	}
	return kept, nil
}

// takeMove fills in the large values that the row had under its old key.
func (a *attempt) takeMove(e *edit) error {
	if _, deleted := a.moves[e.version.Change()]; !deleted && e.moves && !e.overdue {
		return errAwaitsDelete
	}
	for i := range e.cells {
		if e.cells[i].state != unavailable {
			continue
		}
		switch value, found := a.moved(e, a.table.columns[i].name); {
		case !found:
			return fmt.Errorf("the row's key has changed, the event leaves out the large value of %q, and the old key's row or its delete is missing; %s", a.table.columns[i].name, snapshotRemedy)
		case value == nil:
			e.cells[i].state = null
		default:
			e.cells[i] = datum{[]byte(*value), filled}
		}
	}
	return nil
}

// moved returns a column's value under the row's old key. The column may have been renamed since the delete.
func (a *attempt) moved(e *edit, name string) (value *string, found bool) {
	values := a.moves[e.version.Change()]
	value, found = values[name]
	for _, former := range slices.Backward(a.state.Former) {
		if !found && former.Became == name {
			name = former.Name
			value, found = values[name]
		}
	}
	return value, found
}

// mergeOld takes from an old change only the large values that no later one has given.
func (a *attempt) mergeOld(e *edit) error {
	s := e.slot
	if e.isDelete {
		if s.Known && !s.Deleted && !s.PassedDelete && e.version.Offset > s.Version.Offset {
			s.PassedDelete, s.Changed = true, true
		}
		return nil
	}
	if s.MovedAt != nil && len(e.Payload) > largeRow && e.version.Compare(*s.MovedAt) > 0 && !e.version.SameChange(*s.MovedAt) && isReplay(a.batch) {
		return errMovedOn
	}
	for name, since := range s.Kept {
		i, found := a.table.byName[name]
		if !found || e.cells[i].state != filled && e.cells[i].state != null || e.version.Compare(since) <= 0 || e.version.SameChange(since) {
			continue
		}
		if !s.written {
			s.cells = slices.Clone(s.cells)
			for other := range s.cells {
				if !a.table.columns[other].inKey {
					s.cells[other] = datum{}
				}
			}
		}
		s.cells[i], s.Kept[name] = e.cells[i], e.version.Replacing(since)
		s.written, s.Changed = true, true
	}
	return nil
}

// waits has the creates that wait for their deletes.
type waits struct {
	mu     sync.Mutex
	byName map[string]wait
}

type wait struct {
	since time.Time
	tries int
}

// isOverdue counts a try. Time alone would run out in an outage.
func (w *waits) isOverdue(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byName == nil || len(w.byName) >= maxWaits {
		w.byName = make(map[string]wait)
	}
	known := w.byName[name]
	if known.tries++; known.since.IsZero() {
		known.since = time.Now()
	}
	w.byName[name] = known
	return known.tries >= minTries && time.Since(known.since) >= maxWait
}
