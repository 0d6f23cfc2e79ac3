package http

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/merged"
)

const idempotencyKey = "Idempotency-Key"

// batchKey is the idempotency key of a request that holds some or all of a sealed batch.
//
// A part is identified by the indexes of its records. The part's number would not do. If url changed
// before a resend, the same number could stand for other records, which the receiver would drop as a
// repeat.
func batchKey(batch *connectors.Batch, indexes []int, isSplit bool) string {
	if !isSplit {
		return strings.Clone(batch.ID)
	}
	var listed []byte
	for _, index := range indexes {
		listed = binary.AppendUvarint(listed, uint64(index))
	}
	sum := sha256.Sum256(listed)
	return batch.ID + "-" + hex.EncodeToString(sum[:8])
}

// recordKey is the idempotency key of a request that holds one record. It owes nothing to the
// batch, so the record keeps it when the batch is halved. The value counts, so that other content
// at the same offset is never dropped as a repeat.
func recordKey(seal *connectors.Seal, r *connectors.Record) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", seal.Stream, r.Offset, r.Value))
	return hex.EncodeToString(sum[:16])
}

// keepID turns a rejection into a retry, for a sealed batch that the receiver may already have
// stored. The worker splits a rejected batch into halves with new idempotency keys, and the
// receiver would store those records a second time.
func keepID(err error, records int) error {
	if class, _ := connectors.Classify(err); class != connectors.ClassReject {
		return err
	}
	if records == 1 { // it has no halves
		return fmt.Errorf("%w; an earlier try may have been stored, so check the receiver before a replay", err)
	}
	return connectors.RetryAfter(fmt.Errorf("%w; an earlier try may have been stored, so the batch is not halved. "+
		"If its records are at fault, run holdfast skip --batch for its partition; replay them only if the receiver has no Idempotency-Key that starts with the batch's id", err), 0)
}

// keepGroups does the same for merged records that are sent one by one. Their keys would outlast
// the halving, but once the seal is gone, another worker may merge their sources into other groups.
func keepGroups(err error, batch *connectors.Batch) error {
	if class, _ := connectors.Classify(err); class != connectors.ClassReject || len(batch.Records) == 1 || !slices.ContainsFunc(batch.Records, merged.Is) {
		return err
	}
	return connectors.RetryAfter(fmt.Errorf("%w; an earlier try may have been stored, so the batch is not halved. "+
		"If its records are at fault, run holdfast skip --batch for its partition, and check the receiver before a replay", err), 0)
}
