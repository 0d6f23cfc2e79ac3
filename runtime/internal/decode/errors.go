package decode

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

type outageError struct{ error }

func (e outageError) Unwrap() error { return e.error }

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// IsOutage reports whether the record may be sound, and should be decoded again later.
func IsOutage(err error) bool { return err != nil && errors.As(err, new(outageError)) }

// IsFatal reports whether the registry cannot be used until its settings are mended.
func IsFatal(err error) bool { return err != nil && errors.As(err, new(fatalError)) }

// IsUnknownSchema reports whether the record's error is that the registry does not know its schema.
// A GUID for a registry that has none is more likely a value in another format.
func IsUnknownSchema(err error) bool {
	return errors.Is(err, errNotRegistered) && !errors.Is(err, errNoGUIDs) && !IsOutage(err)
}

var (
	errTooDeep    = fmt.Errorf("nested more than %d levels deep", MaxDepth)
	errTooLarge   = fmt.Errorf("expands to more JSON than %d MiB plus %d times its own size", baseOutput>>20, outputPerByte)
	errTruncated  = errors.New("the data ends too soon")
	errNotUTF8    = errors.New("a string is not valid UTF-8")
	errRequired   = errors.New("this required field is missing")
	errUndeclared = errors.New("the schema has no such field")
)

// fieldError says where in a value an error arose.
type fieldError struct {
	path []string // innermost first
	err  error
}

func (e *fieldError) Error() string {
	const shown = 12
	path := slices.Clone(e.path)
	slices.Reverse(path)
	if len(path) > shown {
		path = append(path[:shown], "...")
	}
	return fmt.Sprintf("at %s: %v", strings.TrimPrefix(strings.Join(path, ""), "."), e.err)
}

func (e *fieldError) Unwrap() error { return e.err }

func inField(name string, err error) error { return under("."+clip(name), err) }

func inItem(index int, err error) error { return under(fmt.Sprintf("[%d]", index), err) }

func under(step string, err error) error {
	located, ok := errors.AsType[*fieldError](err)
	if !ok {
		located = &fieldError{err: err}
	}
	located.path = append(located.path, step)
	return located
}

// clip shortens outside text for a message.
func clip(text string) string { return clipTo(text, 80) }

func clipTo(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}
