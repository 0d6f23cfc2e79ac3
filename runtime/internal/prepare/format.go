package prepare

import (
	"errors"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime/internal/decode"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
	"github.com/holdfast-sink/holdfast/runtime/internal/transform"
)

// format is how a connector's keys or values are decoded.
type format struct {
	// builtIn is empty if the program has a format of that name.
	builtIn  string
	part     *parts.Part[connectors.Format]
	settings any
	// verbatim leaves Connect's logical types to the sink.
	verbatim bool
}

func formatOf(c config.Format, own parts.Set) format {
	if part := own.Formats.Find(c.Format); part != nil {
		return format{part: part, settings: c.Config}
	}
	return format{builtIn: c.Format}
}

// decodedFor returns a format as a connector's sink needs it.
func (f format) decodedFor(sink config.Sink) format {
	f.verbatim = sink.Plugin == "postgres" && sink.Config["mode"] == "mirror"
	return f
}

func (f format) isRegistered() bool {
	return f.builtIn == "avro" || f.builtIn == "protobuf" || f.builtIn == "json_schema"
}

// newDecoder returns nil for a format that needs none.
func (f format) newDecoder(registry *decode.Registry) (*decode.Decoder, error) {
	if f.part == nil {
		decoder, err := decode.New(f.builtIn, registry)
		if decoder != nil && f.verbatim {
			decoder.KeepConnectTypes()
		}
		return decoder, err
	}
	instance, problems := f.part.New(f.settings)
	if len(problems) > 0 {
		return nil, errors.New(problems[0].String())
	}
	return decode.Custom(instance), nil
}

// inputOf returns what a connector's transforms must know of it.
func inputOf(c config.Connector, own parts.Set) transform.Input {
	const raw = "bytes"
	key, value := formatOf(c.Key, own), formatOf(c.Value, own)
	return transform.Input{
		KeyJSON: key.builtIn != raw, ValueJSON: value.builtIn != raw, KeySchema: decode.SchemaOf(key.builtIn),
		LatestPerKey: c.Aggregation.Strategy == "latest_per_key" && own.Strategies.Find(c.Aggregation.Strategy) == nil,
		ExactlyOnce:  c.Delivery.Guarantee == "exactly_once",
		Parts:        own,
	}
}
