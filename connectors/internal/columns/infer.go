package columns

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// What is beyond these limits goes to the column _extra. A change to them, or to any rule
// here, changes the bytes of files, and a replayed batch would no longer match its stored file.
const (
	maxInferred      = 500
	maxInferredDepth = 16
	maxNameLength    = 255
	// An object with more than crowdedKeys is taken to have data for keys. A key
	// of it gets a column only if it recurs, and in one of commonShare objects.
	crowdedKeys = 200
	commonShare = 10

	// These bound the memory of a survey.
	maxTopics     = 64
	maxKeysSeen   = 2_000 // of one object
	maxPlacesSeen = 20_000
)

// Numbers that are not plainly floats get one type, which holds any int64 exactly. If 10 made an integer
// column and 10.5 a float one, engines would refuse a folder with both files, or round the one to the other.
const numberPrecision, numberScale = 38, 18

// A float64 gives back any number of up to floatDigits digits, within ten to the power ±floatRange.
const floatDigits, floatRange = 15, 300

// inferable are the types that values may get. The earlier wins a tie.
var inferable = [...]connectors.Type{connectors.TypeStruct, connectors.TypeArray, connectors.TypeString, connectors.TypeDecimal, connectors.TypeBool}

// typeOf returns a value's kind, which is decimal for any number, or "" for null.
func typeOf(raw []byte) connectors.Type {
	switch raw[0] {
	case '{':
		return connectors.TypeStruct
	case '[':
		return connectors.TypeArray
	case '"':
		return connectors.TypeString
	case 't', 'f':
		return connectors.TypeBool
	case 'n':
		return ""
	}
	return connectors.TypeDecimal
}

// holds reports whether an inferred column gives a value back exactly.
func holds(column connectors.Type, raw []byte) bool {
	switch kind := typeOf(raw); {
	case kind != connectors.TypeDecimal:
		return kind == column
	case column == connectors.TypeFloat64:
		n, _ := decimal.Parse(raw)
		return fitsFloat(&n, raw)
	case column == connectors.TypeDecimal:
		n, _ := decimal.Parse(raw)
		return fitsDecimal(&n)
	}
	return false
}

func fitsDecimal(n *decimal.Number) bool {
	if n.Sign() == 0 {
		return !n.Negative // a decimal has no negative zero
	}
	return n.Places() <= numberScale && n.Point <= numberPrecision-numberScale
}

func fitsFloat(n *decimal.Number, raw []byte) bool {
	if n.Len() <= floatDigits && -floatRange < n.Point && n.Point < floatRange {
		return true
	}
	_, err := parseFloat(raw, 64)
	return err == nil
}

// looksLikeFloat reports whether a number is written as programs print binary floats, and not as prices or counts are.
func looksLikeFloat(n *decimal.Number) bool {
	return n.Sign() != 0 && (n.Exponent != 0 || n.Places() > numberScale || n.Places() > 0 && n.Len() >= floatDigits)
}

// seen counts the values that a batch has at one place in its records.
type seen struct {
	counts [len(inferable)]int
	fields map[string]*seen
	items  *seen
	// These are about the numbers: how many a decimal cannot hold, whether
	// any looks like a float, and whether a float would change any.
	beyondDecimal         int
	anyFloat, beyondFloat bool
}

func (s *seen) number(raw []byte) {
	n, _ := decimal.Parse(raw) // every JSON number parses
	if !fitsDecimal(&n) {
		s.beyondDecimal++
	}
	s.anyFloat = s.anyFloat || looksLikeFloat(&n)
	s.beyondFloat = s.beyondFloat || !fitsFloat(&n, raw)
}

// commonest returns the type of most values, and their count.
func (s *seen) commonest() (connectors.Type, int) {
	types, counts := inferable, s.counts
	if numbers := slices.Index(types[:], connectors.TypeDecimal); s.anyFloat && !s.beyondFloat {
		types[numbers] = connectors.TypeFloat64
	} else {
		counts[numbers] -= s.beyondDecimal
	}
	most := slices.Max(counts[:])
	return types[slices.Index(counts[:], most)], most
}

// survey looks through one batch.
type survey struct {
	topics  map[string]*seen
	places  int
	scanner rawjson.Scanner
}

// Infer implements [encode.Inferrer]. Each topic of the batch gets columns of its own.
func (e *Encoder) Infer(pieces iter.Seq2[*connectors.Batch, error]) (encode.Encoder, error) {
	if e.listed != nil && e.config.UnknownFields != "infer" {
		return e, nil
	}
	s := survey{topics: map[string]*seen{}}
	for piece, err := range pieces {
		if err != nil {
			return nil, err
		}
		for i := range piece.Records {
			switch r := &piece.Records[i]; {
			case isNull(r):
			case r.ValueSchema == nil || e.listed != nil:
				s.record(r)
			case len(s.topics) == 0:
				return e, nil // a batch that starts with a schema is spared the pass
			}
		}
	}
	fitted := *e
	fitted.former, fitted.inferred = nil, make(map[string]*plan, len(s.topics))
	for topic, root := range s.topics {
		fitted.inferred[topic] = e.newSievedPlan(root)
	}
	return &fitted, nil
}

func (s *survey) record(r *connectors.Record) {
	root := s.topics[r.Topic]
	if root == nil {
		if len(s.topics) == maxTopics {
			return
		}
		root = new(seen)
		s.topics[strings.Clone(r.Topic)] = root
	}
	if value, err := s.scanner.Compact(r.Value, rawjson.MaxDepth); err == nil && rawjson.IsObject(value) {
		s.value(root, value, 0)
	}
}

func (s *survey) value(at *seen, raw []byte, depth int) {
	kind := typeOf(raw)
	if kind == "" {
		return
	}
	at.counts[slices.Index(inferable[:], kind)]++
	if kind == connectors.TypeDecimal {
		at.number(raw)
	}
	if depth == maxInferredDepth || kind != connectors.TypeStruct && kind != connectors.TypeArray {
		return
	}
	for it := rawjson.Iterate(raw); it.Next(); {
		var child *seen
		if kind == connectors.TypeStruct {
			child = s.field(at, it.Name())
		} else {
			child = s.items(at)
		}
		if child != nil {
			s.value(child, it.Value(), depth+1)
		}
	}
}

func (s *survey) field(at *seen, name []byte) *seen {
	child := at.fields[string(name)]
	if child == nil && len(at.fields) < maxKeysSeen && s.places < maxPlacesSeen && len(name) <= maxNameLength {
		if at.fields == nil {
			at.fields = map[string]*seen{}
		}
		child = new(seen)
		at.fields[string(name)] = child
		s.places++
	}
	return child
}

func (s *survey) items(at *seen) *seen {
	if at.items == nil && s.places < maxPlacesSeen {
		at.items = new(seen)
		s.places++
	}
	return at.items
}

// newSievedPlan has the listed columns, then those that the root calls for, and then _extra.
func (e *Encoder) newSievedPlan(root *seen) *plan {
	var listed []connectors.Field
	if e.listed != nil {
		listed = e.listed.Fields
	}
	extra := connectors.Field{Name: extraColumn, Schema: &connectors.Schema{Type: connectors.TypeAny, Optional: true}}
	// Names are compared as in checkCase, or one record could have its whole batch rejected.
	taken := map[string]bool{extraColumn: true}
	for _, field := range slices.Concat(listed, MetadataFields) {
		taken[strings.ToLower(field.Name)] = true
	}
	var hidden []string
	budget := maxInferred
	inferred := root.columns(&budget, func(name string) bool {
		if e.isHidden(name) {
			hidden = append(hidden, name)
			return true
		}
		return taken[strings.ToLower(name)]
	})
	p := e.newPlan(&connectors.Schema{Type: connectors.TypeStruct, Fields: slices.Concat(listed, inferred, []connectors.Field{extra})})
	p.sieve, p.displaced = &sieve{kind: connectors.TypeStruct}, hidden
	p.sieve.add(listed, true)
	p.sieve.add(inferred, false)
	return p
}

// columns returns an object's fields, sorted by name. It spends the budget on the commonest first.
func (s *seen) columns(budget *int, reserved func(name string) bool) (fields []connectors.Field) {
	count := func(name string) int {
		_, n := s.fields[name].commonest()
		return n
	}
	names := slices.SortedFunc(maps.Keys(s.fields), func(a, b string) int {
		// Of two spellings that are as common, the one in lower case comes first.
		return cmp.Or(cmp.Compare(count(b), count(a)), cmp.Compare(strings.ToLower(a), strings.ToLower(b)), cmp.Compare(b, a))
	})
	least := 1
	if len(names) > crowdedKeys {
		least = max(2, s.counts[0]/commonShare)
	}
	taken := map[string]bool{"": true}
	for _, name := range names {
		// Most engines ignore case, so only one spelling gets the column.
		lower := strings.ToLower(name)
		if count(name) < least || taken[lower] || strings.ContainsFunc(name, unicode.IsControl) || reserved != nil && reserved(name) {
			continue
		}
		if schema := s.fields[name].schema(budget); schema != nil {
			fields, taken[lower] = append(fields, connectors.Field{Name: name, Schema: schema}), true
		}
	}
	slices.SortFunc(fields, func(a, b connectors.Field) int { return cmp.Compare(a.Name, b.Name) })
	return fields
}

// schema returns nil if the place gets no column. It never guesses a type for nulls or empty
// arrays, since a later file might have to disagree.
func (s *seen) schema(budget *int) *connectors.Schema {
	if s == nil || *budget == 0 {
		return nil
	}
	kind, count := s.commonest()
	schema := &connectors.Schema{Type: kind, Optional: true}
	switch {
	case count == 0:
		return nil
	case kind == connectors.TypeStruct:
		if schema.Fields = s.columns(budget, nil); schema.Fields == nil {
			return nil
		}
	case kind == connectors.TypeArray:
		if schema.Items = s.items.schema(budget); schema.Items == nil {
			return nil
		}
	case kind == connectors.TypeDecimal:
		schema.Precision, schema.Scale = numberPrecision, numberScale
		fallthrough
	default:
		*budget--
	}
	return schema
}
