// Package objects is what the file and s3 sinks share: a batch becomes named
// blobs, and no blob is ever replaced.
package objects

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
	"github.com/holdfast-sink/holdfast/connectors/internal/parts"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
)

var (
	// ErrTaken says that a name holds other content, which was left alone.
	ErrTaken = errors.New("the name is taken by other content")
	// ErrNameTooLong says that the store can never hold a name.
	ErrNameTooLong = errors.New("the name is too long")
)

// Store holds blobs.
type Store interface {
	// Create returns nil once name durably holds data, whether from this call
	// or an earlier one. The data is the store's to keep, unless it is a
	// [Borrower].
	Create(ctx context.Context, name string, data []byte) error
	// Holds reports whether name is known to hold exactly data. It writes nothing.
	Holds(ctx context.Context, name string, data []byte) (bool, error)
}

// CheckSegments refuses a name with a part that is too long for a file system.
func CheckSegments(name string) error {
	const maxSegment = 255
	for segment := range strings.SplitSeq(name, "/") {
		if len(segment) > maxSegment {
			return fmt.Errorf("%w: %q has more than %d bytes; give each long placeholder a folder of its own", ErrNameTooLong, segment, maxSegment)
		}
	}
	return nil
}

// Borrower is a store that is done with the data when Create returns, so that
// the memory can be reused.
type Borrower interface{ Borrows() }

// Sink writes batches to a store.
type Sink struct {
	Store   Store
	Name    *template.Template
	Encoder encode.Encoder

	sender parts.Sender
}

// ParseName reads a name template, and checks that different records get
// different names. Otherwise a batch whose bytes equal an earlier one's would
// be taken for a repeat, and lost.
func ParseName(text, ext string) (*template.Template, error) {
	name, err := template.ParsePath(text, ext)
	if err != nil {
		return nil, err
	}
	located := name.Uses(template.Topic, template.SourceTopic) && name.Uses(template.Partition) &&
		name.Uses(template.FirstOffset, template.LastOffset)
	if !located && !name.Uses(template.BatchID) {
		return nil, errors.New("every batch needs a name of its own; add {batch_id}, or all of {topic}, {partition} and {first_offset}")
	}
	return name, nil
}

// SinglePartition implements [connectors.SinglePartitionSink].
func (s *Sink) SinglePartition() bool { return s.Name.SinglePartition() }

// ValidateIdempotent says why the sink could not recognise a repeated batch.
func (s *Sink) ValidateIdempotent() error {
	if !s.Name.Uses(template.BatchID) {
		return errors.New("a batch is known by its id; add {batch_id} to the sink's name")
	}
	return nil
}

// Write implements [connectors.Sink].
func (s *Sink) Write(ctx context.Context, batch *connectors.Batch) error {
	if batch.Seal != nil {
		if err := s.ValidateIdempotent(); err != nil {
			return connectors.Fatal(err)
		}
	}
	shaper, _ := s.Encoder.(parts.Shaper)
	former := s.formerRecords(batch)
	return s.sender.Send(ctx, batch, parts.Split(batch, s.Name, shaper), func(part *parts.Part) error {
		if found, err := s.findFormer(ctx, batch, former, part); found || err != nil {
			return err
		}
		return s.writePart(ctx, batch, part)
	})
}

func (s *Sink) writePart(ctx context.Context, batch *connectors.Batch, part *parts.Part) (err error) {
	buffer := new(encode.Buffer)
	if _, ok := s.Store.(Borrower); ok {
		buffer = encode.NewBuffer()
		defer buffer.Release()
	}
	if buffer.Bytes, part.Indexes, err = s.Encoder.Encode(buffer.Bytes, batch, part.Indexes); err != nil || len(part.Indexes) == 0 {
		return err
	}
	name, err := s.nameOf(batch, part)
	if err != nil {
		return err
	}
	if batch.Witness {
		return nil // a store never looks into a record, so its answer would tell nothing
	}

	err = s.Store.Create(ctx, name, buffer.Bytes)
	if errors.Is(err, ErrTaken) && batch.Seal == nil {
		// The name holds other records: a redelivery was batched differently, or the topic was
		// deleted and created again. Keep both files.
		digest := sha256.Sum256(buffer.Bytes)
		name = s.withSuffix(name, hex.EncodeToString(digest[:8]))
		err = s.Store.Create(ctx, name, buffer.Bytes)
	}
	switch {
	case errors.Is(err, ErrTaken):
		return connectors.Fatal(fmt.Errorf("%s already exists, and differs from what batch %s gives now; "+
			"restore the format settings that it was written with, or move it away to have it written again", name, batch.ID))
	case errors.Is(err, ErrNameTooLong):
		part.Mark(batch, connectors.Reject(err))
		part.Indexes = nil
		return nil
	}
	return err
}

func (s *Sink) nameOf(batch *connectors.Batch, part *parts.Part) (string, error) {
	name, err := part.Name(batch, s.Name)
	if err != nil {
		return "", err
	}
	// Offsets tell records apart only within one source topic.
	if first := &batch.Records[part.Indexes[0]]; first.Topic != first.SourceTopic && !s.Name.Uses(template.BatchID, template.SourceTopic) {
		name = s.withSuffix(name, batch.ID)
	}
	if part.Variant > 0 && !s.Name.Uses(template.FirstOffset, template.LastOffset) {
		name = s.withSuffix(name, strconv.Itoa(part.Variant))
	}
	return name, nil
}

// withSuffix keeps the extension last, since readers select by it.
func (s *Sink) withSuffix(name, suffix string) string {
	at := len(name)
	if ext := "." + s.Encoder.Ext(); strings.HasSuffix(name, ext) {
		at -= len(ext)
	} else if dot := strings.LastIndexByte(name, '.'); dot > strings.LastIndexByte(name, '/') {
		at = dot
	}
	return name[:at] + "-" + suffix + name[at:]
}
