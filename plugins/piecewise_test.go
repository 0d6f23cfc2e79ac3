package plugins

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// piecewise is the scripted sink, taking pieces too. It does what the batch's id says.
func piecewise() connectors.Plugin[scriptedConfig] {
	p := scripted()
	open := p.Open
	p.StoresFiles, p.Open = true, func(ctx context.Context, config scriptedConfig) (connectors.Sink, error) {
		sink, err := open(ctx, config)
		if err != nil {
			return nil, err
		}
		return piecewiseSink{sink.(*scriptedSink)}, nil
	}
	return p
}

type piecewiseSink struct{ *scriptedSink }

func (s piecewiseSink) Write(ctx context.Context, batch *connectors.Batch) error {
	batch.Stored(int64(len(batch.Records)))
	return s.scriptedSink.Write(ctx, batch)
}

type pieceSeq = iter.Seq2[*connectors.Batch, error]

func (s piecewiseSink) WritePieces(ctx context.Context, batch *connectors.Batch, pieces pieceSeq) error {
	switch batch.ID {
	case "repeat":
		return nil
	case "digest":
		for range pieces {
			break
		}
		first, err := digest(pieces)
		second, again := digest(pieces)
		return connectors.Reject(errors.Join(fmt.Errorf("%s %s", first, second), err, again))
	case "first only":
		for range pieces {
			break
		}
		return nil
	case "nested":
		for range pieces {
			for range pieces {
				s.note("nested")
			}
		}
		return nil
	case "marks too late":
		var last *connectors.Batch
		for piece := range pieces {
			last = piece
		}
		last.Mark(0, connectors.Reject(errors.New("not stored")))
		return nil
	case "hang":
		for range pieces {
			s.await("go")
		}
	case "twice":
		if err := s.obey(ctx, batch, pieces); err != nil {
			return err
		}
	case "stored":
		batch.Stored(70)
	case "deaf":
		_ = s.obey(ctx, batch, pieces)
		time.Sleep(20 * time.Millisecond)
		s.note("ended")
		return nil
	case "blames the data":
		return connectors.Reject(s.obey(ctx, batch, pieces))
	}
	return s.obey(ctx, batch, pieces)
}

func digest(pieces pieceSeq) (string, error) {
	hash := sha256.New()
	for piece, err := range pieces {
		if err != nil {
			return "", err
		}
		for _, record := range piece.Records {
			fmt.Fprintln(hash, piece.ID, piece.Connector, piece.Attempt, piece.Seal, record.Offset, record.ValueSchema)
			hash.Write(record.Value)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}

// obey does what each record's value says.
func (s piecewiseSink) obey(ctx context.Context, batch *connectors.Batch, pieces pieceSeq) error {
	for piece, err := range pieces {
		if err != nil {
			return err
		}
		for i, record := range piece.Records {
			switch string(record.Value) {
			case "bad":
				piece.Mark(i, connectors.Reject(errors.New("bad "+strconv.FormatInt(record.Offset, 10))))
			case "bad, and leave":
				piece.Mark(i, connectors.Reject(errors.New(string(s.config.Password))))
				return nil
			case "skip":
				piece.Mark(i, nil)
			case "busy":
				piece.Mark(i, fmt.Errorf("busy: %w", connectors.ErrUnwritten))
			case "fatal":
				piece.Mark(i, connectors.Fatal(errors.New("no table")))
			case "stored":
				piece.Stored(50)
			case "done too soon":
				batch.DoneReading()
			case "done":
				defer func() {
					if time.Until(batch.DoneReading()) > 0 {
						_, _ = digest(pieces)
					}
				}()
			case "slow":
				time.Sleep(time.Second)
			case "late":
				s.note("writing")
				<-ctx.Done()
				s.note("ended")
				return ctx.Err()
			case "panic":
				panic("boom in " + batch.ID)
			}
		}
	}
	s.note("published")
	return nil
}

func withPieces(t *testing.T, test func(*testing.T, Launch)) {
	t.Run("binary", func(t *testing.T) { test(t, Launch{Source: self(), Env: []string{"TEST_PIECES=1"}}) })
	t.Run("no shared memory", func(t *testing.T) {
		body := "HOLDFAST_PLUGIN_FRAMES= exec '" + self().path + "'"
		test(t, Launch{Source: Binary(script(t, body)), Env: []string{"TEST_PIECES=1"}})
	})
	t.Run("in process", func(t *testing.T) { test(t, Launch{Source: InProcess(piecewise())}) })
}

// spool yields its frames in one buffer, as a reader of files would.
type spool struct {
	frames [][]byte
	// before is called before each frame is read, and once after the last.
	before func(index int) error
	open   atomic.Int32
	passes atomic.Int32
}

func (s *spool) Size() int64 { return int64(len(slices.Concat(s.frames...))) }

func (s *spool) Frames() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		s.passes.Add(1)
		s.open.Add(1)
		defer s.open.Add(-1)
		var buffer []byte
		for i := 0; ; i++ {
			clear(buffer)
			if s.before != nil {
				if err := s.before(i); err != nil {
					yield(nil, err)
					return
				}
			}
			if i == len(s.frames) {
				return
			}
			if buffer = append(buffer[:0], s.frames[i]...); !yield(buffer, nil) {
				return
			}
		}
	}
}

// inPieces cuts a request's frame after every perPiece records.
func inPieces(id string, req wire.Request, perPiece int) (wire.Request, *spool) {
	s := &spool{}
	for i, rest := 0, req.Frame; len(rest) > 0; i++ {
		var record wire.Record
		if record, rest = wire.Next(rest); i%perPiece == 0 {
			s.frames = append(s.frames, nil)
		}
		s.frames[i/perPiece] = append(s.frames[i/perPiece], record...)
	}
	req.ID, req.Frame, req.Pieces = id, nil, s
	return req, s
}

// send writes values, which have semicolons between them, in pieces of two.
func (r *rig) send(id, values string) wire.Result {
	r.t.Helper()
	req, s := inPieces(id, request("", strings.Split(values, ";")...), 2)
	result := r.Write(context.Background(), req, patience)
	if s.open.Load() != 0 {
		r.t.Error("the pieces are still being read")
	}
	return result
}
