package iceberg

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/storage"
	"github.com/holdfast-sink/holdfast/connectors/internal/parquet"
)

// Up to maxFinishing closed files are on their way to the store, with maxUnsent bytes together.
const (
	maxFinishing = 32
	maxUnsent    = 10 << 20
)

// dataFile is a group's Parquet file in the making.
type dataFile struct {
	group *group
	// location is empty for a witness's file, which is not stored.
	location string
	draft    storage.Draft
	writer   *parquet.Writer
}

// newDataFile gives the file a random name, so that a worker which was frozen cannot replace a committed one.
func newDataFile(ctx context.Context, batch *connectors.Batch, g *group) (_ *dataFile, err error) {
	file := &dataFile{group: g, draft: nowhere{io.Discard}}
	if !batch.Witness {
		file.location = g.to.version.DataPath(fmt.Sprintf("%s-%s.parquet", batch.ID, randomName()))
		if file.draft, err = g.to.table.files.Create(ctx, file.location); err != nil {
			g.to.table.forget() // the remedy may be another location
			return nil, err
		}
	}
	file.writer = g.to.version.layout.files.NewWriter(file.draft)
	return file, nil
}

// finisher makes files durable while the next ones are written.
type finisher struct {
	running *errgroup.Group
	unsent  *semaphore.Weighted
}

// newFinisher also returns a context that ends at the first failure.
func newFinisher(ctx context.Context) (*finisher, context.Context) {
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(maxFinishing)
	return &finisher{running, semaphore.NewWeighted(maxUnsent)}, ctx
}

// finish adds the file to its target's, unless it has no row.
func (f *finisher) finish(ctx context.Context, file *dataFile) error {
	draft, to := file.draft, file.group.to
	if err := file.writer.Close(); err != nil || file.location == "" || file.writer.Stats().Rows == 0 {
		draft.Abort()
		return err
	}
	size := min(draft.Buffered(), maxUnsent)
	described, err := to.version.layout.describe(file.location, file.group.partition, file.writer.Stats(), to.version.Properties)
	if err == nil {
		err = f.unsent.Acquire(ctx, size)
	}
	if err != nil {
		draft.Abort()
		return err
	}
	f.running.Go(func() error {
		defer f.unsent.Release(size)
		if err := draft.Finish(); err != nil {
			draft.Abort()
			to.table.forget()
			return err
		}
		to.mu.Lock()
		defer to.mu.Unlock()
		to.written = append(to.written, described)
		return nil
	})
	return nil
}

func (f *finisher) wait() error { return f.running.Wait() }

// nowhere takes a witness's file.
type nowhere struct{ io.Writer }

func (nowhere) Buffered() int64 { return 0 }
func (nowhere) Finish() error   { return nil }
func (nowhere) Abort()          {}

func randomName() string { return strings.ToLower(rand.Text()) }

func pathsOf(files []iceberg.DataFile) (paths []string) {
	for _, file := range files {
		paths = append(paths, file.FilePath())
	}
	return paths
}
