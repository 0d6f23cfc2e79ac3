// Package ledger records sealed batches in a table's properties, which neither
// compaction nor the expiry of snapshots touches.
//
// Each stream has one property. A batch is a repeat if it is listed there, or ends
// below the stream's floor. An entry is dropped only when the floor passes it, so
// one of the two holds for every batch that was written.
//
// A catalog cannot make a commit depend on a property. So the properties change only
// in a commit that also moves the main branch, and that requires the branch to be
// where it was when they were read.
package ledger

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/holdfast-sink/holdfast/connectors"
)

const (
	// Prefix starts the name of each of the ledger's properties.
	Prefix = "holdfast.stream."
	format = 1

	// A stream is forgotten once it has been idle for maxIdle, and keptStreams others have written since.
	keptStreams = 256
	maxIdle     = 30 * 24 * time.Hour
)

type stream struct {
	Format int    `json:"format"`
	Name   string `json:"stream"`
	Floor  int64  `json:"floor"`
	// WrittenAt is in Unix seconds.
	WrittenAt int64   `json:"written_at"`
	Batches   []Entry `json:"batches"`
}

// Entry is a batch that the table has.
type Entry struct {
	ID   string `json:"id"`
	Last int64  `json:"last"`
	// Snapshot tells the writer whose files were committed from others who wrote the same batch.
	Snapshot int64 `json:"snapshot,string"`
	// Rejected is the records of the whole batch that were left out, and Reason is why the first was.
	Rejected Set    `json:"rejected,omitzero"`
	Reason   string `json:"reason,omitzero"`
}

// Ledger is the record in one version of a table, and the changes to it.
type Ledger struct {
	properties map[string]string
	changed    map[string]*stream
}

// Of returns the ledger in a table's properties, which it does not change.
func Of(properties map[string]string) *Ledger {
	return &Ledger{properties: properties, changed: map[string]*stream{}}
}

// keyOf hashes the name, since catalogs limit the length and the letters of a key.
func keyOf(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s%x", Prefix, sum[:16])
}

func (l *Ledger) read(key string) (*stream, error) {
	text, found := l.properties[key]
	if !found {
		return &stream{Format: format}, nil
	}
	var s stream
	var version struct {
		Format int `json:"format"`
	}
	if json.Unmarshal([]byte(text), &version) == nil && version.Format > format {
		return nil, connectors.Fatal(fmt.Errorf("the table's property %s is in format %d, and this sink knows only format %d; upgrade holdfast-sink-iceberg", key, version.Format, format))
	}
	if err := json.Unmarshal([]byte(text), &s); err != nil || s.Format != format || keyOf(s.Name) != key {
		return nil, connectors.Fatal(fmt.Errorf("the table's property %s, which lists the batches that were written, is damaged; restore it from an older metadata file", key))
	}
	return &s, nil
}

// Find returns a batch's entry if the table has one. Otherwise settled says whether it is a repeat all the same.
func (l *Ledger) Find(id string, seal *connectors.Seal) (entry *Entry, settled bool, err error) {
	s, err := l.read(keyOf(seal.Stream))
	if err != nil {
		return nil, false, err
	}
	if at := slices.IndexFunc(s.Batches, func(e Entry) bool { return e.ID == id }); at >= 0 {
		return &s.Batches[at], false, nil
	}
	return nil, seal.Last < s.Floor, nil
}

// Add records a batch that [Ledger.Find] did not find.
func (l *Ledger) Add(seal *connectors.Seal, entry Entry, now time.Time) (err error) {
	key := keyOf(seal.Stream)
	s := l.changed[key]
	if s == nil {
		if s, err = l.read(key); err != nil {
			return err
		}
		l.changed[key] = s
	}
	s.Name, s.Floor, s.WrittenAt = seal.Stream, max(s.Floor, seal.Floor), max(s.WrittenAt, now.Unix())
	s.Batches = slices.DeleteFunc(append(s.Batches, entry), func(e Entry) bool { return e.Last < s.Floor })
	return nil
}

// Changes returns the properties to set and to remove.
func (l *Ledger) Changes(now time.Time) (set map[string]string, remove []string, err error) {
	set = map[string]string{}
	for key, s := range l.changed {
		text, err := json.Marshal(s)
		if err != nil {
			return nil, nil, err
		}
		set[key] = string(text)
	}
	if len(set) == 0 || len(l.properties)+len(set) <= keptStreams {
		return set, nil, nil
	}
	return set, l.forgotten(now), nil
}

// forgotten leaves alone what it cannot read.
func (l *Ledger) forgotten(now time.Time) (keys []string) {
	var idle []*stream
	for key := range l.properties {
		if strings.HasPrefix(key, Prefix) && l.changed[key] == nil {
			if s, err := l.read(key); err == nil {
				idle = append(idle, s)
			}
		}
	}
	slices.SortFunc(idle, func(a, b *stream) int { return cmp.Compare(b.WrittenAt, a.WrittenAt) })
	for i, s := range idle {
		if i+len(l.changed) >= keptStreams && now.Sub(time.Unix(s.WrittenAt, 0)) > maxIdle {
			keys = append(keys, keyOf(s.Name))
		}
	}
	return keys
}
