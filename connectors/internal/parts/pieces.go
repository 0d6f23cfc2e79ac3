package parts

import (
	"errors"
	"fmt"
	"iter"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
)

// maxFiles bounds the memory of a survey.
const maxFiles = 100_000

var (
	// ErrSkip is what a Key function returns for a record that belongs in no file, and is not rejected.
	ErrSkip = errors.New("the record is left out")

	errTooManyFiles = connectors.Reject(fmt.Errorf("the batch makes more than %d files; use fewer folders or partitions", maxFiles))
	errChanged      = errors.New("the batch's records changed between two readings")
)

// File is the records of a batch in pieces that share a key. Its figures are complete once
// [Splitter.Survey] has returned.
type File struct {
	Key string
	// Number counts the batch's files from 0, in the order of their first records.
	Number  int
	Records int
	// Size is that of the records' keys, values and headers.
	Size                    int64
	FirstOffset, LastOffset int64

	headers   int
	lastPiece int
	// indexes are the file's records in the piece at hand.
	indexes []int
}

// Open starts a file. The writer is given all of the file's records in order, and is then closed.
// After an error it may be left open, for the caller to discard.
type Open func(*File) (encode.Writer, error)

// Splitter splits a batch in pieces into files, in bounded memory. A few large files are written
// as their records arrive, small ones are collected and then written at once, and the others wait
// for a further pass over the pieces.
//
// Writers' rejections are marked on the pieces by the time that Survey or Write returns.
type Splitter struct {
	Pieces iter.Seq2[*connectors.Batch, error]
	// Key appends what tells a record's file from the others, the same on every pass. An error of
	// [connectors.Reject] rejects the record, [ErrSkip] leaves it out, and any other ends the write.
	Key func(dst []byte, r *connectors.Record) ([]byte, error)
	// Alike, if it is set, is a quick test that two records have one key. It may miss some that do.
	Alike func(a, b *connectors.Record) bool
	// Writers is how many stay open from one piece to the next, at least 1. One more is open
	// while a small file is written.
	Writers int

	files    []*File
	byKey    map[string]*File
	surveyed bool
	key      []byte
}

// Files returns all that the survey found, by number.
func (s *Splitter) Files() []*File { return s.files }

// Survey is the first pass, which finds the files. Unless open is nil, it also writes the first
// few, so that most batches need no other pass. It returns those that are still to be written.
func (s *Splitter) Survey(open Open) (rest []*File, err error) {
	s.byKey = map[string]*File{}
	var (
		writers []encode.Writer
		number  int
	)
	err = s.each(func(piece *connectors.Batch, present []*File) error {
		for _, file := range present {
			file.count(piece, number)
			if open != nil && file.Number == len(writers) && len(writers) < max(s.Writers, 1) {
				writer, err := open(file)
				if err != nil {
					return err
				}
				writers = append(writers, writer)
			}
			if file.Number < len(writers) {
				if err := add(writers[file.Number], piece, file.indexes, piece.Mark); err != nil {
					return err
				}
			}
		}
		// A batch in doubt may have been stored, so it must not be halved.
		if number++; len(s.files) > maxFiles && (piece.Seal == nil || !piece.Seal.InDoubt) {
			return errTooManyFiles
		}
		return nil
	})
	for i := 0; err == nil && i < len(writers); i++ {
		err = writers[i].Close()
	}
	s.surveyed = true
	return s.files[len(writers):], err
}

func (f *File) count(piece *connectors.Batch, number int) {
	for _, index := range f.indexes {
		r := &piece.Records[index]
		f.FirstOffset, f.LastOffset = min(f.FirstOffset, r.Offset), max(f.LastOffset, r.Offset)
		f.Size += int64(len(r.Key) + len(r.Value))
		f.headers += len(r.Headers)
		for _, header := range r.Headers {
			f.Size += int64(len(header.Key) + len(header.Value))
		}
	}
	f.Records += len(f.indexes)
	f.lastPiece = number
}

// each makes one pass, and gives visit each piece with the files that have records in it.
func (s *Splitter) each(visit func(piece *connectors.Batch, present []*File) error) error {
	var (
		present []*File
		lists   [][]int // for the files' indexes, reused so that only those present hold any
	)
	for piece, err := range s.Pieces {
		if err != nil {
			return err
		}
		present, err = s.sort(piece, present[:0], lists)
		lists = lists[:0]
		if err == nil {
			err = visit(piece, present)
		}
		for _, file := range present {
			if len(present) <= 64 {
				lists = append(lists, file.indexes[:0])
			}
			file.indexes = nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sort adds each of a piece's records to its file's indexes.
func (s *Splitter) sort(piece *connectors.Batch, present []*File, lists [][]int) ([]*File, error) {
	var (
		previous *connectors.Record
		file     *File
	)
	for index := range piece.Records {
		r := &piece.Records[index]
		if previous == nil || s.Alike == nil || !s.Alike(previous, r) {
			found, err := s.fileOf(piece, index)
			if err != nil {
				return present, err
			} else if found == nil {
				continue
			}
			if previous, file = r, found; len(file.indexes) == 0 {
				if len(present) < len(lists) {
					file.indexes = lists[len(present)]
				}
				present = append(present, file)
			}
		}
		file.indexes = append(file.indexes, index)
	}
	return present, nil
}

// fileOf returns nil for a record that has no file.
func (s *Splitter) fileOf(piece *connectors.Batch, index int) (*File, error) {
	r := &piece.Records[index]
	key, err := s.Key(s.key[:0], r)
	if err != nil {
		if class, _ := connectors.Classify(err); class != connectors.ClassReject && !errors.Is(err, ErrSkip) {
			return nil, err
		} else if class == connectors.ClassReject && !s.surveyed {
			piece.Mark(index, err)
		}
		return nil, nil
	}
	s.key = key
	file := s.byKey[string(key)]
	if file == nil && s.surveyed {
		return nil, errChanged
	} else if file == nil {
		file = &File{Key: string(key), Number: len(s.files), FirstOffset: r.Offset, LastOffset: r.Offset}
		s.files, s.byKey[file.Key] = append(s.files, file), file
	}
	return file, nil
}

// add passes on only the writer's rejections, since a piece takes no other marks.
func add(writer encode.Writer, batch *connectors.Batch, indexes []int, reject func(index int, cause error)) error {
	view := &connectors.Batch{ID: batch.ID, Connector: batch.Connector, Attempt: batch.Attempt, Seal: batch.Seal, Records: batch.Records}
	_, err := writer.Add(view, indexes)
	for index, outcome := range view.Marks() {
		if outcome != nil {
			reject(index, outcome)
		}
	}
	return err
}
