package deadletters

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/dlq"
)

const (
	maxCauses = 1000
	// maxText bounds what is kept, and compared, of a header's text.
	maxText = 512
	// otherCauses is the id under which the causes beyond maxCauses are counted.
	otherCauses = "other"
)

var (
	word = regexp.MustCompile(`-?\w+(?:[-.:@+]\w+)*`)
	// keyValue is how PostgreSQL quotes a key: (id)=(abc).
	keyValue = regexp.MustCompile(`=\([^)]*\)`)
)

// patternOf blanks out a message's numbers and ids.
func patternOf(message string) string {
	blanked := word.ReplaceAllStringFunc(message[:min(len(message), 4*maxText)], func(w string) string {
		if strings.ContainsAny(w, "0123456789@") || len(w) >= 8 && strings.Trim(w, "abcdefABCDEF-") == "" {
			return "#"
		}
		return w
	})
	return clip(keyValue.ReplaceAllString(blanked, "=(#)"))
}

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}

// CauseID is the same for causes that differ only in numbers and ids.
func CauseID(c dlq.Cause) string {
	return fmt.Sprintf("%08x", uint32(xxh3.HashString(c.Stage+"\x00"+c.Kind+"\x00"+patternOf(c.Message))))
}

// Origin is a record's coordinates.
type Origin struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Origin returns the record's coordinates.
func (e *Entry) Origin() Origin {
	return Origin{e.Record.SourceTopic, e.Record.Partition, e.Record.Offset}
}

func (o Origin) String() string { return fmt.Sprintf("%s/%d@%d", o.Topic, o.Partition, o.Offset) }

// Group is the letters that share a cause.
type Group struct {
	ID    string `json:"id"`
	Stage string `json:"stage"`
	Kind  string `json:"kind"`
	// Message and Example are those of the first letter found.
	Message string `json:"message"`
	Example Origin `json:"example"`
	Tally
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
}

type groups map[string]*Group

func (all groups) count(cause dlq.Cause, origin Origin, at time.Time, fate Fate) {
	id := CauseID(cause)
	if all[id] == nil && len(all) >= maxCauses {
		id, cause = otherCauses, dlq.Cause{Message: fmt.Sprintf("causes beyond the first %d; narrow the filters to see them", maxCauses)}
	}
	g := all[id]
	if g == nil {
		g = &Group{ID: id, Stage: clip(cause.Stage), Kind: clip(cause.Kind), Message: clip(cause.Message), Example: origin}
		all[id] = g
	}
	g.add(fate)
	if !at.IsZero() && (g.First.IsZero() || at.Before(g.First)) {
		g.First = at.UTC()
	}
	if at.After(g.Last) {
		g.Last = at.UTC()
	}
}

func (all groups) largestFirst() []*Group {
	sorted := slices.AppendSeq([]*Group{}, maps.Values(all))
	slices.SortFunc(sorted, func(a, b *Group) int {
		return cmp.Or(cmp.Compare(b.Letters, a.Letters), cmp.Compare(a.ID, b.ID))
	})
	return sorted
}

// Summary is a DLQ's letters, by cause.
type Summary struct {
	Connector string `json:"connector"`
	Topic     string `json:"topic"`
	Tally
	// Repeats counts the letters whose record has an earlier one.
	Repeats int64    `json:"repeats"`
	Causes  []*Group `json:"causes"`
	Others  Others   `json:"other_connectors"`
}

// Summarise groups the letters that filter selects.
func (q *Queue) Summarise(ctx context.Context, filter Filter) (s Summary, err error) {
	s.Connector, s.Topic = q.spec.Connector.Name, q.Topic()
	causes := groups{}
	s.Others, err = q.Walk(ctx, filter, func(e *Entry) error {
		causes.count(e.Cause, e.Origin(), e.Time(), e.Fate)
		s.add(e.Fate)
		if e.Repeat {
			s.Repeats++
		}
		return nil
	})
	s.Causes = causes.largestFirst()
	return s, err
}
