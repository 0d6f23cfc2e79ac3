package postgres

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

// copyChunk is a little less than the driver sends in one system call, as the last line runs past it.
const copyChunk = 60 << 10

// copyableRun counts the leading rows that one COPY can take. An absent field
// goes as null unless its column has a default, so rows must agree only on those.
func (p *plan) copyableRun(rows []row) int {
	t := rows[0].table
	if p.config.Mode == modeUpsert || !t.copyable {
		return 0
	}
	first := p.cellsOf(&rows[0])
	var defaulted []int
	columns := 0
	for i := range t.columns {
		if t.columns[i].hasDefault {
			defaulted = append(defaulted, i)
		}
		if isCopied(&t.columns[i], first[i]) {
			columns++
		}
	}
	for count := range rows {
		r := &rows[count]
		if r.table != t || r.isDelete || columns == 0 {
			return count
		}
		cells := p.cellsOf(r)
		for _, i := range defaulted {
			if (cells[i].state == absent) != (first[i].state == absent) {
				return count
			}
		}
	}
	return len(rows)
}

func isCopied(c *column, given cell) bool { return given.state != absent || !c.hasDefault }

// copyRows sends all the rows or some leading ones, and returns their count. It leaves its savepoint open if it fails.
func (p *plan) copyRows(ctx context.Context, conn *pgconn.PgConn, rows []row) (sent int, err error) {
	t := rows[0].table
	source := copySource{plan: p}
	var names []string
	for i, given := range p.cellsOf(&rows[0]) {
		if isCopied(&t.columns[i], given) {
			source.columns, names = append(source.columns, i), append(names, quote(t.columns[i].name))
		}
	}
	sql := openSavepoint + "; COPY " + t.name + " (" + strings.Join(names, ", ") + ") FROM STDIN"
	closing := releaseSavepoint
	if sent = p.encodeBinary(rows, source.columns); sent > 0 {
		sql, source.unread, closing = sql+" (FORMAT binary)", p.scratch, t.failIfReplaced()+"; "+closing
	} else {
		sent, source.rows, source.plain = len(rows), rows, !hasEscapes(p.text[rows[0].start:rows[len(rows)-1].end])
	}
	// The driver reports the count of the last statement, so only a COPY whose count matters ends with it.
	counted := t.intercepted&inserts != 0
	if !counted {
		sql += "; " + closing
	}
	tag, err := conn.CopyFrom(ctx, &source, sql)
	// After a lost connection the driver's goroutine may still be reading.
	source.stop()
	switch {
	case err != nil:
		return sent, err
	case counted:
		if err = conn.Exec(ctx, closing).Close(); err == nil {
			p.noteWritten(t, tag.RowsAffected(), sent)
		}
		return sent, err
	}
	p.noteWritten(t, int64(sent), sent)
	return sent, nil
}

// copySource gives COPY its data: the bytes in unread, and then the rows in the text format.
type copySource struct {
	mu      sync.Mutex
	plan    *plan
	rows    []row
	columns []int
	// plain says that no value needs an escape.
	plain  bool
	unread []byte
}

func (s *copySource) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rows, s.unread = nil, nil
}

func (s *copySource) Read(into []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unread) == 0 {
		if len(s.rows) == 0 {
			return 0, io.EOF
		}
		lines := s.plan.scratch[:0]
		for ; len(s.rows) > 0 && len(lines) < copyChunk; s.rows = s.rows[1:] {
			lines = s.appendLine(lines, &s.rows[0])
		}
		s.plan.scratch, s.unread = lines, lines
	}
	count := copy(into, s.unread)
	s.unread = s.unread[count:]
	return count, nil
}

func (s *copySource) appendLine(out []byte, r *row) []byte {
	cells := s.plan.cellsOf(r)
	for _, i := range s.columns {
		switch c := cells[i]; {
		case c.state != filled:
			out = append(out, `\N`...)
		case s.plain:
			out = append(out, s.plan.text[c.start:c.end]...)
		default:
			out = appendEscaped(out, s.plan.text[c.start:c.end])
		}
		out = append(out, '\t')
	}
	out[len(out)-1] = '\n'
	return out
}

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

// hasEscapes searches for each byte apart, which the CPU does 32 bytes at a time.
func hasEscapes(text []byte) bool {
	return slices.ContainsFunc([]byte("\\\t\n\r"), func(c byte) bool { return bytes.IndexByte(text, c) >= 0 })
}

func appendEscaped(out, text []byte) []byte {
	plain := 0
	for i, c := range text {
		if escape := copyEscapes[c]; escape != 0 {
			out = append(append(out, text[plain:i]...), '\\', escape)
			plain = i + 1
		}
	}
	return append(out, text[plain:]...)
}
