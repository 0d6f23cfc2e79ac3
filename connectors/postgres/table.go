package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast-sink/holdfast/internal/timezone"
)

// table is a table's definition at one moment. It is shared, and never changed.
type table struct {
	name    string // quoted and qualified
	place   place
	missing bool
	version string

	columns []column
	byName  map[string]int
	// key is the columns that identify a row, if the config has a primary key.
	key []int
	// keyIsPrimary says that key is the table's primary key.
	keyIsPrimary bool

	traits
	warnings *warnings
}

// comparable says that a row can be looked up by key before an insert.
func (t *table) comparable() bool { return t.keyIsPrimary && t.readable }

type column struct {
	name       string
	number     int // attnum
	sqlType    string
	baseOID    uint32
	valueType  valueType
	notNull    bool
	hasDefault bool
	// defaultSQL is empty where an identity or a domain gives the default.
	defaultSQL                   string
	fromSequence, alwaysIdentity bool
	generated                    bool
	inKey                        bool
}

func (c *column) blame(cause error) error {
	return fmt.Errorf("column %q (%s): %w", c.name, c.sqlType, cause)
}

// find returns a field's column: the one with its name, or else with its name
// as PostgreSQL folds it when it is not quoted.
func (t *table) find(field []byte) (index int, found bool) {
	if index, found = t.byName[string(field)]; found || len(field) > maxIdentifier {
		return index, found
	}
	var folded [maxIdentifier]byte
	for i, c := range field {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		folded[i] = c
	}
	index, found = t.byName[string(folded[:len(field)])]
	return index, found
}

const maxCachedTables = 4096

type tableCache struct {
	mu     sync.Mutex
	byName map[string]*table
}

func (c *tableCache) get(name string) *table {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byName[name]
}

func (c *tableCache) put(name string, t *table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName == nil || len(c.byName) >= maxCachedTables {
		c.byName = make(map[string]*table)
	}
	c.byName[name] = t
}

// versionQuery starts with the table's OID, and changes with any ALTER TABLE that bears on how a row is written.
const versionQuery = `SELECT concat(oid, ' ', xmin, row_security_active(oid),
	ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
	ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = c.oid AND indisprimary))
	FROM pg_class c WHERE oid = $1::text::regclass`

// lock returns a table's definition, which holds until the transaction ends.
// It is checked for every batch, because a stale one would drop a field whose
// column is new, or let the server round a value whose column has shrunk.
func (c *tableCache) lock(ctx context.Context, tx *transaction, config *Config, at place) (*table, error) {
	quoted, conn := at.quoted(), tx.conn
	known := c.get(quoted)
	if known == nil {
		if err := tx.ensureOpen(ctx); err != nil {
			return nil, err
		}
		switch found, err := tableExists(ctx, conn, quoted); {
		case err != nil:
			return nil, err
		case !found && (config.CreateTables || config.Mode == modeMirror):
			return &table{name: quoted, missing: true}, nil
		case !found:
			return nil, fatalf("the table %s does not exist; create it, or set create_tables", quoted)
		}
	}

	var version string
	batch := tx.opening()
	batch.Queue("LOCK TABLE ONLY " + quoted + " IN ROW EXCLUSIVE MODE")
	batch.Queue(versionQuery, quoted).QueryRow(func(row pgx.Row) error { return row.Scan(&version) })
	if err := conn.SendBatch(ctx, batch).Close(); err != nil {
		switch sqlState(err) {
		case undefinedTable:
			c.put(quoted, nil)
			// Not wrapped, so that the retry decides what to do about it.
			return nil, errors.New("the table " + quoted + " has been dropped")
		case wrongObjectType:
			return nil, fatalf("%w; write to a table or a view and, for a foreign table, to the server that holds it", err)
		}
		return nil, err
	}
	t, err := known.current(ctx, conn, config, at, version)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", quoted, err)
	}
	c.put(quoted, t)
	return t, nil
}

// current reads again what is out of date in t, which may be nil.
func (t *table) current(ctx context.Context, conn *pgx.Conn, config *Config, at place, version string) (_ *table, err error) {
	same := t != nil && t.version == version
	if same && time.Now().Before(t.expires) {
		return t, nil
	}
	next := table{name: at.quoted(), place: at, version: version, byName: make(map[string]int), warnings: new(warnings)}
	if same {
		next = *t
	}
	if next.traits, err = readTraits(ctx, conn, next.name); err == nil && !same {
		err = next.describe(ctx, conn, config)
	}
	return &next, err
}

func tableExists(ctx context.Context, conn *pgx.Conn, quoted string) (found bool, err error) {
	err = conn.QueryRow(ctx, "SELECT to_regclass($1) IS NOT NULL", quoted).Scan(&found)
	return found, err
}

func (t *table) describe(ctx context.Context, conn *pgx.Conn, config *Config) error {
	primary, err := t.describeColumns(ctx, conn)
	if err != nil {
		return err
	}
	if err := t.chooseKey(config, primary); err != nil {
		return err
	}
	t.keyIsPrimary = len(primary) > 0 && slices.Equal(primary, slices.Sorted(slices.Values(t.key)))
	zone, err := timezone.Load(config.TimestampZone)
	for i := range t.columns {
		to := &t.columns[i].valueType
		// A rounded key would name another row.
		to.mayRound = config.AllowRounding && !t.columns[i].inKey
		to.zone, to.shifted, to.parsesStrings = zone, config.ShiftToZone, config.JSONStrings == "parse"
	}
	return err
}

func (t *table) describeColumns(ctx context.Context, conn *pgx.Conn) (primary []int, err error) {
	// indkey counts from 0, and ends with the columns that are only INCLUDEd.
	rows, _ := conn.Query(ctx, `SELECT attname, attnum, format_type(atttypid, atttypmod), atttypid, atttypmod, attnotnull,
		atthasdef OR attidentity <> '' OR typdefault IS NOT NULL, attgenerated <> '',
		coalesce(expression, ''), attidentity <> '' OR coalesce(expression LIKE 'nextval(%', false), attidentity = 'a',
		EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY (indkey[0:indnkeyatts - 1]))
		FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
		LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum AND attgenerated = '', pg_get_expr(adbin, adrelid) expression
		WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, t.name)
	var c column
	var isPrimary bool
	scans := []any{&c.name, &c.number, &c.sqlType, &c.baseOID, &c.valueType.modifier, &c.notNull, &c.hasDefault, &c.generated,
		&c.defaultSQL, &c.fromSequence, &c.alwaysIdentity, &isPrimary}
	_, err = pgx.ForEachRow(rows, scans, func() error {
		if isPrimary {
			primary = append(primary, len(t.columns))
		}
		t.byName[c.name] = len(t.columns)
		t.columns = append(t.columns, c)
		return nil
	})
	for i := 0; i < len(t.columns) && err == nil; i++ {
		c := &t.columns[i]
		c.baseOID, err = c.valueType.resolve(ctx, conn, c.baseOID)
	}
	return primary, err
}

func (t *table) chooseKey(config *Config, primary []int) error {
	if !config.PrimaryKey.isSet() {
		return nil
	}
	for _, field := range config.PrimaryKey.Fields {
		index, found := t.find([]byte(field))
		if !found {
			return fatalf("it has no column %q for the primary key; add it, or change primary_key.fields", field)
		}
		t.key = append(t.key, index)
	}
	if t.key == nil {
		t.key = primary
	}
	if t.key == nil && (config.Mode == modeUpsert || config.Tombstones == policyDelete) {
		return fatalf("it has no primary key; add one, or name the columns of a unique index in primary_key.fields")
	}
	for _, index := range t.key {
		if t.columns[index].generated {
			return fatalf("its key column %q is generated; name other columns in primary_key.fields", t.columns[index].name)
		}
		t.columns[index].inKey = true
	}
	return nil
}
