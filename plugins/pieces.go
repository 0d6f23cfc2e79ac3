package plugins

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/pieces"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

// writePieces is write for a batch in pieces. Each piece that the plugin takes gives it timeout more.
func (s *session) writePieces(ctx context.Context, req wire.Request, deadline time.Time, timeout time.Duration) (result wire.Result, sent bool) {
	if !s.busy.TryRLock() {
		return retry("the sink is closing"), true
	}
	defer s.busy.RUnlock()

	begun := s.watch(deadline)
	call, err := s.BeginPieces(ctx, encodeRequest(req, deadline))
	if begun(); err != nil {
		return s.failed(ctx, err)
	}
	defer call.Close()
	f := &feeder{session: s, call: call, request: req, timeout: timeout}
	defer f.endPass()

	answer, err := f.run(ctx, deadline)
	if err != nil && f.unreadable {
		return retry(f.failure.Error()), true
	}
	if err != nil {
		result, _ = s.failed(ctx, err)
		return result, true
	}
	switch result = s.decodePieces(answer, req.Count); {
	case f.failure != nil:
		return wire.Result{Outcome: wire.Outcome{Message: f.failure.Error(), Unwritten: result.Unwritten}}, true
	case result.Verdict == wire.Delivered && f.next != nil && !f.sentAll:
		return retry(pieces.ErrUnread.Error()), true
	}
	return result, true
}

func (s *session) decodePieces(answer *sinkpb.PiecesAnswer, count int) wire.Result {
	return protocol.AddRejected(s.decode(answer.GetResponse(), count), answer.MoreRejected, s.relay.Clean(answer.MoreRejectedMessage), count)
}

// feeder answers the pulls of one call. It reads each piece while the plugin works on the one
// before, all on the caller's goroutine, so nothing is left to read once the write returns.
type feeder struct {
	*session
	call    protocol.PieceCall
	request wire.Request
	timeout time.Duration

	// next and stop are those of the current pass, or nil before the first pull.
	next func() (counted, error, bool)
	stop func()
	// read counts the records of this pass, up to the end of staged.
	read int
	// staged is the piece that is ready to send. It is nil after the last.
	staged  *sinkpb.Piece
	sentAll bool

	// failure answers every later pull. If it came from reading the pieces, unreadable is set.
	failure    error
	unreadable bool
}

// run returns the plugin's answer. The plugin is watched for a hang only while the worker waits
// for it, so that a slow disk does not get it killed.
func (f *feeder) run(ctx context.Context, deadline time.Time) (*sinkpb.PiecesAnswer, error) {
	for {
		received := f.watch(deadline)
		response, err := f.call.Receive()
		if received(); err != nil || response.GetAnswer() != nil {
			return response.GetAnswer(), err
		}
		if f.failure == nil && response.GetPull().GetDone() {
			f.doneReading(deadline)
			continue
		}
		if f.failure == nil && (f.next == nil || response.GetPull().GetRestart()) {
			f.beginPass(ctx)
		}
		if f.failure == nil && f.staged == nil {
			f.failure = errors.New("the plugin pulled past the last piece without restart; this is a bug in the plugin")
		}
		if f.failure != nil {
			return f.refuse(deadline)
		}

		piece := f.staged
		deadline, f.staged, f.sentAll = time.Now().Add(f.timeout), nil, f.sentAll || piece.Last
		piece.DeadlineUnixMillis = deadline.UnixMilli() + 1
		sent := f.watch(deadline)
		f.call.Send(piece)
		if sent(); !piece.Last {
			f.stage(ctx)
		}
	}
}

// doneReading ends the pass, and leaves the deadline as it is.
func (f *feeder) doneReading(deadline time.Time) {
	f.endPass()
	f.staged = nil
	if f.request.DoneReading != nil {
		f.request.DoneReading()
	}
	defer f.watch(deadline)()
	f.call.Send(&sinkpb.Piece{DeadlineUnixMillis: deadline.UnixMilli() + 1})
}

// refuse gives the failure to each pull. It still waits for the answer, so that a retry does not
// overlap this attempt.
func (f *feeder) refuse(deadline time.Time) (*sinkpb.PiecesAnswer, error) {
	defer f.watch(deadline)()
	for {
		f.call.Send(&sinkpb.Piece{Error: protocol.Text(f.failure.Error())})
		if response, err := f.call.Receive(); err != nil || response.GetAnswer() != nil {
			return response.GetAnswer(), err
		}
	}
}

func (f *feeder) beginPass(ctx context.Context) {
	f.endPass()
	f.next, f.stop = iter.Pull2(checked(f.request))
	f.read = 0
	f.stage(ctx)
}

func (f *feeder) endPass() {
	if f.stop != nil {
		f.stop()
	}
}

func (f *feeder) stage(ctx context.Context) {
	piece, ok := f.readPiece()
	if !ok {
		return
	}
	defined := f.watch(time.Now().Add(f.timeout))
	err := f.defineSchemas(ctx, piece.frame)
	if defined(); err != nil {
		f.failure = errors.New("the plugin did not take a schema: " + f.reason(err))
		return
	}
	f.call.Stage(piece.frame)
	f.read += piece.count
	f.staged = &sinkpb.Piece{RecordCount: uint32(piece.count), Last: f.read == f.request.Count}
	if f.staged.Last {
		f.readPiece() // an error may follow the last piece, and then the sink must not see the batch end
	}
}

func (f *feeder) readPiece() (piece counted, ok bool) {
	piece, f.failure, _ = f.next()
	f.unreadable = f.failure != nil
	return piece, !f.unreadable
}

// counted is a frame of count records.
type counted struct {
	frame []byte
	count int
}

// checked yields a request's pieces, and an error unless they are whole records and as many as it says.
func checked(req wire.Request) iter.Seq2[counted, error] {
	return func(yield func(counted, error) bool) {
		read := 0
		for frame, err := range req.Pieces.Frames() {
			count := wire.Count(frame)
			if read += count; err == nil && (count == 0 || read > req.Count) {
				err = fmt.Errorf("a piece is not whole records, or exceeds the batch's %d", req.Count)
			}
			if err != nil {
				yield(counted{}, fmt.Errorf("read the batch: %w", err))
				return
			}
			if !yield(counted{frame, count}, nil) {
				return
			}
		}
		if read < req.Count || read == 0 {
			yield(counted{}, fmt.Errorf("read the batch: its pieces hold %d of %d records", read, req.Count))
		}
	}
}

// join makes a batch in pieces into one frame. If it cannot, it says why in a result.
func join(ctx context.Context, req *wire.Request) (_ wire.Result, ok bool) {
	size := req.Pieces.Size()
	if size > protocol.MaxFrame {
		return tooLarge(*req, size), false
	}
	joined := make([]byte, 0, max(size, 0))
	for piece, err := range checked(*req) {
		switch size = int64(len(joined) + len(piece.frame)); {
		case err != nil:
			return wire.Result{Outcome: wire.Outcome{Message: err.Error(), Unwritten: true}}, false
		case ctx.Err() != nil:
			return retry("the write was cancelled"), false
		case size > protocol.MaxFrame:
			return tooLarge(*req, size), false
		}
		joined = append(joined, piece.frame...)
	}
	req.Frame, req.Pieces = joined, nil
	return wire.Result{}, true
}
