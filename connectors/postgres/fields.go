package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// scalarKeyColumn takes a key that is not an object, if nothing names its column.
const scalarKeyColumn = "record_key"

var (
	errMalformed = errors.New("it is cut short or malformed")
	errNullKey   = errors.New("the record has no key, and primary_key.from is key")
	errNotObject = errors.New("the value is not a JSON object; set value.format, or wrap it in a field with a transform")

	topicSchema     = &connectors.Schema{Type: connectors.TypeString}
	partitionSchema = &connectors.Schema{Type: connectors.TypeInt32}
	offsetSchema    = &connectors.Schema{Type: connectors.TypeInt64}
)

// isNull reports whether data is Kafka's null or an encoded one, as in Avro's ["null", Row].
func isNull(data []byte, decoded bool) bool {
	return data == nil || decoded && !rawjson.IsObject(data) && string(bytes.TrimSpace(data)) == "null"
}

func isTombstone(record *connectors.Record) bool { return isNull(record.Value, record.ValueJSON) }

// field is one named value of a record.
type field struct {
	name []byte
	// value is JSON or, if raw, bytes as they were in Kafka.
	value []byte
	raw   bool
	// parent is the schema of the object that holds the field or, if whole, the field's own.
	parent *connectors.Schema
	whole  bool
}

func (f *field) isNull() bool { return !f.raw && f.value[0] == 'n' }

func (f *field) schema() *connectors.Schema {
	if f.parent == nil || f.whole {
		return f.parent
	}
	for _, member := range f.parent.Fields {
		if member.Name == string(f.name) {
			return member.Schema
		}
	}
	return f.parent.Items
}

// recordFields is one record's fields, those from its key or coordinates first.
type recordFields struct {
	all      []field
	keyCount int
	// made holds the names and values that are not views of the record.
	made []byte
}

func (r *recordFields) read(record *connectors.Record, key PrimaryKey, t *table) error {
	r.all, r.made = r.all[:0], r.made[:0]
	switch key.From {
	case fromKey:
		if err := r.readKey(record, key.Fields, t); err != nil {
			return err
		}
	case fromKafka:
		r.addWhole(key.Fields[0], r.text(record.SourceTopic), true, topicSchema)
		r.addWhole(key.Fields[1], r.number(int64(record.Partition)), false, partitionSchema)
		r.addWhole(key.Fields[2], r.number(record.Offset), false, offsetSchema)
	}
	r.keyCount = len(r.all)
	if isTombstone(record) {
		return nil
	}
	if !startsObject(record.Value) {
		return errNotObject
	}
	if err := r.readObject(record.Value, record.ValueJSON, record.ValueSchema); err != nil {
		return fmt.Errorf("the value is not valid JSON: %w", err)
	}
	return nil
}

func (r *recordFields) readKey(record *connectors.Record, wanted []string, t *table) error {
	if isNull(record.Key, record.KeyJSON) {
		return errNullKey
	}
	if startsObject(record.Key) && r.readObject(record.Key, false, record.KeySchema) == nil {
		if len(wanted) > 0 {
			r.all = slices.DeleteFunc(r.all, func(f field) bool { return indexOfName(wanted, f.name) < 0 })
		}
		return nil
	}
	r.all = r.all[:0]
	if record.KeyJSON {
		if err := validateJSON(record.Key); err != nil {
			return fmt.Errorf("the key is not valid JSON: %w", err)
		}
	}
	name := scalarKeyColumn
	if len(wanted) > 0 {
		name = wanted[0]
	} else if len(t.key) > 0 {
		name = t.columns[t.key[0]].name
	}
	r.addWhole(name, record.Key, !record.KeyJSON, record.KeySchema)
	return nil
}

func indexOfName(names []string, name []byte) int {
	return slices.IndexFunc(names, func(known string) bool { return bytes.EqualFold([]byte(known), name) })
}

func (r *recordFields) readObject(object []byte, validated bool, schema *connectors.Schema) error {
	if !validated {
		if err := validateJSON(object); err != nil {
			return err
		}
	}
	members := rawjson.Iterate(bytes.TrimSpace(object))
	for members.Next() {
		quoted := members.QuotedName()
		name := quoted[1 : len(quoted)-1]
		// Any escape is longer than its text.
		if text := members.Name(); len(text) != len(name) {
			name = r.text(string(text))
		}
		r.all = append(r.all, field{})
		f := &r.all[len(r.all)-1]
		f.name, f.value, f.parent = name, members.Value(), schema
	}
	if !members.Complete() {
		return errMalformed
	}
	return nil
}

func startsObject(document []byte) bool { return rawjson.IsObject(bytes.TrimSpace(document)) }

// Repeated names are caught later, and only where they would lose a value.
var allowRepeats = []jsontext.Options{jsontext.AllowDuplicateNames(true)}

func validateJSON(document []byte) error {
	if jsontext.Value(document).IsValid(allowRepeats...) {
		return nil
	}
	value := jsontext.Value(bytes.Clone(document))
	return value.Compact(append(allowRepeats, jsontext.AllowInvalidUTF8(false))...) // for the reason
}

func (r *recordFields) addWhole(name string, value []byte, raw bool, schema *connectors.Schema) {
	r.all = append(r.all, field{name: r.text(name), value: value, raw: raw, parent: schema, whole: true})
}

func (r *recordFields) text(text string) []byte {
	start := len(r.made)
	r.made = append(r.made, text...)
	return r.made[start:]
}

func (r *recordFields) number(number int64) []byte {
	start := len(r.made)
	r.made = strconv.AppendInt(r.made, number, 10)
	return r.made[start:]
}
