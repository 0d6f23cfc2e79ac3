package decode

import (
	"errors"

	"github.com/holdfast-sink/holdfast/connectors"
)

var errPending = fatalError{errors.New("this format is not built yet")}

func (d *Decoder) decodeConnect([]byte) ([]byte, *connectors.Schema, error) {
	return nil, nil, errPending
}
func compileAvro(*source) (codec, error)       { return nil, errPending }
func compileProtobuf(*source) (codec, error)   { return nil, errPending }
func compileJSONSchema(*source) (codec, error) { return nil, errPending }
