// Package iceberg appends records to Apache Iceberg tables in a REST catalog.
//
// A write routes its records to tables and partitions (route.go), stores a Parquet
// file for each (split.go), and hands the files to each table's committer (commit.go).
// That puts the batches which are ready together into one snapshot, and records
// the sealed ones in the same commit (internal/ledger).
package iceberg

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/catalog"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/storage"
)

const (
	// maxHeldTables is how many tables are remembered between batches.
	maxHeldTables = 256
	// closeTimeout is how long Close waits for unused files to be deleted.
	closeTimeout = time.Second
)

// Plugin describes the iceberg sink.
func Plugin() connectors.Plugin[Config] {
	return connectors.Plugin[Config]{
		Name:        "iceberg",
		Version:     "1.0.0",
		Summary:     "Appends records to Apache Iceberg tables in a REST catalog.",
		Idempotent:  true,
		StoresFiles: true,
		Env:         []string{"AWS_*"},
		Open:        open,
	}
}

type sink struct {
	config  Config
	namer   *namer
	terms   []partitionTerm
	catalog *catalog.Client
	s3      *storage.S3
	// encoding has a place for each batch that is being encoded from memory.
	encoding chan struct{}

	// life ends at Close, and bounds the work that outlives a write.
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	tables map[string]*table
}

func open(ctx context.Context, config Config) (connectors.Sink, error) {
	namer, nameErr := newNamer(config.Table, config.TimeZone)
	terms, termsErr := config.partitionTerms()
	options, optionsErr := config.Catalog.options()
	if err := errors.Join(nameErr, termsErr, optionsErr); err != nil {
		return nil, connectors.Fatal(err)
	}
	client, err := catalog.Connect(ctx, options)
	if err != nil {
		return nil, err
	}
	s := &sink{config: config, namer: namer, terms: terms, catalog: client, s3: storage.NewS3(storage.S3Settings(config.S3)), tables: map[string]*table{}}
	s.encoding = make(chan struct{}, runtime.GOMAXPROCS(0)+1)
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	return s, nil
}

// Write implements [connectors.Sink].
func (s *sink) Write(ctx context.Context, batch *connectors.Batch) error {
	return s.write(ctx, batch, func(yield func(*connectors.Batch, error) bool) { yield(batch, nil) })
}

// WritePieces implements [connectors.PieceSink].
func (s *sink) WritePieces(ctx context.Context, batch *connectors.Batch, pieces iter.Seq2[*connectors.Batch, error]) error {
	return s.write(ctx, batch, pieces)
}

// table may drop another that is still in use. That one's batches then only commit apart from later ones.
func (s *sink) table(key string, name catalog.Name) *table {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tables[key] == nil {
		for other := range s.tables {
			if len(s.tables) >= maxHeldTables {
				delete(s.tables, other)
			}
		}
		s.tables[key] = newTable(s, name)
	}
	return s.tables[key]
}

func (s *sink) background(work func(context.Context)) { s.running.Go(func() { work(s.life) }) }

// Close implements io.Closer.
func (s *sink) Close() error {
	defer time.AfterFunc(closeTimeout, s.end).Stop()
	s.running.Wait()
	s.end()
	s.catalog.Close()
	return nil
}
