package batch

// A miss in the CPU's cache takes longer than all the engine's work for a record. These loops
// read what is about to be needed, and do so little else that their misses overlap.

// Warm reads the memory that a record would change if it joined each of the batches, some of which
// are nil.
func (s *Store) Warm(batches []*Batch) {
	var sum int
	for _, b := range batches {
		if b != nil {
			sum += len(b.runs) + b.first.Len() + len(b.first.Frame()) + int(b.Opened)
		}
	}
	for _, b := range batches {
		if b == nil || b.first.Len() == 0 {
			continue
		}
		if r := b.runs[len(b.runs)-1]; r != nil {
			sum++
		}
		for _, bytes := range [...][]byte{b.first.Frame(), b.first.Originals()} {
			for at := len(bytes); at < min(cap(bytes), len(bytes)+256); at += 64 {
				sum += int(bytes[:at+1][at])
			}
		}
	}
	s.warmed = sum
}

// warmRuns reads a batch's runs. Where keys or groups interleave, nearly each record has its own.
func (s *Store) warmRuns(b *Batch) {
	var sum int
	for _, r := range b.runs {
		if sum += r.Len(); r.In.Batch == b {
			sum++
		}
	}
	s.warmed = sum
}
