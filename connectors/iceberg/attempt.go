package iceberg

import (
	"net/http"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/catalog"
)

// fate is what became of a commit.
type fate int

const (
	// pending has not landed, but still may.
	pending fate = iota
	landed
	// lost has not landed, and never will.
	lost
	// unknown is a commit whose snapshot, or that which beat it, has expired.
	unknown
)

// attempt is one commit. Its fate is read from the table and not from the answer, since
// even a conflict may be the answer to a gateway's repeat of a request that succeeded.
type attempt struct {
	change   *catalog.Change
	snapshot *catalog.Snapshot
	layout   layoutKey
	// list is the content of the snapshot's manifest list.
	list []byte
	// written is its own manifests and their list.
	written []string

	// status is that of a refusal, or 0.
	status int
	fate   fate
}

// learn also deletes the files that the attempt's fate leaves unused.
func (a *attempt) learn(t *table, v *version) {
	if a.fate != pending {
		return
	}
	if a.fate = a.fateIn(v.Metadata); a.fate == lost {
		t.discard(a.written...)
	}
}

// fateIn relies on a table giving each sequence number to only one snapshot.
func (a *attempt) fateIn(m *catalog.Metadata) fate {
	own, head := a.snapshot, m.HeadID()
	moved := head != nil && (own.ParentID == nil || *head != *own.ParentID)
	// A timeout or a throttle may come from a gateway that has already passed the commit on.
	transient := a.status == http.StatusRequestTimeout || a.status == http.StatusTooManyRequests
	refused := a.status/100 == 4 && !transient && (a.status != http.StatusConflict || keyOf(m) != a.layout)
	switch {
	case m.UUID != a.layout.uuid:
		return unknown
	case m.Snapshot(&own.ID) != nil:
		return landed
	case m.LastSequence >= own.Sequence && !slices.ContainsFunc(m.Snapshots, func(s catalog.Snapshot) bool { return s.Sequence == own.Sequence }):
		return unknown
	case refused || moved && m.LastSequence >= own.Sequence:
		return lost
	}
	return pending
}
