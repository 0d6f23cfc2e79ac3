// Command floor is the benchmark's lower bound: the worker's fetcher and cursor
// writing straight to files, with no group, ledger, commit or plugin. It runs
// until it is killed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/directio"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
	"github.com/holdfast-sink/holdfast/runtime/internal/recordbatch"
)

// These match a worker's defaults.
const (
	fetchBudget = 64 << 20
	writers     = 16
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

type copier struct {
	topic, dir string
	batch      int
	// A partition has one chunk out at a time, so its draft needs no lock.
	drafts []draft
}

// draft is a partition's next file.
type draft struct {
	lines   *[]byte
	records int
	end     int64
}

func main() {
	var c copier
	brokers := flag.String("brokers", "", "the brokers, with commas between them")
	flag.StringVar(&c.topic, "topic", "", "the topic to read, which must have no gaps")
	flag.StringVar(&c.dir, "dir", "", "the folder to write into")
	flag.IntVar(&c.batch, "batch", 1000, "the records in a file")
	flag.Parse()
	log.Fatal(c.run(context.Background(), strings.Split(*brokers, ",")))
}

func (c *copier) run(ctx context.Context, brokers []string) error {
	client, err := kafka.NewClient(config.Kafka{Brokers: brokers, ClientID: "floor", MetadataRefresh: 30 * time.Second}, slog.Default())
	if err != nil {
		return err
	}
	defer client.Close()
	ranges, err := client.Ranges(ctx, []string{c.topic}, true)
	if err != nil {
		return err
	}
	fetcher := client.NewFetcher(kafka.FetchConfig{
		ReadCommitted: true, MaxBytes: func() int64 { return fetchBudget }, OnTrouble: func(error) {},
	})
	for _, r := range ranges {
		c.drafts = append(c.drafts, draft{end: r.End})
		fetcher.Add(kafka.Assignment{TopicPartition: r.TopicPartition, Epoch: 1, TopicID: r.TopicID, Offset: r.Start})
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return fetcher.Run(ctx) })
	for range writers {
		group.Go(func() error {
			for {
				chunk, err := fetcher.Next(ctx)
				if err == nil {
					err = c.copyChunk(chunk)
				}
				if err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}

func (c *copier) copyChunk(chunk *kafka.Chunk) error {
	if chunk.Gone != nil {
		return errors.New(chunk.Gone.Reason)
	}
	var (
		cursor recordbatch.Cursor
		record connectors.Record
	)
	defer cursor.Close()
	d := &c.drafts[chunk.Partition]
	cursor.Reset(chunk.Data, chunk.From, chunk.Aborted, true)
	for cursor.Next(&record) {
		if d.lines == nil {
			d.lines = buffers.Get().(*[]byte)
		}
		*d.lines = append(append(*d.lines, record.Value...), '\n')
		if d.records++; d.records < c.batch && record.Offset+1 < d.end {
			continue
		}
		name := fmt.Sprintf("%s-%d-%d-%d-floor.txt", c.topic, chunk.Partition, record.Offset-int64(d.records)+1, record.Offset)
		if err := writeDurably(c.dir, name, *d.lines); err != nil {
			return err
		}
		*d.lines = (*d.lines)[:0]
		buffers.Put(d.lines)
		d.lines, d.records = nil, 0
	}
	chunk.Release(cursor.Position(), cursor.LeaderEpoch())
	return cursor.Err()
}

func writeDurably(dir, name string, data []byte) error {
	file, err := os.Create(filepath.Join(dir, "."+name))
	if err != nil {
		return err
	}
	if err = errors.Join(directio.Write(file, data), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err = os.Rename(file.Name(), filepath.Join(dir, name)); err != nil {
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
