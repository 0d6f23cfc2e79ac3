package objects

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"strings"
)

var (
	// ErrTaken says that a name holds other content, which was left alone.
	ErrTaken = errors.New("the name is taken by other content")
	// ErrNameTooLong says that the store can never hold a name.
	ErrNameTooLong = errors.New("the name is too long")
	// ErrRedo says that a draft cannot be published, and one that is begun with the right name and sum can.
	ErrRedo = errors.New("the file must be written again")
)

// Store holds blobs.
type Store interface {
	Traits() Traits
	// Check returns [ErrNameTooLong] if it can tell so without asking.
	Check(name string) error
	// Create returns nil once name durably holds data, whether from this call
	// or an earlier one.
	Create(ctx context.Context, name string, data []byte) error
	// Compare returns nil if name holds that content, [ErrTaken] if it holds
	// other, and fs.ErrNotExist if it is not known to hold any. It writes nothing.
	Compare(ctx context.Context, name string, sum Sum) error
	// Begin starts a blob that comes in parts. The name may be a guess, and sum
	// is nil if it is not known yet.
	Begin(ctx context.Context, name string, sum *Sum) (Draft, error)
}

// Traits are where stores differ.
type Traits struct {
	// Borrows says that Create is done with the data when it returns, so that the memory can be reused.
	Borrows bool
	// NamesFirst says that a draft can be published only under the name that it was begun with.
	NamesFirst bool
	// PartSize is the size of a draft's first part, and Memory about what an unfinished draft holds.
	PartSize, Memory int
}

// Draft is a blob that no reader sees until it is published.
type Draft interface {
	// Add takes a part and its memory, and returns an empty buffer, which the next part must fill.
	Add(part []byte) (next []byte, err error)
	// Finish takes the last part. From then on the draft holds next to no memory.
	Finish(last []byte) error
	// Sum describes a finished draft that is not published.
	Sum() (Sum, error)
	// Publish is [Store.Create] for a finished draft. After [ErrTaken] it may be given another name.
	Publish(name string) error
	// Discard removes what was not published. Every draft ends with it.
	Discard()
}

// Sum identifies a blob's content.
type Sum struct {
	Size   int64
	SHA256 [sha256.Size]byte
}

// SumOf returns the sum of data.
func SumOf(data []byte) Sum { return Sum{Size: int64(len(data)), SHA256: sha256.Sum256(data)} }

// Summer works out the sum of what is written to it.
type Summer struct {
	size int64
	hash hash.Hash
}

// NewSummer returns a summer of no bytes.
func NewSummer() *Summer { return &Summer{hash: sha256.New()} }

// Write never fails.
func (s *Summer) Write(data []byte) (int, error) {
	s.size += int64(len(data))
	return s.hash.Write(data)
}

// Sum returns the sum so far.
func (s *Summer) Sum() Sum { return Sum{Size: s.size, SHA256: [sha256.Size]byte(s.hash.Sum(nil))} }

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
