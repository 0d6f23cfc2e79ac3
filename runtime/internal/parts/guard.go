package parts

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

const (
	// maxDepth is the nesting that the built-in formats allow.
	maxDepth = 1000
	// maxKeptBytes and maxKeptItems keep one huge record or group from pinning its memory.
	maxKeptBytes = 1 << 20
	maxKeptItems = 4096
)

// guard stands between the runtime and one instance of a part.
type guard struct {
	name   string
	masker *strings.Replacer

	// The part's copy of its input. The runtime's own bytes are what a dead letter is made from.
	bytes   []byte
	headers []connectors.Header

	key, value rawjson.Scanner
	// sound are the last schemas that were checked.
	sound [2]*connectors.Schema
}

// call runs the part's code.
func (g *guard) call(code func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = g.blame(fmt.Errorf("panic: %v", cause))
		}
	}()
	return g.blame(code())
}

// blame keeps only an error's text, so that none is taken for one of the runtime's own.
func (g *guard) blame(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(g.name + ": " + g.masker.Replace(err.Error()))
}

// reset ends the life of the last call's bytes.
func (g *guard) reset() {
	if cap(g.bytes) > maxKeptBytes || cap(g.headers) > maxKeptItems {
		g.bytes, g.headers = nil, nil
		g.key.Trim()
		g.value.Trim()
	}
	g.bytes, g.headers = g.bytes[:0], g.headers[:0]
}

// copyOf leaves no spare capacity, so that the part may append to the copy.
func (g *guard) copyOf(data []byte) []byte {
	if len(data) == 0 {
		return data[:0:0] // null stays null, and empty stays empty
	}
	g.bytes = append(g.bytes, data...)
	return slices.Clip(g.bytes[len(g.bytes)-len(data):])
}

func (g *guard) copyOfHeaders(headers []connectors.Header) []connectors.Header {
	if len(headers) == 0 {
		return nil
	}
	for _, header := range headers {
		g.headers = append(g.headers, connectors.Header{Key: strings.Clone(header.Key), Value: g.copyOf(header.Value)})
	}
	return slices.Clip(g.headers[len(g.headers)-len(headers):])
}

func (g *guard) copyOfRecord(r connectors.Record) connectors.Record {
	r.Key, r.Value, r.Headers = g.copyOf(r.Key), g.copyOf(r.Value), g.copyOfHeaders(r.Headers)
	return r
}

// accept puts a part's record at its source's place in Kafka, and checks what it says of its bytes.
func (g *guard) accept(r, source *connectors.Record) (err error) {
	r.SourceTopic, r.Partition, r.Offset = source.SourceTopic, source.Partition, source.Offset
	r.Topic, r.Timestamp = cmp.Or(r.Topic, source.Topic), r.Timestamp.Truncate(time.Millisecond)
	if !r.KeyJSON {
		r.KeySchema = nil
	} else if r.Key, err = compact(&g.key, r.Key); err != nil {
		return fmt.Errorf("it set KeyJSON, but the key is %w", err)
	}
	if !r.ValueJSON {
		r.ValueSchema = nil
	} else if r.Value, err = compact(&g.value, r.Value); err != nil {
		return fmt.Errorf("it set ValueJSON, but the value is %w", err)
	}
	if len(r.Topic) > wire.MaxTopicLen || !utf8.ValidString(r.Topic) {
		return fmt.Errorf("the topic must be UTF-8, and at most %d bytes", wire.MaxTopicLen)
	}
	return g.checkSchemas(r.KeySchema, r.ValueSchema)
}

// checkSchemas refuses what later steps and sinks could not walk.
func (g *guard) checkSchemas(key, value *connectors.Schema) error {
	for i, schema := range [...]*connectors.Schema{key, value} {
		if schema == nil || schema == g.sound[i] {
			continue
		}
		if err := checkShape(schema, 0); err != nil {
			return fmt.Errorf("its schema %w; use TypeAny there", err)
		}
		g.sound[i] = schema
	}
	return nil
}

func checkShape(schema *connectors.Schema, depth int) error {
	switch {
	case schema == nil:
		return errors.New("has a field without a Schema, or an array or a map without Items")
	case depth > maxDepth:
		return fmt.Errorf("holds itself, or nests more than %d deep", maxDepth)
	}
	for _, field := range schema.Fields {
		if err := checkShape(field.Schema, depth+1); err != nil {
			return err
		}
	}
	if schema.Items != nil || schema.Type == connectors.TypeArray || schema.Type == connectors.TypeMap {
		return checkShape(schema.Items, depth+1)
	}
	return nil
}

func compact(scanner *rawjson.Scanner, json []byte) ([]byte, error) {
	if json == nil {
		return nil, nil
	}
	return scanner.Compact(json, maxDepth)
}

func guardStrategy(strategy connectors.Strategy, g guard) connectors.Strategy {
	return connectors.StrategyFunc(func(group connectors.Group) (merged connectors.Record, err error) {
		g.reset()
		last := group.Records[len(group.Records)-1]
		group.Records = slices.Clone(group.Records)
		for i, record := range group.Records {
			group.Records[i] = g.copyOfRecord(record)
		}
		err = g.call(func() (err error) {
			if merged, err = strategy.Merge(group); err != nil {
				return err
			}
			if merged.Timestamp.IsZero() {
				merged.Timestamp = last.Timestamp
			}
			return g.accept(&merged, &last)
		})
		return merged, err
	})
}

func guardTransform(transform connectors.Transform, g guard) connectors.Transform {
	var changed connectors.Record
	return connectors.TransformFunc(func(record *connectors.Record) (keep bool, err error) {
		g.reset()
		changed = g.copyOfRecord(*record)
		err = g.call(func() (err error) {
			if keep, err = transform.Apply(&changed); err != nil || !keep {
				return err
			}
			return g.accept(&changed, record)
		})
		if keep = keep && err == nil; keep {
			*record = changed
		}
		return keep, err
	})
}

func guardFormat(format connectors.Format, g guard) connectors.Format {
	return connectors.FormatFunc(func(data []byte, headers []connectors.Header) (json []byte, schema *connectors.Schema, err error) {
		if data == nil {
			return nil, nil, nil
		}
		g.reset()
		err = g.call(func() (err error) {
			if json, schema, err = format.Decode(g.copyOf(data), g.copyOfHeaders(headers)); err != nil {
				return err
			}
			// Nothing at all is refused too, as a tombstone in its place could delete a row.
			if json, err = g.value.Compact(json, maxDepth); err != nil {
				return fmt.Errorf("its result is %w", err)
			}
			return g.checkSchemas(nil, schema)
		})
		return json, schema, err
	})
}
