package decode

import (
	"fmt"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// protoMessage is a message type compiled for writing JSON. A recursive one has cycles.
type protoMessage struct {
	name     string
	known    knownType
	fields   []protoField
	byNumber map[protowire.Number]int
	oneofs   int
	// schema types the message as a whole record, and is made when first needed.
	schema func() *connectors.Schema
}

type protoField struct {
	name        string
	prefix      string // "name":
	kind        protoreflect.Kind
	wire        protowire.Type
	list, isMap bool
	required    bool
	presence    bool
	oneof       int // -1 for none
	message     *protoMessage
	symbols     map[int32]string // as JSON
}

var protoKinds = map[protoreflect.Kind]struct {
	wire protowire.Type
	typ  connectors.Type
}{
	protoreflect.BoolKind:     {protowire.VarintType, connectors.TypeBool},
	protoreflect.EnumKind:     {protowire.VarintType, connectors.TypeString},
	protoreflect.Int32Kind:    {protowire.VarintType, connectors.TypeInt32},
	protoreflect.Sint32Kind:   {protowire.VarintType, connectors.TypeInt32},
	protoreflect.Uint32Kind:   {protowire.VarintType, connectors.TypeInt64},
	protoreflect.Int64Kind:    {protowire.VarintType, connectors.TypeInt64},
	protoreflect.Sint64Kind:   {protowire.VarintType, connectors.TypeInt64},
	protoreflect.Uint64Kind:   {protowire.VarintType, connectors.TypeDecimal},
	protoreflect.Sfixed32Kind: {protowire.Fixed32Type, connectors.TypeInt32},
	protoreflect.Fixed32Kind:  {protowire.Fixed32Type, connectors.TypeInt64},
	protoreflect.FloatKind:    {protowire.Fixed32Type, connectors.TypeFloat32},
	protoreflect.Sfixed64Kind: {protowire.Fixed64Type, connectors.TypeInt64},
	protoreflect.Fixed64Kind:  {protowire.Fixed64Type, connectors.TypeDecimal},
	protoreflect.DoubleKind:   {protowire.Fixed64Type, connectors.TypeFloat64},
	protoreflect.StringKind:   {protowire.BytesType, connectors.TypeString},
	protoreflect.BytesKind:    {protowire.BytesType, connectors.TypeBytes},
	protoreflect.MessageKind:  {protowire.BytesType, connectors.TypeStruct},
	protoreflect.GroupKind:    {protowire.StartGroupType, connectors.TypeStruct},
}

// protoCodec holds a file's messages, among which each record picks by index.
type protoCodec struct {
	file     protoreflect.FileDescriptor
	implied  impliedMessages
	messages map[protoreflect.FullName]*protoMessage
	enums    map[protoreflect.FullName]map[int32]string
	err      error
}

func compileProtobuf(src *source) (codec, error) {
	implied := make(impliedMessages)
	file, err := linkProtobuf(src, implied)
	if err != nil {
		return nil, err
	}
	c := &protoCodec{
		file:     indexedFile(file),
		implied:  implied,
		messages: make(map[protoreflect.FullName]*protoMessage),
		enums:    make(map[protoreflect.FullName]map[int32]string),
	}
	c.compileAll(c.file.Messages())
	return c, c.err
}

func (c *protoCodec) compileAll(messages protoreflect.MessageDescriptors) {
	for i := range messages.Len() {
		c.compile(messages.Get(i))
		c.compileAll(messages.Get(i).Messages())
	}
}

func (c *protoCodec) compile(desc protoreflect.MessageDescriptor) *protoMessage {
	if m := c.messages[desc.FullName()]; m != nil {
		return m
	}
	m := &protoMessage{name: string(desc.FullName()), known: recognise(desc), byNumber: make(map[protowire.Number]int), oneofs: desc.Oneofs().Len()}
	m.schema = sync.OnceValue(func() *connectors.Schema { return new(new(protoTyper).message(m)) })
	c.messages[desc.FullName()] = m
	for i := range desc.Fields().Len() {
		f := desc.Fields().Get(i)
		if _, taken := m.byNumber[f.Number()]; taken {
			c.err = fmt.Errorf("%s has two fields numbered %d", m.name, f.Number())
		}
		m.byNumber[f.Number()] = i
		m.fields = append(m.fields, c.field(f))
	}
	if desc.IsMapEntry() && (len(m.fields) != 2 || m.byNumber[2] != 1 || m.fields[0].message != nil || m.fields[0].list || m.fields[1].list) {
		c.err = fmt.Errorf("%s is not a valid map entry", m.name)
	}
	return m
}

func (c *protoCodec) field(desc protoreflect.FieldDescriptor) protoField {
	f := protoField{
		name:     string(desc.Name()),
		prefix:   rawjson.Key(string(desc.Name())),
		kind:     desc.Kind(),
		wire:     protoKinds[desc.Kind()].wire,
		list:     desc.Cardinality() == protoreflect.Repeated,
		isMap:    desc.IsMap(),
		required: desc.Cardinality() == protoreflect.Required,
		presence: desc.HasPresence(),
		oneof:    -1,
	}
	if oneof := desc.ContainingOneof(); oneof != nil && oneof.Fields().Len() > 1 {
		f.oneof = oneof.Index()
	}
	if message := desc.Message(); message != nil {
		f.message = c.compile(message)
	}
	if enum := desc.Enum(); enum != nil {
		f.symbols = c.symbols(enum)
	}
	return f
}

func (c *protoCodec) symbols(enum protoreflect.EnumDescriptor) map[int32]string {
	symbols := c.enums[enum.FullName()]
	if symbols == nil {
		symbols = make(map[int32]string)
		for i := enum.Values().Len() - 1; i >= 0; i-- { // of aliases, the first wins
			value := enum.Values().Get(i)
			symbols[int32(value.Number())] = quoted(string(value.Name()))
		}
		c.enums[enum.FullName()] = symbols
	}
	return symbols
}

type protoTyper struct{ typer[*protoMessage] }

func (y *protoTyper) message(m *protoMessage) connectors.Schema {
	if m.known == knownWrapper {
		return y.element(&m.fields[0])
	}
	if schema, ok := knownSchemas[m.known]; ok {
		schema.Name = m.name
		return schema
	}
	if !y.enter(m) {
		return anySchema
	}
	defer y.leave(m, len(m.fields))
	schema := connectors.Schema{Type: connectors.TypeStruct, Name: m.name}
	for i := range m.fields {
		schema.Fields = append(schema.Fields, field(m.fields[i].name, y.field(&m.fields[i])))
	}
	return schema
}

func (y *protoTyper) field(f *protoField) connectors.Schema {
	switch {
	case f.isMap:
		return connectors.Schema{Type: connectors.TypeMap, Items: new(y.element(&f.message.fields[1]))}
	case f.list:
		return connectors.Schema{Type: connectors.TypeArray, Items: new(y.element(f))}
	}
	schema := y.element(f)
	schema.Optional = schema.Optional || f.presence && !f.required
	return schema
}

func (y *protoTyper) element(f *protoField) connectors.Schema {
	if f.message != nil {
		return y.message(f.message)
	}
	schema := connectors.Schema{Type: protoKinds[f.kind].typ}
	if schema.Type == connectors.TypeDecimal {
		schema.Precision = 20 // of a uint64
	}
	return schema
}
