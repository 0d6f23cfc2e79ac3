package columns

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
)

// maxCached is how many schemas' plans are kept.
const maxCached = 1024

// Format is a kind of file with typed columns.
type Format interface {
	// Ext is the files' extension, and also the config key of the format's settings.
	Ext() string
	ContentType() string
	// Memory is about the most that one open file holds.
	Memory() int
	// Backdate is as in [encode.Encoder].
	Backdate(r *connectors.Record) bool
	// Compile says how a schema's values are written, or why none can be.
	Compile(schema *connectors.Schema) (Layout, error)
}

// Layout is a schema in the terms of one format.
type Layout struct {
	// Shape is equal for layouts that can share a file.
	Shape   string
	NewFile func(out io.Writer) File
}

// File is one file in the making. It writes nothing unless it gets a row.
type File interface {
	// Write adds a record's value as a row, and keeps no reference to it. A refusal says
	// why the record is left out, and does the file no harm. An error ends the file.
	Write(r *connectors.Record) (refusal, err error)
	Close() error
}

// Encoder writes records in a format. It chooses their columns.
type Encoder struct {
	Format
	config Config
	nulls  string
	// listed is the config's columns, if it has any.
	listed *connectors.Schema
	// folders are the lower-case names of the columns that readers take from a file's path.
	folders []string
	// fallback is for records that neither their schema nor inferred has a plan for.
	fallback *plan
	// inferred holds one batch's plans, by topic.
	inferred map[string]*plan
	former   *Encoder
	// warned has the hidden fields that were logged.
	warned  *sync.Map
	misfits *misfitLog
	*cache
}

type cache struct {
	mu    sync.Mutex
	plans map[*connectors.Schema]*plan
}

// plan is how the records of one schema are written.
type plan struct {
	Layout
	// err says why none can be.
	err error
	// sieve is set if what has no column goes to the column _extra.
	sieve *sieve
	// hidden are the fields that a folder's name hides.
	hidden []string
	// displaced are those that would be hidden, and so go to _extra.
	displaced []string
}

// NewEncoder also takes the format as the first release wrote it, or nil. An error starts with the config key at fault.
func NewEncoder(format, former Format, config Config, nulls string) (e *Encoder, err error) {
	key := format.Ext()
	if nulls == encode.NullEmpty {
		return nil, errors.New("null_values: empty is only for format lines; use skip or reject")
	}
	if config.UnknownFields == "keep" && len(config.Columns) == 0 {
		return nil, fmt.Errorf("%s.unknown_fields: keep is for the fields beyond %[1]s.columns; list some, or remove it", key)
	}
	e = &Encoder{Format: format, config: config, nulls: nulls, warned: new(sync.Map), cache: &cache{plans: map[*connectors.Schema]*plan{}}}
	e.misfits = &misfitLog{key: key}
	if e.listed, err = config.schema(key); err != nil {
		return nil, err
	}
	if former != nil && config.inFirstRelease() {
		if e.former, err = NewEncoder(former, nil, config, nulls); err != nil {
			return nil, err
		}
		e.former.warned, e.former.misfits = e.warned, e.misfits
	}
	return e, e.planFallback()
}

func (e *Encoder) planFallback() error {
	if e.listed != nil && e.config.UnknownFields != "keep" && e.config.UnknownFields != "infer" {
		e.fallback = e.newPlan(e.listed)
	} else {
		e.fallback = e.newSievedPlan(new(seen))
	}
	if err := e.fallback.err; err != nil {
		return fmt.Errorf("%s.columns: %w", e.Ext(), err)
	}
	return nil
}

func (e *Encoder) newPlan(schema *connectors.Schema) *plan {
	p := &plan{hidden: e.hiddenIn(schema.Fields)}
	if p.Layout, p.err = e.Compile(schema); p.err == nil && e.config.Rules().Portable {
		p.err = e.checkPortable(schema, p.hidden)
	}
	if p.err != nil {
		p.Shape = p.err.Error()
	}
	return p
}

func (e *Encoder) planFor(r *connectors.Record) *plan {
	if e.listed != nil || r.ValueSchema == nil {
		if p := e.inferred[r.Topic]; p != nil {
			return p
		}
		return e.fallback
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.plans[r.ValueSchema]
	if p == nil {
		if len(e.plans) >= maxCached {
			clear(e.plans)
		}
		p = e.newPlan(r.ValueSchema)
		e.plans[r.ValueSchema] = p
	}
	return p
}

// Shape is equal for records that can share a file.
func (e *Encoder) Shape(r *connectors.Record) string {
	if e.listed != nil || r.ValueSchema == nil {
		return "" // inferred columns take any value, even one of another topic
	}
	return e.planFor(r).Shape
}

// Former implements [encode.Evolved].
func (e *Encoder) Former() encode.Encoder {
	if e.former == nil {
		return nil
	}
	return e.former
}

// Encode implements [encode.Encoder], for records of one shape.
func (e *Encoder) Encode(dst []byte, batch *connectors.Batch, indexes []int) ([]byte, []int, error) {
	out := bytes.NewBuffer(dst)
	writer := e.NewWriter(out)
	kept, err := writer.Add(batch, indexes)
	if err == nil {
		err = writer.Close()
	}
	if err != nil || len(kept) == 0 {
		return dst, nil, err
	}
	return out.Bytes(), kept, nil
}

// NewWriter implements [encode.Streamer].
func (e *Encoder) NewWriter(out io.Writer) encode.Writer {
	return &writer{encoder: e, out: out, sifter: sifter{misfits: e.misfits}}
}

// writer opens its file at the first record, which says what the columns are.
type writer struct {
	encoder *Encoder
	out     io.Writer
	plan    *plan
	file    File
	sifter  sifter
	sifted  connectors.Record
}

func (w *writer) Add(piece *connectors.Batch, indexes []int) ([]int, error) {
	return Add(w, piece, indexes, w.encoder.nulls)
}

func (w *writer) Write(r *connectors.Record) (refusal, err error) {
	if w.file == nil {
		if w.plan = w.encoder.planFor(r); w.plan.err != nil {
			return w.plan.err, nil
		}
		w.encoder.warnOfHidden(w.plan)
		w.file = w.plan.NewFile(w.out)
	}
	if w.plan.sieve == nil {
		return w.file.Write(r)
	}
	w.sifted = *r
	if w.sifted.Value, err = w.sifter.sift(w.plan.sieve, r.Value); err != nil {
		return fmt.Errorf("format %s cannot read the value: %w; if it is not meant to be JSON, set value.format", w.encoder.Ext(), err), nil
	}
	return w.file.Write(&w.sifted)
}

func (w *writer) Close() error {
	if w.file == nil {
		return nil
	}
	return w.file.Close()
}

// Add does [encode.Writer]'s Add for a file, with a policy for null values.
func Add(file File, piece *connectors.Batch, indexes []int, nulls string) ([]int, error) {
	kept := indexes[:0]
	for _, index := range indexes {
		r := &piece.Records[index]
		if isNull(r) {
			encode.LeaveOutNull(piece, index, nulls)
			continue
		}
		switch refusal, err := file.Write(r); {
		case err != nil:
			return nil, err
		case refusal != nil:
			piece.Mark(index, connectors.Reject(refusal))
		default:
			kept = append(kept, index)
		}
	}
	return kept, nil
}

func isNull(r *connectors.Record) bool { return r.Value == nil || string(r.Value) == "null" }
