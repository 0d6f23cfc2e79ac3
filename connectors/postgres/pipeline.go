package postgres

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
)

// maxPrepared bounds the statements that the sink leaves on a server connection.
const maxPrepared = 256

// pipeline sends many statements in one round trip. It prepares each one that
// it runs, and trusts none that it finds on the connection: behind a pooler,
// that would be another client's.
type pipeline struct {
	requests *pgconn.Pipeline
	names    map[shape]string
	steps    []step
}

// step is what one request is for.
type step struct {
	// row is the index of the row that it concerns, or noRow.
	row      int
	verifies bool
}

const noRow = -1

func startPipeline(ctx context.Context, conn *pgconn.PgConn) *pipeline {
	return &pipeline{requests: conn.StartPipeline(ctx), names: make(map[shape]string)}
}

func (p *pipeline) queue(sql string) {
	p.requests.SendQueryParams(sql, nil, nil, nil, nil)
	p.steps = append(p.steps, step{row: noRow})
}

func (p *pipeline) queueProbe(index int, query probe) {
	p.requests.SendQueryParams(query.sql, query.params, query.types, nil, nil)
	p.steps = append(p.steps, step{row: index})
}

func (p *pipeline) prepare(s shape, mode string) (name string) {
	if len(p.names) == maxPrepared {
		clear(p.names)
	}
	name = "holdfast_row_" + strconv.Itoa(len(p.names))
	p.names[s] = name
	sql, types := s.statement(mode)
	p.requests.SendDeallocate(name)
	p.requests.SendPrepare(name, sql, types)
	p.steps = append(p.steps, step{row: noRow}, step{row: noRow})
	return name
}

func (p *pipeline) queuePrepared(s step, name string, params [][]byte) {
	p.requests.SendQueryPrepared(name, params, nil, nil)
	p.steps = append(p.steps, s)
}

// run calls done with the count of rows that each statement affected or found. It stops at the first
// error, from the server or from done, and returns its row.
func (p *pipeline) run(done func(s step, count int64) error) (failed int, err error) {
	defer func() {
		// A lost connection is reported in preference to a row's error.
		if closing := p.requests.Close(); closing != nil && (err == nil || sqlState(closing) == "" && failed != noRow) {
			failed, err = noRow, closing
		}
	}()
	if err := p.requests.Sync(); err != nil {
		return noRow, err
	}
	for _, s := range p.steps {
		result, err := p.requests.GetResults()
		if reader, ok := result.(*pgconn.ResultReader); ok {
			var tag pgconn.CommandTag
			if tag, err = reader.Close(); err == nil && s.row != noRow {
				err = done(s, tag.RowsAffected())
			}
		}
		if err != nil {
			return s.row, err
		}
	}
	return noRow, nil
}
