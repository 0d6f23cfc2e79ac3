// Package batchtest lets the tests of one part fill a store without an engine.
package batchtest

import (
	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/budget"
	"github.com/holdfast-sink/holdfast/delivery/internal/ordering"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// Store is a store of batches of up to four records. A test may replace Closed and Submit.
type Store struct {
	*batch.Store
	batch.Config
}

// New returns an empty store, which makes later halves Ready.
func New() *Store {
	s, memory := &Store{}, new(budget.Budget)
	memory.Resize(1<<30, 1)
	s.Config = batch.Config{
		Limits: aggregation.Limits{MaxRecords: 4, MaxBytes: 1 << 20}, Strategy: aggregation.KeepAll{},
		Budget: memory, Domains: ordering.New[*batch.Batch](memory), Totals: status.NewTotals(),
		Closed: func(b *batch.Batch) { s.Closed(b) }, Submit: func(b *batch.Batch) { s.Submit(b) },
	}
	s.Store = batch.NewStore(s.Config)
	s.Closed, s.Submit = func(*batch.Batch) {}, func(b *batch.Batch) { s.Move(b, batch.Ready) }
	return s
}

// Next admits a partition's next record to its ledger.
func Next(p *batch.Partition, key string) *batch.Record {
	offset := p.Ledger.Position()
	record := &batch.Record{Partition: p, Packed: wire.Append(nil, &connectors.Record{Topic: "t", Offset: offset, Key: []byte(key)}, 0, 0)}
	record.Entry, _ = p.Ledger.Admit(offset, true)
	p.Ledger.Advance(offset + 1)
	return record
}

// Batch returns a batch of a partition's next records.
func (s *Store) Batch(state batch.State, p *batch.Partition, records int) *batch.Batch {
	b := s.New(state, xxh3.Uint128{})
	for range records {
		s.Add(b, Next(p, ""))
	}
	return b
}

// Offsets returns the offsets of a batch's records, in the order of their bytes.
func Offsets(b *batch.Batch) (offsets []int64) {
	for cursor := (batch.Cursor{Frame: b.Records().Frame()}); len(cursor.Frame) > 0; {
		record, _ := cursor.Next()
		offsets = append(offsets, record.Offset())
	}
	return offsets
}
