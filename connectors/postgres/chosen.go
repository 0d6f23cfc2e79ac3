package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/guard"
)

// maxTables bounds the locks of one transaction. All of a server's sessions share a few thousand.
const maxTables = 128

// errNoSuchTable rejects a record. With {field:PATH} each record chooses its own table, so one bad
// name must not stop the connector.
var errNoSuchTable = errors.New("the record names no table that it may go to")

// checkTableCount has a batch halved if its records choose too many tables. The answer depends on
// the records alone, so no worker can have written a sealed batch that another rejects here.
func (s *sink) checkTableCount(records []connectors.Record) error {
	if len(records) <= maxTables || s.mirror != nil || !s.tableName.Uses(template.Field) {
		return nil
	}
	names := map[string]bool{}
	var name []byte
	for i := range records {
		var err error
		if name, err = s.tableName.Append(name[:0], &records[i], template.Scope{}); err != nil || names[string(name)] {
			continue
		}
		if names[string(name)] = true; len(names) > maxTables {
			return connectors.Reject(fmt.Errorf("the batch names more than %d tables; set dlq.isolate to have it halved, or add the field to aggregation.group_by", maxTables))
		}
	}
	return nil
}

// isReserved reports whether a name is the sink's or the server's.
func (c *Config) isReserved(at place) bool {
	return at.name == c.BookkeepingTable || slices.Contains(guard.Names, at.name) || strings.HasPrefix(at.name, "pg_") && c.Mode != modeMirror
}

// checkChosenTable returns errNoSuchTable for a name that is not a table's, and is not to become one.
func (s *sink) checkChosenTable(ctx context.Context, tx *transaction, at place) error {
	quoted, name, conn := at.quoted(), at.name, tx.conn
	switch {
	case s.config.isReserved(at):
		return fmt.Errorf("%w: %s is kept for the sink or the server; start table with a prefix", errNoSuchTable, quoted)
	case s.tables.get(quoted) != nil:
		return nil
	}
	if err := tx.ensureOpen(ctx); err != nil {
		return err
	}
	if err := checkEncoding(ctx, conn, quoted); err != nil {
		return err
	}
	// A new table also makes a type of its name. The server moves only an array type out of its way.
	var isTable, taken bool
	err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_class WHERE oid = to_regclass($1) AND relkind IN ('r', 'p', 'v')),
		to_regclass($1) IS NOT NULL OR EXISTS (SELECT FROM pg_type JOIN pg_namespace n ON n.oid = typnamespace
			WHERE typname = $2 AND nspname = coalesce(nullif($3, ''), current_schema()) AND typarray <> 0)`,
		quoted, name, at.schema).Scan(&isTable, &taken)
	switch {
	case err != nil || isTable:
		return err
	case taken:
		return fmt.Errorf("%w: %s is neither a table nor a view", errNoSuchTable, quoted)
	case !s.config.CreateTables:
		return fmt.Errorf("%w: %s does not exist; create it, or set create_tables", errNoSuchTable, quoted)
	}
	return nil
}

// checkEncoding tries a name in a savepoint, since the server fails any statement with a character
// that the database's encoding lacks.
func checkEncoding(ctx context.Context, conn *pgx.Conn, name string) error {
	if conn.PgConn().ParameterStatus("server_encoding") == "UTF8" {
		return nil
	}
	if _, err := conn.Exec(ctx, openSavepoint); err != nil {
		return err
	}
	_, err := conn.Exec(ctx, "SELECT $1::text", name)
	if sqlState(err) == untranslatableCharacter {
		err = fmt.Errorf("%w: %w", errNoSuchTable, err)
	}
	if _, undoErr := conn.Exec(ctx, undoSavepoint); undoErr != nil {
		return undoErr
	}
	return err
}
