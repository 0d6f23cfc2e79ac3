package iceberg

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/catalog"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/ledger"
	"github.com/holdfast-sink/holdfast/connectors/internal/parquet"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// A batch that names more tables, or needs more files, is halved.
const (
	maxTables = 1000
	maxFiles  = 10_000
)

var (
	errTombstone = errors.New("the value is null, and the sink only appends; set tombstones to ignore to skip such records")
	errNotObject = errors.New("the value is not a JSON object, whose fields a row needs; set value.format, or wrap it with a transform")
	errNoTable   = errors.New("the record names no table that it may go to")
)

// target is one table's share of a round.
type target struct {
	key   string
	table *table
	// version is nil if the table does not exist.
	version *version
	// entry is set if the table has the batch already.
	entry *ledger.Entry
	// unusable rejects every record.
	unusable error

	checker  *parquet.Checker
	refused  bool
	proposal *proposal
	values   []iceberg.Literal

	// arrive tells the committer, once, not to wait for this batch any longer.
	arrive func()
	mu     sync.Mutex
	// written is the finished files. They are the committer's to delete once they are handed over.
	written    []iceberg.DataFile
	handedOver bool
}

func (to *target) release() {
	if to.arrive != nil {
		to.arrive()
	}
	if !to.handedOver {
		to.table.discard(pathsOf(to.written)...)
	}
}

func (to *target) commit(ctx context.Context, seal *connectors.Seal, entry ledger.Entry, wait patience) error {
	to.handedOver = true
	return to.table.committer.commit(ctx, &job{seal: seal, entry: entry, layout: to.version.layout.key, files: to.written, patience: wait}, to.arrive)
}

// router finds each record's table and file.
type router struct {
	targets []*target
	byKey   map[string]int
	groups  []*group
	byGroup map[string]*group
	// overflow says that the batch needs more than maxFiles.
	overflow bool

	key     []byte
	scanner rawjson.Scanner
}

func newRouter() router { return router{byKey: map[string]int{}, byGroup: map[string]*group{}} }

// route returns the record's file, or nil if the record is not to be written.
func (r *round) route(ctx context.Context, place int, record *connectors.Record) (*group, error) {
	isTombstone := record.Value == nil || string(record.Value) == "null"
	if isTombstone && r.sink.config.Tombstones == policyIgnore && !r.earlier.Has(place) {
		return nil, nil
	}
	var err error
	if r.key, err = r.sink.namer.appendKey(r.key[:0], record); err != nil {
		r.rejections.add(place, fmt.Errorf("%w: %w", errNoTable, err))
		return nil, nil
	}
	number, known := r.byKey[string(r.key)]
	if !known {
		if number, err = r.addTarget(ctx, string(r.key)); err != nil {
			return nil, err
		}
	}
	switch to := r.targets[number]; {
	case to.entry != nil && !to.entry.Rejected.Has(place):
	case to.unusable != nil:
		r.rejections.add(place, to.unusable)
	case r.earlier.Has(place):
		r.rejections.add(place, to.earlierReason(record))
	case isTombstone:
		r.rejections.add(place, errTombstone)
	case to.version == nil:
		r.refuse(to, place, record, nil)
	default:
		return r.groupOf(number, place, record), nil
	}
	return nil, nil
}

func (r *round) addTarget(ctx context.Context, key string) (number int, err error) {
	if len(r.targets) == maxTables {
		// This follows from the records alone, so no worker can have written the batch.
		return 0, connectors.Reject(fmt.Errorf("the batch names more than %d tables; set dlq.isolate to have it halved, or lower aggregation.max_records", maxTables))
	}
	to := &target{key: key, entry: r.committed[key], unusable: r.unusable[key]}
	number, r.byKey[key], r.targets = len(r.targets), len(r.targets), append(r.targets, to)
	if name, err := parseKey(key); err != nil {
		to.unusable = fmt.Errorf("%w: %w", errNoTable, err)
	} else if to.unusable == nil {
		to.table = r.sink.table(key, name)
		return number, r.load(ctx, to)
	}
	return number, nil
}

func (r *round) load(ctx context.Context, to *target) (err error) {
	to.arrive = to.table.committer.expect()
	switch to.version, err = to.table.since(ctx, r.oldest); {
	case catalog.IsMissing(err) && r.sink.config.CreateTables:
		return nil
	case catalog.IsMissing(err) && r.sink.namer.chosen:
		to.unusable = fmt.Errorf("%w: %s does not exist; create it, or set create_tables", errNoTable, to.table.name)
		return nil
	case catalog.IsMissing(err):
		return connectors.Fatal(fmt.Errorf("the table %s does not exist; create it, or set create_tables", to.table.name))
	case err != nil:
		return err
	}
	to.values = make([]iceberg.Literal, len(to.version.layout.sources))
	if to.entry == nil {
		to.entry, err = r.recorded(to.version)
	}
	if to.entry != nil && r.earlier.Merge(to.entry.Rejected) {
		return errAgain // the records before this one were judged without knowing that
	}
	return err
}

// recorded returns the batch's entry if the table has it, and errSettled if it is below the floor.
func (d *delivery) recorded(v *version) (*ledger.Entry, error) {
	if d.batch.Seal == nil {
		return nil, nil
	}
	entry, settled, err := ledger.Of(v.Properties).Find(d.batch.ID, d.batch.Seal)
	if d.mayBeStored = d.mayBeStored || entry != nil; settled {
		return nil, errSettled
	}
	return entry, err
}

func againIfMissing(err error) error {
	if catalog.IsMissing(err) {
		return errAgain
	}
	return err
}

func (r *round) groupOf(number, place int, record *connectors.Record) *group {
	to := r.targets[number]
	layout := to.version.layout
	r.key = binary.AppendUvarint(r.key[:0], uint64(number))
	var err error
	if len(layout.sources) > 0 && !record.ValueJSON {
		_, err = r.scanner.Compact(record.Value, rawjson.MaxDepth)
	}
	if err == nil {
		r.key, err = layout.appendPartition(r.key, to.values, record)
	}
	if err != nil {
		if refusal := to.check(record); refusal != nil {
			r.refuse(to, place, record, refusal)
		} else {
			to.refused = true
			r.rejections.add(place, err)
		}
		return nil
	}
	g := r.byGroup[string(r.key)]
	if r.overflow = r.overflow || g == nil && len(r.groups) == maxFiles; r.overflow {
		return nil
	}
	if g == nil {
		g = &group{to: to, number: uint16(len(r.groups) + 1), partition: layout.partitionOf(to.values)}
		r.groups, r.byGroup[string(r.key)] = append(r.groups, g), g
	}
	return g
}

func (to *target) check(record *connectors.Record) error {
	if to.checker == nil {
		to.checker = to.version.layout.files.NewChecker()
	}
	return to.checker.Check(record)
}

// earlierReason explains a rejection that is repeated, even if the record would now fit.
func (to *target) earlierReason(record *connectors.Record) error {
	if record.Value == nil {
		return errTombstone
	}
	if to.version != nil {
		if refusal := to.check(record); refusal != nil {
			return refusal
		}
	}
	const text = "the record was rejected when its batch was first written, and may fit if it is replayed"
	if to.entry == nil {
		return errors.New(text)
	}
	return fmt.Errorf("%s; the batch's first rejection was: %s", text, to.entry.Reason)
}

// refuse rejects a record that the table does not take, unless the table may be made or changed to take it.
func (r *round) refuse(to *target, place int, record *connectors.Record, refusal error) {
	to.refused = true
	config := &r.sink.config
	if value, err := r.scanner.Compact(record.Value, rawjson.MaxDepth); err != nil {
		refusal = fmt.Errorf("%w: %w", errNotObject, err)
	} else if !rawjson.IsObject(value) {
		refusal = errNotObject
	} else if to.version == nil || config.WidenColumns || config.UnknownFields == policyAddColumn {
		if to.proposal == nil {
			to.proposal = newProposal(r.sink, to.version)
		}
		compact := *record
		compact.Value = value
		if err := to.proposal.consider(&compact); err != nil || to.proposal.changed {
			refusal = err
		}
	}
	if refusal != nil {
		r.rejections.add(place, refusal)
	}
}
