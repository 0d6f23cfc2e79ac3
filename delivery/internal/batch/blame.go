package batch

import (
	"slices"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

const (
	// In a group up to smallGroup, each record is left out in turn.
	smallGroup = 32
	// The search may merge each record about this often beside the others. It then tries parts alone.
	searchEffort = 64
)

// mergeOrBlame appends a group's merged record to frame. If that fails it leaves out the
// records at fault, and errs says why for each. If all are at fault it appends nothing.
func mergeOrBlame(merger aggregation.Merger, frame []byte, sources []wire.Record, closing aggregation.Closing) (_ []byte, errs []error) {
	merged, err := mergeOne(merger, frame, sources, closing)
	if err == nil {
		return merged, nil
	}
	// Parts are tried as if they were whole, or a merge that is lenient with partial groups would blame any record.
	s := search{sources: sources, try: func(part []wire.Record) error {
		_, err := merger.Merge(nil, part, closing)
		return err
	}}
	errs = s.blame(err)
	if kept := s.part(errs, 0, 0); len(kept) > 0 {
		closing.Partial = true
		if merged, err = mergeOne(merger, frame, kept, closing); err == nil {
			return merged, errs
		}
	}
	return frame, slices.Repeat([]error{err}, len(sources))
}

func mergeOne(merger aggregation.Merger, frame []byte, sources []wire.Record, closing aggregation.Closing) ([]byte, error) {
	merged, err := merger.Merge(frame, sources, closing)
	if err == nil && wire.Count(merged[len(frame):]) != 1 { // the sink's marks would be taken for other records
		panic("delivery: a Merger must append exactly one record")
	}
	return merged, err
}

// search looks for the most records that can be merged. Trying each alone would not
// do, since a merge may need a certain record, such as an order's head beside its lines.
type search struct {
	sources []wire.Record
	try     func([]wire.Record) error
	effort  int
	scratch []wire.Record
}

// blame returns an error for each record that is to be left out. All together fail with cause.
func (s *search) blame(cause error) []error {
	count := len(s.sources)
	if count == 1 {
		return []error{cause}
	}
	for i := count - 1; i >= 0 && count <= smallGroup; i-- {
		errs := make([]error, count)
		if errs[i] = cause; s.try(s.part(errs, 0, 0)) == nil {
			return errs
		}
	}
	// A bad record that is taken first can make all the others fail, so the other end is tried too.
	errs := s.gather(cause, false)
	if kept := s.kept(errs); kept <= count/2 && slices.Contains(errs, nil) {
		if other := s.gather(cause, true); s.kept(other) > kept {
			return other
		}
	}
	return errs
}

// kept counts the records that have no error, if they merge together.
func (s *search) kept(errs []error) int {
	part := s.part(errs, 0, 0)
	if len(part) == 0 || s.try(part) != nil {
		return 0
	}
	return len(part)
}

// gather starts with no records, and takes all that it can. A record that is taken
// late may be what earlier ones lacked, so those get a second chance.
func (s *search) gather(cause error, backward bool) []error {
	errs := slices.Repeat([]error{cause}, len(s.sources))
	s.effort = searchEffort * max(len(errs), smallGroup)
	if s.take(errs, 0, len(errs), backward); slices.Contains(errs, nil) {
		s.take(errs, 0, len(errs), backward)
	}
	return errs
}

// take clears the errors of those records from first up to end that merge with the ones taken so far.
func (s *search) take(errs []error, first, end int, backward bool) {
	if !slices.ContainsFunc(errs[first:end], func(err error) bool { return err != nil }) {
		return
	}
	part := s.sources[first:end]
	if s.effort > 0 {
		part = s.part(errs, first, end)
		s.effort -= len(errs)
	}
	switch err, middle := s.try(part), (first+end)/2; {
	case err == nil:
		clear(errs[first:end])
	case end-first == 1:
		errs[first] = err
	case backward:
		s.take(errs, middle, end, backward)
		s.take(errs, first, middle, backward)
	default:
		s.take(errs, first, middle, backward)
		s.take(errs, middle, end, backward)
	}
}

// part returns the records that have no error, and those from first up to end. It lasts until the next call.
func (s *search) part(errs []error, first, end int) []wire.Record {
	s.scratch = s.scratch[:0]
	for i, source := range s.sources {
		if errs[i] == nil || first <= i && i < end {
			s.scratch = append(s.scratch, source)
		}
	}
	return s.scratch
}
