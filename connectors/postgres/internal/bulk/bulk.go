// Package bulk runs statements that take many rows at once, as one array for each column.
package bulk

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

const (
	// HeaderSize is that of an array of one dimension, in PostgreSQL's binary form.
	HeaderSize = 20
	// maxKeptBytes bounds a buffer that waits for another column.
	maxKeptBytes = 256 << 10
)

// Type is that of a column's elements.
type Type int

// The types.
const (
	Text Type = iota
	Bigint
	Boolean
	TID
)

var oids = [...]struct{ element, array uint32 }{
	Text: {pgtype.TextOID, pgtype.TextArrayOID}, Bigint: {pgtype.Int8OID, pgtype.Int8ArrayOID},
	Boolean: {pgtype.BoolOID, pgtype.BoolArrayOID}, TID: {pgtype.TIDOID, pgtype.TIDArrayOID},
}

var buffers = sync.Pool{New: func() any { return new(make([]byte, HeaderSize, 256)) }}

// Column is an array that is a parameter of one statement.
type Column struct {
	Type  Type
	data  []byte
	count uint32
}

func (c *Column) ensureBuffer() {
	if c.data == nil {
		c.data = *buffers.Get().(*[]byte)
	}
}

func (c *Column) start(length int) {
	c.ensureBuffer()
	c.data = binary.BigEndian.AppendUint32(c.data, uint32(length))
	c.count++
}

// Add appends an element in its binary form. Nil is null.
func (c *Column) Add(element []byte) {
	if element == nil {
		c.start(-1)
		return
	}
	c.start(len(element))
	c.data = append(c.data, element...)
}

// AddString appends a Text.
func (c *Column) AddString(text string) {
	c.start(len(text))
	c.data = append(c.data, text...)
}

// AddInt appends a Bigint.
func (c *Column) AddInt(n int64) {
	c.start(8)
	c.data = binary.BigEndian.AppendUint64(c.data, uint64(n))
}

// AddBool appends a Boolean.
func (c *Column) AddBool(yes bool) {
	c.start(1)
	if c.data = append(c.data, 0); yes {
		c.data[len(c.data)-1] = 1
	}
}

// Len returns the count of elements.
func (c *Column) Len() int { return int(c.count) }

func (c *Column) encoded() []byte {
	c.ensureBuffer()
	const dimensions, mayHaveNulls, lowerBound = 1, 1, 1
	for i, word := range []uint32{dimensions, mayHaveNulls, oids[c.Type].element, c.count, lowerBound} {
		binary.BigEndian.PutUint32(c.data[4*i:], word)
	}
	return c.data
}

// Int reads a bigint of a result.
func Int(value []byte) int64 { return int64(binary.BigEndian.Uint64(value)) }

// Given returns a subquery of that name, whose columns are the first parameters. In a select list,
// unnest streams its rows, where in FROM it would store them first.
func Given(names ...string) string { return given("unnest($%d) AS %s", names) }

// Joined is [Given] for a join with a table. It hides the count of rows from the planner, which would
// rather scan a table of 100,000 than look up 1,000.
func Joined(names ...string) string { return given("unnest((SELECT $%d)) AS %s", names) }

func given(pattern string, names []string) string {
	columns := make([]string, len(names))
	for i, name := range names {
		columns[i] = fmt.Sprintf(pattern, i+1, name)
	}
	return "(SELECT " + strings.Join(columns, ", ") + ") given"
}

// Statement is one of a batch.
type Statement struct {
	SQL    string
	Params []Column
	// Row, if set, is given each row of the result in binary form, which lasts only for the call.
	Row func(values [][]byte) error
	// Done, if set, is given the count of affected rows or the server's refusal, and returns the statement's error.
	Done func(affected int64, refusal error) error
}

// Batch is statements that share a round trip. None is prepared, so they suit a pooler.
type Batch []Statement

// Queue adds a statement.
func (b *Batch) Queue(s Statement) { *b = append(*b, s) }

// Run returns the first error, from the server or from a statement's functions. It empties the parameters.
func (b Batch) Run(ctx context.Context, conn *pgconn.PgConn) (err error) {
	if len(b) == 0 {
		return nil
	}
	line := conn.StartPipeline(ctx)
	defer func() { err = cmp.Or(err, line.Close()) }()
	for i := 0; i < len(b) && err == nil; i++ {
		// Each goes at once, so the server works meanwhile and the driver's buffer stays small.
		if b[i].send(line); i < len(b)-1 {
			err = line.Flush()
		} else {
			err = line.Sync()
		}
	}
	for i := 0; i < len(b) && err == nil; i++ {
		err = b[i].receive(line)
	}
	return err
}

func (s *Statement) send(line *pgconn.Pipeline) {
	params, types := make([][]byte, len(s.Params)), make([]uint32, len(s.Params))
	for i := range s.Params {
		params[i], types[i] = s.Params[i].encoded(), oids[s.Params[i].Type].array
	}
	inBinary := []int16{pgtype.BinaryFormatCode}
	line.SendQueryParams(s.SQL, params, types, inBinary, inBinary)
	clear(s.Params)
	for _, data := range params {
		if cap(data) <= maxKeptBytes {
			buffers.Put(new(data[:HeaderSize]))
		}
	}
}

func (s *Statement) receive(line *pgconn.Pipeline) (err error) {
	var tag pgconn.CommandTag
	result, refusal := line.GetResults()
	if rows, ok := result.(*pgconn.ResultReader); ok {
		for err == nil && s.Row != nil && rows.NextRow() {
			err = s.Row(rows.Values())
		}
		tag, refusal = rows.Close()
	}
	if s.Done != nil {
		refusal = s.Done(tag.RowsAffected(), refusal)
	}
	return cmp.Or(err, refusal)
}
