package objects

import (
	"strings"
	"sync"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/parts"
)

// maxRemembered bounds the files of all batches that await a retry. Forgetting one only costs
// asking the store about it again.
const maxRemembered = 200_000

// fate is what is known about one file of a batch in pieces.
type fate struct {
	lasting
	// judged says that the encoder's marks have been made.
	judged bool
	// name and sum are known if the file has been encoded before, and must be written again.
	name string
	sum  *Sum
	// refusal is set if the store cannot hold the name.
	refusal error
	// longName says that the name passed [Store.Check], though a file system would refuse it.
	longName bool
}

// lasting is the part of a fate that a retry goes on from. Without it, a batch of thousands of
// files would need thousands of requests in a row to succeed.
type lasting struct {
	// stored is set once the file is published.
	stored *receipt
	// styled says that [writing.findStyles] is done with the file.
	styled bool
	style  style
}

// receipt guards against skipping a file whose batch has come again with other content.
type receipt struct {
	name     string
	size     int64
	checksum uint32
}

// fates go by the files' numbers.
type fates map[int]*fate

func (w *writing) fateOf(file *parts.File) *fate {
	if w.fates[file.Number] == nil {
		w.fates[file.Number] = new(fate)
	}
	return w.fates[file.Number]
}

// unfinished holds the fates of batches that failed partway. The zero value is ready.
type unfinished struct {
	mu      sync.Mutex
	batches map[string]fates
	files   int
}

func (u *unfinished) take(batch *connectors.Batch) fates {
	u.mu.Lock()
	defer u.mu.Unlock()
	known := u.batches[batch.ID]
	delete(u.batches, batch.ID)
	u.files -= len(known)
	if known == nil {
		return fates{}
	}
	return known
}

func (u *unfinished) keep(batch *connectors.Batch, known fates) {
	for number, f := range known {
		if *f = (fate{lasting: f.lasting}); f.stored == nil && !f.styled {
			delete(known, number)
		}
	}
	if len(known) == 0 {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.batches == nil || u.files+len(known) > maxRemembered {
		u.batches, u.files = map[string]fates{}, 0
	}
	u.batches[strings.Clone(batch.ID)], u.files = known, u.files+len(known)
}
