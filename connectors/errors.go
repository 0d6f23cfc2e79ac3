package connectors

import (
	"errors"
	"time"
)

// Class is what the runtime does about an error.
type Class int

const (
	// ClassRetry holds the offset and tries again. It is the class of every
	// error that was given no other.
	ClassRetry Class = 0
	// ClassReject sends the records at fault to the dead-letter queue.
	ClassReject Class = 1
	// ClassFatal holds the offset and fails the connector.
	ClassFatal Class = 2
)

// ErrUnwritten may be wrapped in the error of a Write that certainly stored
// nothing, as when the connection was refused. The next attempt is then not
// [Seal.InDoubt] on its account, and a stop leaves the batch unsealed.
var ErrUnwritten = errors.New("nothing was written")

// ErrDuplicate may be wrapped in a rejection to say that the destination
// already has the record, as when a unique key refuses it. The record is
// rejected like any other, but the runtime learns that the destination works.
var ErrDuplicate = errors.New("the destination already has the record")

type classified struct {
	cause error
	class Class
	delay time.Duration
}

func (e *classified) Unwrap() error { return e.cause }

func (e *classified) Error() string {
	if e.cause == nil {
		return "the sink gave no reason"
	}
	return e.cause.Error()
}

// Reject says that the data is at fault and would be refused again. Returned
// from Write, it must mean that no unmarked record was written: the runtime
// halves the batch to find the records to blame.
func Reject(cause error) error { return &classified{cause: cause, class: ClassReject} }

// Fatal says that nothing can be written until a person steps in, as with
// wrong credentials or a missing table.
func Fatal(cause error) error { return &classified{cause: cause, class: ClassFatal} }

// RetryAfter asks for another attempt, no sooner than delay.
func RetryAfter(cause error, delay time.Duration) error {
	return &classified{cause: cause, class: ClassRetry, delay: delay}
}

// Classify returns an error's class, and the delay that [RetryAfter] gave it.
func Classify(err error) (Class, time.Duration) {
	if known, ok := errors.AsType[*classified](err); ok {
		return known.class, known.delay
	}
	return ClassRetry, 0
}
