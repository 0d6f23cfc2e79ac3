package buffering

import (
	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/internal/sizeclass"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// Address is the hashes that say where a record belongs, before its partition is counted in.
type Address struct {
	// Group is zero if records are not grouped. Key is zero unless the record is ordered by its key.
	Group, Key xxh3.Uint128
	// Alone says that the record has an id or closes its buffer, and so takes no fast path.
	Alone bool
}

// Addresses is those of a frame's records, or none if all would be zero.
type Addresses struct {
	All     []Address
	scratch []byte
}

// At returns the address of the record at index.
func (a *Addresses) At(index int) Address {
	if len(a.All) == 0 {
		return Address{}
	}
	return a.All[index]
}

// Address works out the addresses of a frame's records. It reads only the config, and so may run beside any event.
func (bs *Buffers) Address(into *Addresses, frame []byte, labels []aggregation.Label) {
	if into.All = into.All[:0]; !bs.cfg.ByKey && len(bs.cfg.GroupBy) == 0 && len(labels) == 0 {
		return
	}
	for len(frame) > 0 {
		var (
			record  wire.Record
			address Address
		)
		record, frame = wire.Next(frame)
		identity := into.scratch[:0]
		if len(labels) > 0 {
			if labels[0].Group != [16]byte{} {
				identity = append(identity, labels[0].Group[:]...)
			}
			address.Alone, labels = labels[0].Closes || labels[0].ID != [16]byte{}, labels[1:]
		}
		for _, dimension := range bs.cfg.GroupBy {
			identity = dimension(identity, record)
		}
		if len(identity) > 0 || len(bs.cfg.GroupBy) > 0 {
			address.Group = xxh3.Hash128(identity)
		}
		address.Key = bs.keyOf(record)
		into.All, into.scratch = append(into.All, address), identity
	}
	into.scratch = sizeclass.Trim(into.scratch)
}

func (bs *Buffers) keyOf(record wire.Record) xxh3.Uint128 {
	if !bs.cfg.ByKey || record.Key() == nil {
		return xxh3.Uint128{}
	}
	return xxh3.Hash128Seed(record.Key(), xxh3.Hash(record.Topic()))
}

// GroupOf returns the id of the group whose buffer a partition's record belongs in.
func (bs *Buffers) GroupOf(p *batch.Partition, address Address) xxh3.Uint128 {
	if bs.grouped = bs.grouped || address.Group != (xxh3.Uint128{}); bs.cfg.SinglePartition {
		return combine(address.Group, p.Hash)
	}
	return address.Group
}

// domainOf returns the ordering domain of a partition's record, or nil if it is not ordered.
func (bs *Buffers) domainOf(p *batch.Partition, group, key xxh3.Uint128) *batch.Domain {
	switch {
	case bs.cfg.ByPartition:
		return bs.cfg.Domains.Get(combine(group, p.Hash))
	case key == xxh3.Uint128{}:
		return nil
	}
	return bs.cfg.Domains.Get(bs.domainID(p, key))
}

func (bs *Buffers) domainID(p *batch.Partition, key xxh3.Uint128) xxh3.Uint128 {
	if bs.cfg.KeysPerPartition {
		return combine(key, p.Hash)
	}
	return key
}

func combine(a, b xxh3.Uint128) xxh3.Uint128 { return xxh3.Uint128{Hi: a.Hi + b.Hi, Lo: a.Lo + b.Lo} }

// Warm brings what a partition's next records will need into the CPU's cache: their
// keys' domains, and their open buffers if there are too many to stay there.
func (bs *Buffers) Warm(p *batch.Partition, addresses []Address) {
	if bs.cfg.ByKey {
		for i := range addresses {
			bs.cfg.Domains.Warm(bs.domainID(p, addresses[i].Key))
		}
	}
	if len(bs.open) < manyBuffers {
		return
	}
	found := bs.found[:0]
	for _, address := range addresses {
		found = append(found, bs.open[bs.GroupOf(p, address)])
	}
	bs.store.Warm(found)
	clear(found)
	bs.found = found
}
