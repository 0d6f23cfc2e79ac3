package parts

import (
	"maps"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
)

const (
	// maxCollected bounds the memory of the small files that a pass has begun.
	maxCollected = 16 << 20
	// maxSmall is the most memory that a small file's records take.
	maxSmall = 4 << 20
	// maxEndings bounds the files that are closed between two pieces, where the write's timeout runs.
	maxEndings = 256
)

// pass is one reading of the pieces, after the survey.
type pass struct {
	open Open
	// waiting has the files that no pass has begun.
	waiting map[*File]bool
	// late has rejections, by place in the batch, that were made after their piece had gone.
	late map[int]error
	// collects is unset if there are writers enough for every file.
	collects bool

	begun  map[*File]*progress
	missed map[*File]bool
	// endings counts the files begun, by their last piece.
	endings map[int]int
	writers int   // how many more may be opened
	memory  int64 // how much more may be collected
	start   int   // the place in the batch of the piece's first record
}

// progress is a file that was begun. It has a writer or a collection.
type progress struct {
	left       int
	writer     encode.Writer
	collection *collection
}

// Write writes some of the surveyed files, in as many passes as it takes. A file may be written
// again by a later call.
func (s *Splitter) Write(files []*File, open Open) error {
	waiting, late := make(map[*File]bool, len(files)), map[int]error{}
	for _, file := range files {
		waiting[file] = true
	}
	for len(waiting) > 0 || len(late) > 0 {
		p := &pass{
			open: open, waiting: waiting, late: map[int]error{}, collects: len(waiting) > max(s.Writers, 1),
			begun: map[*File]*progress{}, missed: map[*File]bool{}, endings: map[int]int{},
			writers: max(s.Writers, 1), memory: maxCollected,
		}
		before := len(waiting) + len(late)
		err := s.each(func(piece *connectors.Batch, present []*File) error {
			markLate(piece, p.start, late)
			return p.visit(piece, present)
		})
		if err != nil {
			return err
		} else if len(p.begun) > 0 || len(waiting)+len(late) == before {
			return errChanged
		}
		maps.Copy(late, p.late)
	}
	return nil
}

func markLate(piece *connectors.Batch, start int, late map[int]error) {
	for index := 0; index < len(piece.Records) && len(late) > 0; index++ {
		if cause := late[start+index]; cause != nil {
			piece.Mark(index, cause)
			delete(late, start+index)
		}
	}
}

func (p *pass) visit(piece *connectors.Batch, present []*File) error {
	// The files that were begun go first, as those that end here make room.
	for _, file := range present {
		if p.begun[file] != nil {
			if err := p.feed(piece, file); err != nil {
				return err
			}
		}
	}
	for _, file := range present {
		if p.waiting[file] && !p.missed[file] {
			if err := p.begin(piece, file); err != nil {
				return err
			}
		}
	}
	p.start += len(piece.Records)
	return nil
}

// begin starts a file at its first record, or leaves it for another pass.
func (p *pass) begin(piece *connectors.Batch, file *File) (err error) {
	var (
		next    = &progress{left: file.Records}
		allHere = len(file.indexes) == file.Records
		collect = !allHere && p.collects && file.memory() <= maxSmall
	)
	switch {
	case p.endings[file.lastPiece] >= maxEndings, collect && file.memory() > p.memory, !collect && !allHere && p.writers == 0:
		p.missed[file] = true
		return nil
	case collect:
		next.collection = newCollection(file)
		p.memory -= file.memory()
	default:
		if next.writer, err = p.open(file); err != nil {
			return err
		}
		p.writers--
	}
	delete(p.waiting, file)
	p.begun[file] = next
	p.endings[file.lastPiece]++
	return p.feed(piece, file)
}

// feed gives a file its records from the piece, and closes it if they are its last.
func (p *pass) feed(piece *connectors.Batch, file *File) error {
	state := p.begun[file]
	state.left -= len(file.indexes)
	if state.collection != nil {
		state.collection.add(piece, file.indexes, p.start)
	} else if err := add(state.writer, piece, file.indexes, piece.Mark); err != nil {
		return err
	}
	if state.left != 0 {
		return nil
	}
	delete(p.begun, file)
	if state.collection != nil {
		p.memory += file.memory()
		return p.writeCollected(piece, file, state.collection)
	}
	p.writers++
	return state.writer.Close()
}

func (p *pass) writeCollected(piece *connectors.Batch, file *File, c *collection) error {
	writer, err := p.open(file)
	if err != nil {
		return err
	}
	batch, indexes := *piece, make([]int, len(c.records))
	batch.Records = c.records
	for i := range indexes {
		indexes[i] = i
	}
	if err := add(writer, &batch, indexes, func(index int, cause error) { p.late[c.places[index]] = cause }); err != nil {
		return err
	}
	return writer.Close()
}
