package deadletters

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Filter selects letters. The zero value selects all of one connector's, and
// those that name no connector.
type Filter struct {
	AnyConnector bool
	// Pending and Dismissed leave out the letters of any other fate.
	Pending, Dismissed bool
	// Since is included, and Until is not.
	Since, Until time.Time
	// Causes are ids from a summary, or text to find in a stage, kind or message.
	Causes     []string
	Topics     []string
	Partitions []int32
	Offsets    []OffsetRange
}

// OffsetRange includes both its ends.
type OffsetRange struct{ First, Last int64 }

// Narrows reports whether the filter goes by anything that a letter has.
func (f *Filter) Narrows() bool {
	return !f.Since.IsZero() || !f.Until.IsZero() || len(f.Causes)+len(f.Topics)+len(f.Partitions)+len(f.Offsets) > 0
}

func (f *Filter) selects(e *Entry) bool {
	at, r := e.Time(), &e.Record
	switch {
	case f.Pending && e.Fate != Pending,
		f.Dismissed && e.Fate != Dismissed,
		!f.Since.IsZero() && at.Before(f.Since),
		!f.Until.IsZero() && (at.IsZero() || !at.Before(f.Until)):
		return false
	}
	return anyOrNone(f.Topics, func(topic string) bool { return topic == r.SourceTopic }) &&
		anyOrNone(f.Partitions, func(partition int32) bool { return partition == r.Partition }) &&
		anyOrNone(f.Offsets, func(o OffsetRange) bool { return o.First <= r.Offset && r.Offset <= o.Last }) &&
		anyOrNone(f.Causes, func(cause string) bool { return hasCause(e, cause) })
}

func anyOrNone[T any](wanted []T, matches func(T) bool) bool {
	return len(wanted) == 0 || slices.ContainsFunc(wanted, matches)
}

func hasCause(e *Entry, cause string) bool {
	return strings.Contains(strings.ToLower(e.Stage+"\n"+e.Kind+"\n"+e.Message), strings.ToLower(cause)) || CauseID(e.Cause) == cause
}

// ParseTime reads an RFC 3339 time, or a duration before now.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	if count, isDays := strings.CutSuffix(text, "d"); isDays {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil {
			return now.Add(-time.Duration(days) * 24 * time.Hour), nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is neither a time ago, such as 90m or 7d, nor an RFC 3339 time, such as 2026-03-01T12:00:00Z", text)
}

// ParseOffsets reads N, N-M or N-.
func ParseOffsets(text string) (OffsetRange, error) {
	from, to, isRange := strings.Cut(text, "-")
	first, err := strconv.ParseInt(from, 10, 64)
	last := first
	if isRange && to == "" {
		last = math.MaxInt64
	} else if isRange && err == nil {
		last, err = strconv.ParseInt(to, 10, 64)
	}
	if err != nil || last < first {
		return OffsetRange{}, fmt.Errorf("%q is not an offset or a rising range of them, such as 7, 7-20 or 7-", text)
	}
	return OffsetRange{first, last}, nil
}
