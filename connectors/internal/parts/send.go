package parts

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/holdfast-sink/holdfast/connectors"
)

// maxUnfinished bounds the memory of sealed batches that await a retry.
// Forgetting one only costs sending its parts again.
const maxUnfinished = 1024

// longestRun is how many parts in a row a sealed batch may have rejected before the rest is left to
// be halved. Once any part is written, the batch's marks are final. So an outage that began or ended
// in the middle of a batch would otherwise make dead letters of hundreds of good records.
const longestRun = 4

// Sender sends a batch's parts. The zero value is ready, and it is safe for
// concurrent use.
type Sender struct {
	// StopsInDoubt makes a run of rejections stop a batch in doubt too. The caller must see to it
	// that nothing is then stored twice.
	StopsInDoubt bool

	mu sync.Mutex
	// unfinished holds the progress of sealed batches that failed partway, by batch id. A sealed batch
	// is always retried whole. If it has more parts than fit in one write timeout, it can finish
	// only by skipping those that were already sent.
	unfinished map[string]attempt
}

// attempt is what a failed write achieved.
type attempt struct {
	marks   map[int]error
	largest int64
}

// Send calls send for one part after another, and returns what Write should.
// send drops from the part's Indexes any record that it marks.
//
// After a failure, later parts that share a partition with the failed one are
// held back, so that they cannot overtake it. The other parts go on, unless the
// destination asked for a delay.
func (s *Sender) Send(ctx context.Context, batch *connectors.Batch, parts []Part, send func(*Part) error) error {
	if len(parts) == 1 {
		return send(&parts[0])
	}
	return s.sendEach(ctx, batch, parts, send)
}

func (s *Sender) sendEach(ctx context.Context, batch *connectors.Batch, parts []Part, send func(*Part) error) (failure error) {
	var (
		delivered []*Part
		held      = partitions{}
		settled   = s.recall(batch)
		run       int
		pace      pace
		outOfTime bool
	)
	for i := range parts {
		part := &parts[i]
		if part.restore(batch, settled) {
			run = part.extend(run, settled)
			continue
		}
		if held.overlap(batch, part) {
			held.add(batch, part)
			continue
		}
		if err := pace.check(ctx); err != nil {
			failure, outOfTime = moreSevere(failure, err), true
			break
		}
		err := pace.send(part, send)
		class, delay := connectors.Classify(err)
		switch {
		case err == nil && len(part.Indexes) == 0: // nothing was sent
		case err == nil:
			delivered, run = append(delivered, part), 0
		case class == connectors.ClassReject && len(part.Indexes) == 1 && !s.stopsAt(run+1, batch):
			part.Mark(batch, err)
			run++
		default:
			failure = moreSevere(failure, err)
			held.add(batch, part)
		}
		if class == connectors.ClassFatal || delay > 0 {
			break
		}
	}
	if failure != nil {
		s.keepProgress(batch, delivered, outOfTime || ctx.Err() != nil)
	}
	return failure
}

func (s *Sender) stopsAt(run int, batch *connectors.Batch) bool {
	return run >= longestRun && batch.Seal != nil && (!batch.Seal.InDoubt || s.StopsInDoubt)
}

// keepProgress spares the retry of a failed batch the parts that are done.
func (s *Sender) keepProgress(batch *connectors.Batch, delivered []*Part, outOfTime bool) {
	for _, part := range delivered {
		part.Mark(batch, nil)
	}
	// If nothing was written, the destination may be at fault, and the next attempt asks it
	// again. But an attempt that ran out of time would then never get any further.
	if slices.Contains(slices.Collect(maps.Values(batch.Marks())), nil) || outOfTime {
		s.remember(batch)
	}
}

// moreSevere picks the error to return for all the records that were not sent. A retry wins over a
// rejection, or records that failed only through an outage would be dead-lettered.
func moreSevere(a, b error) error {
	if a == nil {
		return b
	}
	classA, delayA := connectors.Classify(a)
	classB, delayB := connectors.Classify(b)
	switch {
	case classB == connectors.ClassFatal,
		classB == connectors.ClassRetry && (classA == connectors.ClassReject || delayB > delayA):
		return b
	}
	return a
}

// restore marks a part as an earlier attempt did, if that attempt settled all of it.
func (p *Part) restore(batch *connectors.Batch, settled map[int]error) bool {
	for _, index := range p.Indexes {
		if _, ok := settled[index]; !ok {
			return false
		}
	}
	for _, index := range p.Indexes {
		batch.Mark(index, settled[index])
	}
	return true
}

// extend counts a restored part in the run of rejections, or each retry in an outage would make
// more dead letters.
func (p *Part) extend(run int, settled map[int]error) int {
	if settled[p.Indexes[0]] == nil {
		return 0
	}
	return run + 1
}

func (s *Sender) recall(batch *connectors.Batch) map[int]error {
	if batch.Seal == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier := s.unfinished[batch.ID]
	delete(s.unfinished, batch.ID)
	batch.Stored(earlier.largest)
	return earlier.marks
}

func (s *Sender) remember(batch *connectors.Batch) {
	if batch.Seal == nil || len(batch.Marks()) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unfinished == nil || len(s.unfinished) >= maxUnfinished {
		s.unfinished = map[string]attempt{}
	}
	s.unfinished[strings.Clone(batch.ID)] = attempt{maps.Clone(batch.Marks()), batch.LargestStored()}
}

type partitions map[connectors.TopicPartition]bool

func partitionOf(r *connectors.Record) connectors.TopicPartition {
	return connectors.TopicPartition{Topic: r.SourceTopic, Partition: r.Partition}
}

func (set partitions) add(batch *connectors.Batch, part *Part) {
	for _, index := range part.Indexes {
		set[partitionOf(&batch.Records[index])] = true
	}
}

func (set partitions) overlap(batch *connectors.Batch, part *Part) bool {
	return len(set) > 0 && slices.ContainsFunc(part.Indexes, func(index int) bool {
		return set[partitionOf(&batch.Records[index])]
	})
}
