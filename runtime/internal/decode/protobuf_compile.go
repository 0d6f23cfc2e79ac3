package decode

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	// Confluent's registry lets a schema import these without a reference.
	_ "google.golang.org/genproto/googleapis/type/calendarperiod"
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"
)

var confluentFiles = map[string]string{
	"confluent/meta.proto": `syntax = "proto3"; package confluent;`, // only options, which are dropped
	"confluent/type/decimal.proto": `syntax = "proto3"; package confluent.type;
		message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
	"confluent/types/decimal.proto": `syntax = "proto3"; import public "confluent/type/decimal.proto";`,
	"confluent/type/variant.proto": `syntax = "proto3"; package confluent.type;
		message Variant { bytes metadata = 1; bytes value = 2; }`,
}

// linkProtobuf compiles a schema with its references, and fills implied.
func linkProtobuf(src *source, implied impliedMessages) (protoreflect.FileDescriptor, error) {
	const root = "(schema)"
	texts := map[string]string{root: src.Schema.Schema}
	for _, ref := range src.imports {
		texts[ref.name] = ref.text
	}
	resolve := func(path string) (protocompile.SearchResult, error) {
		text, ok := texts[path]
		if !ok {
			text, ok = confluentFiles[path]
		}
		if ok {
			file, err := parseProtobuf(path, text, implied)
			return protocompile.SearchResult{Proto: file}, err
		}
		if file, err := protoregistry.GlobalFiles.FindFileByPath(path); err == nil && strings.HasPrefix(path, "google/") {
			return protocompile.SearchResult{Desc: file}, nil
		}
		return protocompile.SearchResult{}, fmt.Errorf("it imports %q, which is not among its references", clip(path))
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(resolve)), MaxParallelism: 1}
	files, err := compiler.Compile(context.Background(), root)
	if err != nil {
		return nil, err
	}
	return files[0], nil
}

// parseProtobuf reads a .proto file, or the descriptor in base64 that most clients register.
func parseProtobuf(path, text string, implied impliedMessages) (*descriptorpb.FileDescriptorProto, error) {
	if binary, err := base64.StdEncoding.DecodeString(text); err == nil {
		file := new(descriptorpb.FileDescriptorProto)
		if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(binary, file); err != nil {
			return nil, fmt.Errorf("it is neither a .proto file nor a descriptor: %w", err)
		}
		file.Name = &path
		simplify(file.ProtoReflect())
		return file, nil
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(text), handler)
	if err != nil {
		return nil, err
	}
	// Validation would refuse the map entries that Confluent's registry spells out.
	result, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return nil, err
	}
	file := result.FileDescriptorProto()
	implied.collect(result, protoreflect.FullName(file.GetPackage()), file.GetMessageType())
	simplify(file.ProtoReflect())
	return file, nil
}

// simplify drops what has no bearing on the bytes written but could fail the
// linker: custom options that are defined nowhere, and missing JSON names.
func simplify(node protoreflect.Message) {
	if f, ok := node.Interface().(*descriptorpb.FieldDescriptorProto); ok && f.Extendee == nil {
		f.JsonName = f.Name
	}
	node.Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case f.Name() == "uninterpreted_option":
			list, kept := v.List(), 0
			for i := range list.Len() {
				option := list.Get(i).Message().Interface().(*descriptorpb.UninterpretedOption)
				if keepOption(node.Interface(), option) {
					list.Set(kept, list.Get(i))
					kept++
				}
			}
			list.Truncate(kept)
		case f.Message() != nil && f.IsList():
			for i := range v.List().Len() {
				simplify(v.List().Get(i).Message())
			}
		case f.Message() != nil:
			simplify(v.Message())
		}
		return true
	})
}

func keepOption(options proto.Message, option *descriptorpb.UninterpretedOption) bool {
	if slices.ContainsFunc(option.GetName(), (*descriptorpb.UninterpretedOption_NamePart).GetIsExtension) {
		return false
	}
	name := option.GetName()[0].GetNamePart()
	if message, ok := options.(*descriptorpb.MessageOptions); ok && name == "map_entry" {
		message.MapEntry = new(option.GetIdentifierValue() == "true")
	}
	return name == "features" || name == "allow_alias"
}
