package kafka

import (
	"errors"
	"fmt"
	"slices"

	kafkago "github.com/segmentio/kafka-go"
)

var (
	// ErrNotOwner means that the commit's assignment has ended.
	ErrNotOwner = errors.New("this worker no longer owns the partition")
	// ErrMetadataTooLarge means that the broker refused a commit for the size of its metadata.
	ErrMetadataTooLarge = errors.New("the commit's metadata is larger than the broker's offset.metadata.max.bytes")
	// ErrUnknownTopic means that a topic does not exist.
	ErrUnknownTopic = errors.New("the topic does not exist")
	// ErrMessageTooLarge means that a message was refused for its size, even when sent alone.
	ErrMessageTooLarge = errors.New("the message is too large")
	// ErrGroupActive means that offsets cannot be changed from outside, because the group has members.
	ErrGroupActive = errors.New("the group has active members; stop the connector on every worker first")

	errClosed      = fatalf("the Kafka client is closed")
	errMalformed   = errors.New("malformed message")
	errOmitted     = errors.New("the broker's answer left it out")
	errNotOffered  = errors.New("does not offer")
	errNoLeader    = errors.New("it has no leader; check that its brokers are up")
	errNoPartition = errors.New("the topic has no such partition")
)

// Codes that are newer than kafka-go's list.
const (
	unknownTopicID      kafkago.Error = 100
	inconsistentTopicID kafkago.Error = 103
)

// IsFatal reports whether err will last until someone changes a setting, a credential or an ACL.
func IsFatal(err error) bool {
	_, ok := errors.AsType[*fatalError](err)
	return ok
}

type fatalError struct{ error }

func (e *fatalError) Unwrap() error { return e.error }

func fatalf(format string, args ...any) error { return &fatalError{fmt.Errorf(format, args...)} }

// unansweredError is the failure of a request that was sent and got no response. The broker may
// have applied it, or may still do so.
type unansweredError struct{ error }

func (e unansweredError) Unwrap() error { return e.error }

func unanswered(err error) bool {
	_, ok := errors.AsType[unansweredError](err)
	return ok
}

// brokerError is an error code in a broker's answer, with its message if it had one.
type brokerError struct {
	code   kafkago.Error
	detail string
}

func (e brokerError) Unwrap() error { return e.code }

func (e brokerError) Error() string {
	text := fmt.Sprintf("Kafka error %d", int(e.code))
	if title := e.code.Title(); title != "" {
		text += " (" + title + ")"
	}
	if e.detail != "" {
		text += ": " + e.detail
	}
	return text
}

func codeError(code int16, detail string) error {
	if code == 0 {
		return nil
	}
	return brokerError{kafkago.Error(code), detail}
}

// topicError turns a topic's error code into an error with advice. operation is the ACL operation
// that the request needs.
func topicError(code int16, topic, operation string) error {
	err := codeError(code, "")
	switch kafkago.Error(code) {
	case 0:
		return nil
	case kafkago.TopicAuthorizationFailed:
		return fatalf("missing ACL: grant this user %s on topic %q: %w", operation, topic, err)
	case kafkago.InvalidTopic:
		return fatalf("%q cannot be used as a topic; a name is up to 249 letters, digits, dots, dashes and underscores: %w", topic, err)
	case kafkago.UnknownTopicOrPartition, unknownTopicID, inconsistentTopicID:
		return fmt.Errorf("topic %q: %w", topic, ErrUnknownTopic)
	}
	return fmt.Errorf("topic %q: %w", topic, err)
}

func partitionError(tp TopicPartition, err error) error {
	return fmt.Errorf("partition %d of topic %q: %w", tp.Partition, tp.Topic, err)
}

func isAny(err error, codes ...kafkago.Error) bool {
	code, ok := errors.AsType[kafkago.Error](err)
	return ok && slices.Contains(codes, code)
}
