// Package bulk runs statements that take many rows at once, as one text array for each column.
package bulk

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// headerSize is that of an array of one dimension, in PostgreSQL's binary form.
const headerSize = 20

// Column is a parameter of type text[].
type Column struct {
	data  []byte
	count uint32
}

func (c *Column) start(length int) {
	if c.data == nil {
		c.data = make([]byte, headerSize, 256)
	}
	c.data = binary.BigEndian.AppendUint32(c.data, uint32(length))
	c.count++
}

// Add appends an element. Nil is null.
func (c *Column) Add(text []byte) {
	if text == nil {
		c.start(-1)
		return
	}
	c.start(len(text))
	c.data = append(c.data, text...)
}

// AddString appends an element.
func (c *Column) AddString(text string) {
	c.start(len(text))
	c.data = append(c.data, text...)
}

// Len returns the count of elements.
func (c *Column) Len() int { return int(c.count) }

func (c *Column) encoded() []byte {
	if c.data == nil {
		c.data = make([]byte, headerSize)
	}
	const dimensions, mayHaveNulls, lowerBound = 1, 1, 1
	for i, word := range []uint32{dimensions, mayHaveNulls, pgtype.TextOID, c.count, lowerBound} {
		binary.BigEndian.PutUint32(c.data[4*i:], word)
	}
	return c.data
}

// Batch is statements that share a round trip. None is prepared, so they suit a pooler.
type Batch struct {
	requests pgconn.Batch
	readers  []func(*pgconn.Result) error
}

// Queue adds a statement. Unless it is nil, read is given the result, with values as text.
func (b *Batch) Queue(sql string, columns []Column, read func(*pgconn.Result) error) {
	params := make([][]byte, len(columns))
	for i := range columns {
		params[i] = columns[i].encoded()
	}
	types := slices.Repeat([]uint32{pgtype.TextArrayOID}, len(columns))
	b.requests.ExecParams(sql, params, types, slices.Repeat([]int16{pgtype.BinaryFormatCode}, len(columns)), nil)
	b.readers = append(b.readers, read)
}

// Run returns the first error, from the server or from a reader.
func (b *Batch) Run(ctx context.Context, conn *pgconn.PgConn) error {
	if len(b.readers) == 0 {
		return nil
	}
	results, err := conn.ExecBatch(ctx, &b.requests).ReadAll()
	for i, result := range results {
		if read := b.readers[i]; read != nil && result.Err == nil {
			if err := read(result); err != nil {
				return err
			}
		}
	}
	return err
}
