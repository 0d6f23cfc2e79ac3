package iceberg

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/catalog"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/storage"
)

// version is a table as the catalog once described it.
type version struct {
	*catalog.Metadata
	layout *layout
	// askedAt is when the request was sent. The table was at least this new then.
	askedAt time.Time
}

// table is what the sink keeps of one table between batches.
//
// The version that it holds may be stale. That does no harm, as every commit
// requires that the table is still as the version says.
type table struct {
	sink      *sink
	name      catalog.Name
	files     *storage.Files
	committer *committer

	held atomic.Pointer[version]
	// loading lets batches that start together share one load.
	loading chan struct{}
}

func newTable(s *sink, name catalog.Name) *table {
	t := &table{sink: s, name: name, loading: make(chan struct{}, 1)}
	t.files, t.committer = storage.New(s.s3, t.storageSettings), newCommitter(t)
	return t
}

// since returns a version that is no older than a time. See [catalog.IsMissing].
func (t *table) since(ctx context.Context, oldest time.Time) (*version, error) {
	if v := t.held.Load(); v != nil && !v.askedAt.Before(oldest) {
		return v, nil
	}
	select {
	case t.loading <- struct{}{}:
		defer func() { <-t.loading }()
	case <-ctx.Done():
		return nil, fmt.Errorf("load the table %s: %w", t.name, ctx.Err())
	}
	if v := t.held.Load(); v != nil && !v.askedAt.Before(oldest) {
		return v, nil
	}
	askedAt := time.Now()
	loaded, err := t.sink.catalog.Load(ctx, t.name)
	if err != nil {
		t.forget()
		return nil, err
	}
	return t.hold(loaded.Metadata, askedAt)
}

// forget makes the next use load the table.
func (t *table) forget() { t.held.Store(nil) }

func (t *table) hold(m *catalog.Metadata, askedAt time.Time) (*version, error) {
	v, err := &version{Metadata: m, askedAt: askedAt}, checkVersion(m)
	if before := t.held.Load(); before != nil && before.layout.key == keyOf(m) {
		v.layout = before.layout
	} else if err == nil {
		v.layout, err = newLayout(m, &t.sink.config)
	}
	if err != nil {
		t.forget()
		return nil, connectors.Fatal(fmt.Errorf("the table %s cannot be written: %w", t.name, err))
	}
	t.held.Store(v)
	return v, nil
}

// storageSettings asks the catalog each time, since credentials that it vends expire.
func (t *table) storageSettings(ctx context.Context) (map[string]string, error) {
	loaded, err := t.sink.catalog.Load(ctx, t.name)
	if err != nil {
		return nil, err
	}
	return t.sink.catalog.StorageSettings(loaded, loaded.Metadata.DataPath("")), nil
}

// adopt creates or changes the table as proposed. It is no error if another writer is first.
func (t *table) adopt(ctx context.Context, p *proposal) error {
	if p.current == nil {
		return t.create(ctx, p)
	}
	schema := iceberg.NewSchemaWithIdentifiers(p.current.NextSchemaID(), p.current.layout.schema.IdentifierFieldIDs, p.columns(p.root)...)
	change := catalog.NewChange(p.current.Metadata)
	change.SetSchema(schema)
	defer t.forget()
	switch _, err := t.sink.catalog.Commit(ctx, t.name, change); {
	case err == nil:
		slog.Info("changed a table's columns", "table", t.name.String(), "schema_id", schema.ID)
	case catalog.Status(err) != http.StatusConflict:
		return err
	}
	return nil
}

// discard deletes files that no snapshot lists or can come to list. It does not wait, and outlives the write.
func (t *table) discard(locations ...string) {
	if len(locations) == 0 {
		return
	}
	t.sink.background(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		for i, location := range locations {
			if err := t.files.Remove(ctx, location); err != nil {
				slog.Warn("could not delete files that the table does not use; removing its orphan files will", "table", t.name.String(), "files", len(locations)-i, "error", err)
				return
			}
		}
	})
}
