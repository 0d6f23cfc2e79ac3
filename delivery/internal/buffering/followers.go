package buffering

import (
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// AddFollowers is the fast path after [Buffers.Add] of the record at index. It admits as many
// of the next records as go where that one went, and fit, and returns how many.
func (bs *Buffers) AddFollowers(p *batch.Partition, from *batch.Cursor, addresses *Addresses, index int) int {
	if all := addresses.All; index+1 < len(all) && (all[index].Alone || all[index+1].Group != all[index].Group) {
		return 0
	}
	r := p.Ledger.Newest()
	if r == nil || !isFilling(r.In.Batch) || p.Ledger.Remembers() {
		return 0
	}
	if len(addresses.All) == 0 {
		return bs.store.Fill(p, from, len(from.Frame), nil)
	}
	if bs.cfg.ByKey && r.In.Batch.State() != batch.Open {
		return 0
	}
	size := bs.followers(r, from.Frame, addresses.All[index:])
	if size == 0 {
		return 0
	}
	return bs.store.Fill(p, from, size, bs.keys)
}

// followers returns the size of the records at the start of a frame that may join a run, and
// leaves the domains of their keys in bs.keys. The first address is that of the run's last record.
func (bs *Buffers) followers(r *batch.Run, frame []byte, addresses []Address) (size int) {
	b, group := r.In.Batch, addresses[0].Group
	// A domain that is looked up must get its record, so these are sure to fit.
	records, room := bs.store.Room(b)
	bs.keys = bs.keys[:0]
	for _, address := range addresses[1:min(1+records, len(addresses))] {
		record, _ := wire.Next(frame[size:])
		if address.Group != group || address.Alone || size+len(record) > room {
			break
		}
		if bs.cfg.ByKey {
			d := bs.domainOf(r.In.Partition, group, address.Key)
			if d != nil && d.Idle() {
				d.Buffer = b
			} else if d != nil && d.Buffer != b {
				break
			}
			bs.keys = append(bs.keys, d)
		}
		size += len(record)
	}
	return size
}
