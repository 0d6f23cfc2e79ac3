package decode

import (
	"errors"

	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/parser"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

var errMessageIndex = errors.New("the message indexes after the schema id name no message of the schema")

// impliedMessages are those that a schema's text does not spell out, but that
// the compiler makes for its map fields and groups.
type impliedMessages map[protoreflect.FullName]bool

func (implied impliedMessages) collect(parsed parser.Result, scope protoreflect.FullName, messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		name := scope.Append(protoreflect.Name(message.GetName()))
		if _, written := parsed.MessageNode(message).(*ast.MessageNode); !written {
			implied[name] = true
		}
		implied.collect(parsed, name, message.GetNestedType())
	}
}

// indexedFile returns the file whose messages the indexes count. A schema that
// is nothing but one public import stands for the file that it imports.
func indexedFile(file protoreflect.FileDescriptor) protoreflect.FileDescriptor {
	if imports := file.Imports(); file.Messages().Len() == 0 && imports.Len() == 1 && imports.Get(0).IsPublic {
		return imports.Get(0).FileDescriptor
	}
	return file
}

// pick reads the path of indexes that leads to a message, where none means the first.
func (c *protoCodec) pick(data []byte, uncounted impliedMessages) (*protoMessage, []byte, error) {
	r := avroReader{data: data} // the indexes are zigzag varints, as Avro's are
	count, err := r.int()
	if err != nil || count < 0 {
		return nil, nil, errMessageIndex
	}
	var picked protoreflect.MessageDescriptor
	choices := c.file.Messages()
	for range max(count, 1) {
		index := 0
		if count > 0 {
			if index, err = r.int(); err != nil {
				return nil, nil, errMessageIndex
			}
		}
		picked = nthMessage(choices, index, func(m protoreflect.MessageDescriptor) bool { return uncounted[m.FullName()] })
		if picked != nil && picked.IsMapEntry() {
			// No record is a map entry, so the serializer did not count them.
			picked = nthMessage(choices, index, protoreflect.MessageDescriptor.IsMapEntry)
		}
		if picked == nil {
			return nil, nil, errMessageIndex
		}
		choices = picked.Messages()
	}
	return c.messages[picked.FullName()], data[r.at:], nil
}

func nthMessage(choices protoreflect.MessageDescriptors, index int, skip func(protoreflect.MessageDescriptor) bool) protoreflect.MessageDescriptor {
	for i := range choices.Len() {
		if m := choices.Get(i); !skip(m) {
			if index == 0 {
				return m
			}
			index--
		}
	}
	return nil
}
