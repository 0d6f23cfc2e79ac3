// Package recordbatch walks the Kafka record batches of a fetch response in place.
//
// Uncompressed records are views of the response. Compressed ones pass through
// a pooled buffer, so however far a batch expands, a cursor holds about 4 MiB
// at most, plus the current record, plus the history that the producer's
// compressor chose to refer to (2 MiB for zstd at Kafka's default level).
package recordbatch

import (
	"errors"
	"fmt"
)

const (
	// maxRecordSize bounds one decompressed record. Its buffer grows as the bytes arrive, so a
	// corrupt length cannot cause a huge allocation.
	maxRecordSize = 1 << 30
	// maxHeaders bounds the headers of one record.
	maxHeaders = 1 << 20
	// maxHistory bounds the earlier output kept for zstd or snappy to copy
	// from. It is the window of zstd's highest level.
	maxHistory = 128 << 20
)

// A cursor's error wraps one of these.
var (
	// ErrDamaged marks bytes that are not a valid batch. Fetching again helps
	// if the damage happened on the way.
	ErrDamaged = errors.New("is damaged")
	// ErrUnsupported marks an old format or an exceeded limit. Fetching again does not help.
	ErrUnsupported = errors.New("is not supported")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s; if this lasts, inspect the broker's log with kafka-dump-log.sh, or move the group's offset past the batch",
		ErrDamaged, fmt.Sprintf(format, args...))
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnsupported, fmt.Sprintf(format, args...))
}
