// Package debezium reads Debezium's change events, with or without schemas. It leaves
// each value as Kafka Connect's JsonConverter writes it.
package debezium

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// Op is what an event does.
type Op byte

// The operations.
const (
	// None is a record that changes no table, such as a heartbeat.
	None     Op = 0
	Snapshot Op = 'r'
	Create   Op = 'c'
	Update   Op = 'u'
	Delete   Op = 'd'
	Truncate Op = 't'
	// Tombstone is the null value that follows a delete. It has only a key.
	Tombstone Op = '-'
)

// HasRow reports whether the operation gives a row's new values.
func (op Op) HasRow() bool { return op == Snapshot || op == Create || op == Update }

// Event is one change. It lasts as long as its record, and until its reader is reset.
type Event struct {
	Op Op
	// Values has the JSON of each of Layout's columns: of the new row or, for a delete, of the old
	// row or its key.
	Layout *Layout
	Values [][]byte
	// Key names the columns of the record's key. It is nil if there is none.
	Key *Layout
	// KeyChange marks the delete and the create that stand for an update of the key.
	KeyChange bool
	Source    Source
	// Emitted is when the connector made the event, in microseconds since 1970.
	Emitted int64
	// Payload is the event without its schema.
	Payload []byte

	before []byte
}

// Source is where and when a change was made.
type Source struct {
	Connector []byte
	// These are JSON strings, if the event has them. Name is the connector's topic.prefix.
	Name, Database, Schema, Table []byte
	// ReplacesNulls says that the converter sends a field's default for a null. It shows in the field
	// snapshot, which Debezium leaves null outside a snapshot, and whose default is "false".
	ReplacesNulls bool
	// Position rises in the order of commits. It is zero in a snapshot, and for other
	// sources than PostgreSQL, MySQL and MariaDB.
	Position [3]int64
	// Time is that of the commit, in microseconds since 1970.
	Time int64
}

// AppendTable writes what tells the table from all others, on any server.
func (s *Source) AppendTable(out []byte) []byte {
	for _, part := range [][]byte{s.Name, s.Database, s.Schema} {
		if rawjson.IsString(part) {
			out = append(append(out, part...), '.')
		}
	}
	return append(out, s.Table...)
}

// SameTable reports whether both name their tables alike.
func (s *Source) SameTable(other *Source) bool {
	return bytes.Equal(s.Table, other.Table) && bytes.Equal(s.Schema, other.Schema) && bytes.Equal(s.Database, other.Database) && bytes.Equal(s.Name, other.Name)
}

// IsMySQL reports whether the source is MySQL or MariaDB.
func (s *Source) IsMySQL() bool {
	return string(s.Connector) == `"mysql"` || string(s.Connector) == `"mariadb"`
}

var errNoEvent = errors.New("the value is not a Debezium change event, with op, source and after; " +
	"remove any transform that unwraps events, here or in Kafka Connect, or leave this topic out")

// parse reads all but the row, which it returns.
func (e *Event) parse() (row []byte, err error) {
	var op, millis, space []byte
	var hasSource, inSnapshot bool
	for cursor := rawjson.NewCursor(e.Payload); rawjson.IsObject(e.Payload) && cursor.More(); {
		name := cursor.Name(&space)
		if string(name) == "source" && cursor.Peek() == '{' {
			hasSource, inSnapshot = true, e.Source.parse(&cursor)
			continue
		}
		switch value := cursor.Value(); string(name) {
		case "op":
			op = value
		case "before":
			e.before = value
		case "after":
			row = value
		case "ts_ms":
			millis = value
		case "ts_us":
			e.Emitted = integer(value)
		}
	}
	switch {
	case string(op) == `"m"`, op == nil && isNotice(e.Payload):
		return nil, nil
	case !rawjson.IsString(op) || !hasSource:
		return nil, errNoEvent
	case len(op) != len(`"c"`) || bytes.IndexByte([]byte("rcudt"), op[1]) < 0:
		return nil, fmt.Errorf("the event's op is %.20s, and only r, c, u, d and t are known", op)
	}
	if e.Emitted == 0 {
		e.Emitted = integer(millis) * 1000
	}
	e.Op = Op(op[1])
	if inSnapshot && e.Op == Create {
		e.Op = Snapshot // as older MySQL connectors have it
	}
	switch e.Op {
	case Snapshot:
		// Its position is shared by all rows, and a transaction that started below it may commit later.
		e.Source.Position = [3]int64{}
	case Delete:
		row = e.before
	}
	if e.Op.HasRow() && !rawjson.IsObject(row) {
		return nil, errors.New("the event has no row in after")
	}
	return row, nil
}

// isNotice reports whether a value is a heartbeat, a transaction's boundary or a change of schema.
func isNotice(value []byte) bool {
	has := func(name string) bool { return rawjson.Member(value, name) != nil }
	members := 0
	for it := rawjson.Iterate(value); it.Next(); {
		members++
	}
	return members == 1 && has("ts_ms") || has("status") && has("event_count") || has("source") && (has("ddl") || has("tableChanges"))
}

func (s *Source) parse(cursor *rawjson.Cursor) (inSnapshot bool) {
	var millis, space []byte
	for cursor.More() {
		name := cursor.Name(&space)
		switch value := cursor.Value(); string(name) {
		case "connector":
			s.Connector = value
		case "name":
			s.Name = value
		case "db":
			s.Database = value
		case "schema":
			s.Schema = value
		case "table":
			s.Table = value
		case "snapshot":
			inSnapshot = string(value) == `"true"` || string(value) == `"last"` || string(value) == "true"
			s.ReplacesNulls = string(value) == `"false"`
		case "ts_ms":
			millis = value
		case "ts_us":
			s.Time = integer(value)
		case "sequence":
			// It is "[\"LAST COMMIT\",\"LSN\"]". A change's own LSN is not in the order of commits.
			first, _, _ := bytes.Cut(value, []byte(","))
			s.Position[0] = integer(bytes.Trim(first, `"[\`))
		case "file":
			s.Position[0] = integer(bytes.Trim(value[bytes.LastIndexByte(value, '.')+1:], `"`))
		case "lsn", "pos":
			s.Position[1] = integer(value)
		case "row":
			s.Position[2] = integer(value)
		}
	}
	if s.Time == 0 {
		s.Time = integer(millis) * 1000
	}
	if s.Position[1] == 0 || !s.IsMySQL() && string(s.Connector) != `"postgresql"` {
		s.Position = [3]int64{}
	}
	return inSnapshot
}

// integer returns 0 for anything else.
func integer(value []byte) int64 {
	if len(value) == 0 || value[0] == 'n' {
		return 0
	}
	n, _ := strconv.ParseInt(string(value), 10, 64)
	return n
}

// HasOld reports whether the event has the row as it was before.
func (e *Event) HasOld() bool { return rawjson.IsObject(e.before) }

// Old returns the values before an update, if the event has them.
func (e *Event) Old() (values [][]byte, err error) {
	if !e.HasOld() {
		return nil, nil
	}
	return e.Layout.read(e.before, make([][]byte, len(e.Layout.Columns)))
}

var null = []byte("null")

// read fills values, and gives a field that the row leaves out its default, as JsonConverter does.
func (l *Layout) read(row []byte, values [][]byte) ([][]byte, error) {
	members := rawjson.Iterate(row)
	for i := 0; members.Next(); i++ {
		if name := members.Name(); i >= len(values) || l.Columns[i].Field != string(name) {
			var declared bool
			if i, declared = l.byName[string(name)]; !declared {
				return nil, fmt.Errorf("the field %.80q is not in the event's schema", string(name))
			}
		}
		values[i] = members.Value()
	}
	for i, column := range l.Columns {
		if values[i] == nil {
			values[i] = column.Default
		}
		if values[i] == nil {
			values[i] = null
		}
	}
	return values, nil
}
