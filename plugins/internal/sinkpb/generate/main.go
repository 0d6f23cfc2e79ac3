// Command generate writes the Go and Python forms of holdfast_sink.proto, with no need
// for protoc. It runs in the sinkpb folder, through go generate.
package main

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/bufbuild/protocompile"
	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

const (
	source = "holdfast_sink.proto"
	goCode = "holdfast_sink.pb.go"
	// Python builds its classes from a descriptor, which any version of its protobuf package reads.
	// Generated code would need one as new as the generator.
	pythonDescriptor = "../../python/src/holdfast_sink/holdfast_sink.binpb"
)

func main() {
	files, err := generate()
	for path, content := range files {
		err = errors.Join(err, os.WriteFile(path, content, 0o644))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// generate returns the content of each file, by its path.
func generate() (map[string][]byte, error) {
	compiler := protocompile.Compiler{
		Resolver:       &protocompile.SourceResolver{ImportPaths: []string{"../.."}},
		SourceInfoMode: protocompile.SourceInfoStandard,
	}
	files, err := compiler.Compile(context.Background(), source)
	if err != nil {
		return nil, err
	}
	descriptor := protodesc.ToFileDescriptorProto(files[0])
	generator, err := protogen.Options{}.New(&pluginpb.CodeGeneratorRequest{
		FileToGenerate: []string{source},
		ProtoFile:      []*descriptorpb.FileDescriptorProto{descriptor},
	})
	if err != nil {
		return nil, err
	}
	gengo.GenerateFile(generator, generator.FilesByPath[source])
	response := generator.Response()
	if response.Error != nil {
		return nil, errors.New(response.GetError())
	}
	descriptor.SourceCodeInfo = nil
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(descriptor)
	return map[string][]byte{goCode: []byte(response.File[0].GetContent()), pythonDescriptor: encoded}, err
}
