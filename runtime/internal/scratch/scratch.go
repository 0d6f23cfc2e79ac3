// Package scratch bounds the memory in which records are decompressed, decoded and transformed,
// for all the connectors of a process together.
//
// A reader takes a seat before it works, so many connectors need no more memory than one. Small
// records need nothing else. Larger ones share an allowance, and a reader whose record does not
// fit in it waits for the turn, which one reader has at a time. The holder of the turn never
// waits for memory, so a record of any size gets through.
package scratch

import (
	"errors"
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// Small is the size up to which a record needs only a seat.
	Small = 256 << 10
	// leastSeats is as many as a connector usually has readers.
	leastSeats = 8
	// patience is how long the holder of the turn may keep others waiting for a slow server.
	patience = 500 * time.Millisecond
)

// ErrUnwanted says that there is no longer room for the record that is being worked on.
var ErrUnwanted = errors.New("the record has to wait for memory")

// Space is what readers share.
type Space struct {
	seats, turn chan struct{}
	claimed     atomic.Int64
}

// NewSpace returns a space for that many readers at a time.
func NewSpace(seats int) *Space {
	return &Space{seats: make(chan struct{}, seats), turn: make(chan struct{}, 1)}
}

// Process is the space of all connectors.
var Process = NewSpace(max(runtime.GOMAXPROCS(0), leastSeats))

// Claim is one reader's part of a space. With a nil one, Need and StepAside do nothing.
type Claim struct {
	Space *Space
	// Allowance returns how many bytes of large records may be worked on beside the one that has the turn.
	Allowance func() int64
	// Wanted is asked on getting the turn, as those who had it before may have filled the budget.
	Wanted func() bool

	claimed           int
	hasTurn, unwanted bool
}

// Enter waits for a seat.
func (c *Claim) Enter() { c.Space.seats <- struct{}{} }

// Leave gives up the seat.
func (c *Claim) Leave() { <-c.Space.seats }

// Need waits until the reader may work on a record that has, or is about to grow to, size bytes.
func (c *Claim) Need(size int) error {
	if size <= Small || c == nil {
		return nil
	}
	return c.need(size)
}

func (c *Claim) need(size int) error {
	if more := int64(size - c.claimed); more > 0 && !c.hasTurn {
		if c.Space.claimed.Add(more) <= c.Allowance() {
			c.claimed = size
			return nil
		}
		c.Space.claimed.Add(-more)
		c.Space.turn <- struct{}{}
		c.hasTurn, c.unwanted = true, !c.Wanted()
	}
	if c.unwanted {
		return ErrUnwanted
	}
	return nil
}

// Unwanted says that Need has failed since the last Release. Whatever was made since is void.
func (c *Claim) Unwanted() bool { return c.unwanted }

// Release gives back all that Need took.
func (c *Claim) Release() {
	if c.claimed > 0 {
		c.Space.claimed.Add(-int64(c.claimed))
	}
	if c.hasTurn {
		<-c.Space.turn
	}
	c.claimed, c.hasTurn, c.unwanted = 0, false, false
}

// StepAside lets others work while the reader waits for a server, until it calls back.
func (c *Claim) StepAside() (back func()) {
	if c == nil {
		return func() {}
	}
	if !c.hasTurn {
		c.Leave()
		return c.Enter
	}
	// Each reader that took the turn meanwhile would bring another large record into memory.
	left := make(chan struct{})
	timer := time.AfterFunc(patience, func() {
		<-c.Space.turn
		c.Leave()
		close(left)
	})
	return func() {
		if !timer.Stop() {
			<-left
			c.Enter()
			c.Space.turn <- struct{}{}
			c.unwanted = !c.Wanted()
		}
	}
}
