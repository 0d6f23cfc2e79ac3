// Package objects is what the file and s3 sinks share: a batch becomes named
// blobs, and no blob is ever replaced.
package objects

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
	"github.com/holdfast-sink/holdfast/connectors/internal/parts"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
)

// Sink writes batches to a store.
type Sink struct {
	Store   Store
	Name    *template.Template
	Encoder encode.Encoder

	sender     parts.Sender
	unfinished unfinished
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

// format is how one batch's files are encoded.
type format struct {
	encode.Streamer
	// shaper is nil if any records can share a file.
	shaper parts.Shaper
	// whole encodes a file in one go, as the first release did. It is nil if that gives the same bytes.
	whole  encode.Streamer
	memory int
}

// formatFor also checks that the sink can take the batch.
func (s *Sink) formatFor(batch *connectors.Batch, pieces iter.Seq2[*connectors.Batch, error]) (f format, err error) {
	if batch.Seal != nil {
		if err := s.ValidateIdempotent(); err != nil {
			return f, connectors.Fatal(err)
		}
	}
	encoder := s.Encoder
	if inferrer, ok := encoder.(encode.Inferrer); ok {
		if encoder, err = inferrer.Infer(pieces); err != nil {
			return f, err
		}
	}
	f = format{Streamer: encoder.(encode.Streamer), memory: rowGroupMemory}
	f.shaper, _ = encoder.(parts.Shaper)
	if evolved, ok := encoder.(encode.Evolved); ok {
		f.whole, _ = evolved.Former().(encode.Streamer)
	}
	if frugal, ok := encoder.(encode.Frugal); ok {
		f.memory = frugal.Memory()
	}
	return f, nil
}

// Write implements [connectors.Sink]. It encodes each file in one go, so that a worker of the first
// release recognises it.
func (s *Sink) Write(ctx context.Context, batch *connectors.Batch) error {
	format, err := s.formatFor(batch, func(yield func(*connectors.Batch, error) bool) { yield(batch, nil) })
	if err != nil {
		return err
	}
	backdated := s.backdatedRecords(batch)
	return s.sender.Send(ctx, batch, parts.Split(batch, s.Name, format.shaper), func(part *parts.Part) error {
		if backdated != nil {
			if found, err := s.findStored(ctx, format.in(style{whole: true}), batch, backdated, part); found || err != nil {
				return err
			}
		}
		return s.writePart(ctx, format, batch, part)
	})
}

func (s *Sink) writePart(ctx context.Context, format format, batch *connectors.Batch, part *parts.Part) (err error) {
	buffer := new(encode.Buffer)
	if s.Store.Traits().Borrows {
		buffer = encode.NewBuffer()
		defer buffer.Release()
	}
	if part.Indexes, err = encodeAll(format.in(style{whole: true}), buffer, batch, part.Indexes); err != nil || len(part.Indexes) == 0 {
		return err
	}
	name, err := s.nameOf(&batch.Records[part.Indexes[0]], part.Scope(batch), part.Variant)
	if err != nil {
		return err
	}
	if batch.Witness {
		return nil // a store never looks into a record, so its answer would tell nothing
	}

	err = s.Store.Create(ctx, name, buffer.Bytes)
	if errors.Is(err, ErrTaken) && format.whole != nil {
		// Another worker may have had this batch in pieces.
		if found, err := s.findStored(ctx, format.Streamer, batch, batch.Records, part); found || err != nil {
			return err
		}
	}
	if errors.Is(err, ErrTaken) && batch.Seal == nil {
		name = s.beside(name, SumOf(buffer.Bytes))
		err = s.Store.Create(ctx, name, buffer.Bytes)
	}
	switch {
	case errors.Is(err, ErrTaken):
		return errDiffers(name, batch)
	case errors.Is(err, ErrNameTooLong):
		part.Mark(batch, connectors.Reject(err))
		part.Indexes = nil
		return nil
	case err == nil:
		batch.Stored(int64(len(buffer.Bytes)))
	}
	return err
}

func encodeAll(format encode.Streamer, out *encode.Buffer, batch *connectors.Batch, indexes []int) (kept []int, err error) {
	writer := format.NewWriter(out)
	if kept, err = writer.Add(batch, indexes); err != nil {
		return nil, err
	}
	return kept, writer.Close()
}

func errDiffers(name string, batch *connectors.Batch) error {
	return connectors.Fatal(fmt.Errorf("%s already exists, and differs from what batch %s gives now; "+
		"restore the format settings that it was written with, or move it away to have it written again", name, batch.ID))
}

// nameOf names a file by the first record that it holds.
func (s *Sink) nameOf(first *connectors.Record, scope template.Scope, variant int) (string, error) {
	rendered, err := s.Name.Append(make([]byte, 0, 256), first, scope)
	if err != nil {
		return "", err
	}
	name := string(rendered)
	// Offsets tell records apart only within one source topic.
	if first.Topic != first.SourceTopic && !s.Name.Uses(template.BatchID, template.SourceTopic) {
		name = s.withSuffix(name, scope.BatchID)
	}
	if variant > 0 && !s.Name.Uses(template.FirstOffset, template.LastOffset) {
		name = s.withSuffix(name, strconv.Itoa(variant))
	}
	return name, nil
}

// beside names a file whose own name holds other records: a redelivery was batched differently, or
// the topic was deleted and created again. Both files are kept.
func (s *Sink) beside(name string, sum Sum) string {
	return s.withSuffix(name, hex.EncodeToString(sum.SHA256[:8]))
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
