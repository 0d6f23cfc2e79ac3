package protocol

import (
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

func TestABrokenAnswerSettlesNothing(t *testing.T) {
	ok, reject := &sinkpb.Outcome{Verdict: sinkpb.Verdict_VERDICT_OK}, &sinkpb.Outcome{Verdict: sinkpb.Verdict_VERDICT_REJECT}
	for name, response := range map[string]*sinkpb.WriteResponse{
		"empty":           {},
		"unspecified":     {Outcome: &sinkpb.Outcome{}, Marks: []*sinkpb.Mark{{Outcome: ok}}},
		"unknown verdict": {Outcome: &sinkpb.Outcome{Verdict: 99}},
		"bare mark":       {Outcome: ok, Marks: []*sinkpb.Mark{{Index: 1}}},
		"one past":        {Outcome: ok, Marks: []*sinkpb.Mark{{Index: 3, Outcome: reject}}},
		"far past":        {Outcome: ok, Marks: []*sinkpb.Mark{{Index: math.MaxUint32, Outcome: reject}}},
		"marked twice":    {Outcome: ok, Marks: []*sinkpb.Mark{{Index: 1, Outcome: reject}, {Outcome: ok}, {Index: 1, Outcome: ok}}},
	} {
		if got := DecodeResult(response, 3); got.Verdict != wire.Retry || got.Marks != nil || !strings.Contains(got.Message, "bug in the plugin") {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestOnlyARejectionSaysThatItIsOfADuplicate(t *testing.T) {
	batch := &connectors.Batch{Records: make([]connectors.Record, 3)}
	batch.Mark(0, connectors.Reject(connectors.ErrDuplicate))
	batch.Mark(1, connectors.Reject(connectors.ErrUnwritten))
	batch.Mark(2, connectors.ErrDuplicate)
	got := DecodeResult(EncodeResult(wire.ResultOf(batch, connectors.Reject(connectors.ErrDuplicate))), 3)
	if !got.Duplicate || !got.Marks[0].Duplicate || got.Marks[1].Duplicate || got.Marks[2].Duplicate {
		t.Errorf("%+v", got)
	}
}

func TestADelayCannotOverflow(t *testing.T) {
	if got, _ := DecodeOutcome(&sinkpb.Outcome{Verdict: sinkpb.Verdict_VERDICT_RETRY, RetryAfterMillis: math.MaxUint64}); got.Delay != maxDelay {
		t.Error(got.Delay)
	}
}

func TestOptionsCrossWhole(t *testing.T) {
	type login struct {
		User     string            `yaml:"user" required:"true" doc:"Who."`
		Password connectors.Secret `yaml:"password"`
	}
	want, err := options.Describe(reflect.TypeFor[struct {
		Mode    string                       `yaml:"mode" enum:"a,b" default:"a"`
		Size    connectors.ByteSize          `yaml:"size" min:"1" max:"1GiB"`
		Login   *login                       `yaml:"login"`
		Others  []login                      `yaml:"others"`
		Headers map[string]connectors.Secret `yaml:"headers"`
	}]())
	if diff := cmp.Diff(want, DecodeOptions(EncodeOptions(want))); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestTheGoCodeFollowsTheProtoFile(t *testing.T) {
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{ImportPaths: []string{"../.."}}}
	files, err := compiler.Compile(t.Context(), "holdfast_sink.proto")
	if err != nil {
		t.Fatal(err)
	}
	want, got := protodesc.ToFileDescriptorProto(files[0]), protodesc.ToFileDescriptorProto(sinkpb.File_holdfast_sink_proto)
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("run go generate ./plugins/...\n%s", diff)
	}

	service, methods := files[0].Services().Get(0), reflect.TypeFor[Plugin]()
	// WriteStream is answered by Write.
	if service.FullName() != serviceName || service.Methods().Len() != methods.NumMethod()+1 {
		t.Errorf("Plugin is not %s", service.FullName())
	}
}
