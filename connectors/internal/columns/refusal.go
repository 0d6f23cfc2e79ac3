package columns

import (
	"errors"
	"fmt"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
)

// The reasons why a value does not fit a nested column.
var (
	ErrNotArray  = errors.New("it is not an array")
	ErrNotObject = errors.New("it is not an object")
)

// FieldError says why one field keeps its record out of a file.
type FieldError struct {
	// Path is the field's names joined by dots, with [] for an array's or a map's entries.
	Path string
	// Unknown says that the field has no column.
	Unknown bool
	// Cause is why a value does not fit, or nil if the field is unknown or missing.
	Cause   error
	Message string
}

func (e *FieldError) Error() string { return e.Message }
func (e *FieldError) Unwrap() error { return e.Cause }

// Reading says what to do about a record that differs from its columns.
type Reading struct {
	IgnoreUnknown bool
	// The remedies end the refusals. DigitsRemedy is for a time with too many digits, and may be empty.
	UnknownRemedy, MisfitRemedy, DigitsRemedy string
}

// Reading words the remedies for the settings under a config key.
func (c Config) Reading(key string) Reading {
	return Reading{
		IgnoreUnknown: c.UnknownFields == "ignore",
		UnknownRemedy: "add one, or set " + key + ".unknown_fields to ignore, keep or infer",
		MisfitRemedy:  "correct it, or give the column another type in " + key + ".columns",
		DigitsRemedy:  "set " + key + ".truncate_times to drop them, or give the column another type, such as string, in " + key + ".columns",
	}
}

// Unknown returns the refusal for a member of the object at path that has no column, or nil if it is ignored.
func (r *Reading) Unknown(path string, name []byte) error {
	if r.IgnoreUnknown {
		return nil
	}
	return &FieldError{Path: Join(path, string(name)), Unknown: true,
		Message: fmt.Sprintf("%s has a field %.100q with no column; %s", title(path), name, r.UnknownRemedy)}
}

// Misfit returns the refusal for a value that its column cannot hold.
func (r *Reading) Misfit(path string, kind connectors.Type, cause error) error {
	remedy := r.MisfitRemedy
	if r.DigitsRemedy != "" && errors.As(cause, new(excessDigits)) {
		remedy = r.DigitsRemedy
	}
	return &FieldError{Path: path, Cause: cause, Message: fmt.Sprintf("%s does not fit its %s column: %v; %s", title(path), kind, cause, remedy)}
}

// Missing returns the refusal for a required field that has no value.
func Missing(path string) error {
	return &FieldError{Path: path, Message: title(path) + " is null or absent, but its column is required"}
}

// Join returns the path of a field within the struct at path.
func Join(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

func title(path string) string {
	if path == "" {
		return "the value"
	}
	return "the field " + path
}
