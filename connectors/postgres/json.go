package postgres

import (
	"bytes"
	"errors"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

const jsonSpace = " \t\r\n"

var errTrailingData = errors.New("there is more after its end")

type jsonReader struct {
	source  bytes.Buffer
	decoder jsontext.Decoder
}

var jsonReaders = sync.Pool{New: func() any { return new(jsonReader) }}

// Repeated names are caught where they would lose a value, which is cheaper.
var jsonOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true)}

func startsObject(document []byte) bool {
	document = bytes.TrimLeft(document, jsonSpace)
	return len(document) > 0 && document[0] == '{'
}

// eachMember validates a JSON object or array, and calls visit with views of
// each quoted name (nil in an array) and value.
func eachMember(document []byte, visit func(name, value []byte) error) error {
	reader := jsonReaders.Get().(*jsonReader)
	defer jsonReaders.Put(reader)
	reader.source = *bytes.NewBuffer(document)
	decoder := &reader.decoder
	decoder.Reset(&reader.source, jsonOptions...)
	next := func() ([]byte, error) {
		value, err := decoder.ReadValue()
		end := int(decoder.InputOffset())
		return document[end-len(value) : end], err
	}

	opening, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	isObject := opening.Kind() == '{'
	for kind := decoder.PeekKind(); kind != '}' && kind != ']'; kind = decoder.PeekKind() {
		var name []byte
		if isObject {
			if name, err = next(); err != nil {
				return err
			}
		}
		value, err := next()
		if err != nil {
			return err
		}
		if err := visit(name, value); err != nil {
			return err
		}
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	if len(bytes.TrimLeft(document[decoder.InputOffset():], jsonSpace)) > 0 {
		return errTrailingData
	}
	return nil
}

// unquote returns the text of a valid JSON string, in scratch if it has escapes.
func unquote(quoted []byte, scratch *[]byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	*scratch, _ = jsontext.AppendUnquote((*scratch)[:0], quoted)
	return *scratch
}
