// Package adapter answers the protocol's calls with a Go sink, whether in a
// plugin's process or in the worker's.
package adapter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/meter"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

var errNotOpen = errors.New("the sink is not open")

type adapter[C any] struct {
	plugin   connectors.Plugin[C]
	decoders decoders
	metrics  meter.Registry

	// Calls to the sink hold a read lock on mu, and Close takes the write lock to wait for them.
	mu        sync.RWMutex
	sink      connectors.Sink
	connector string
	endSink   context.CancelFunc
}

// New returns a service that runs one sink, from Open to Close.
func New[C any](plugin connectors.Plugin[C]) protocol.Plugin { return &adapter[C]{plugin: plugin} }

func (a *adapter[C]) Describe(context.Context, *sinkpb.DescribeRequest) (*sinkpb.DescribeResponse, error) {
	p := a.plugin
	if p.Name == "" || p.Open == nil {
		return nil, errors.New("its connectors.Plugin needs a Name and an Open")
	}
	described, err := options.Describe(reflect.TypeFor[C]())
	if err != nil {
		return nil, fmt.Errorf("its config type: %w", err)
	}
	return &sinkpb.DescribeResponse{
		Name: p.Name, Version: p.Version, Summary: p.Summary,
		Idempotent: p.Idempotent, StoresFiles: p.StoresFiles, Env: p.Env, Options: protocol.EncodeOptions(described),
	}, nil
}

func (a *adapter[C]) Validate(_ context.Context, request *sinkpb.ValidateRequest) (*sinkpb.ValidateResponse, error) {
	config, problems := decodeConfig[C](request.ConfigJson)
	if checker, checks := any(&config).(interface{ ValidateIdempotent() error }); checks && request.ExactlyOnce && len(problems) == 0 {
		if err := checker.ValidateIdempotent(); err != nil {
			problems = append(problems, options.Problem{Message: "exactly_once cannot be kept: " + err.Error()})
		}
	}
	response := &sinkpb.ValidateResponse{}
	for _, problem := range problems {
		response.Problems = append(response.Problems, &sinkpb.Problem{Path: problem.Path, Message: protocol.Text(problem.Message)})
	}
	return response, nil
}

func decodeConfig[C any](text string) (config C, problems []options.Problem) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return config, []options.Problem{{Message: "the config is not JSON"}}
	}
	problems = options.Decode(tree, &config)
	return config, problems
}

func (a *adapter[C]) Open(ctx context.Context, request *sinkpb.OpenRequest) (*sinkpb.OpenResponse, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var err error
	if a.sink == nil {
		err = a.open(ctx, request)
	}
	single, asks := a.sink.(connectors.SinglePartitionSink)
	_, takesPieces := a.sink.(connectors.PieceSink)
	return &sinkpb.OpenResponse{
		Outcome:         protocol.EncodeOutcome(wire.OutcomeOf(err)),
		SinglePartition: asks && single.SinglePartition(),
		TakesPieces:     takesPieces,
	}, nil
}

func (a *adapter[C]) open(ctx context.Context, request *sinkpb.OpenRequest) error {
	config, problems := decodeConfig[C](request.ConfigJson)
	if len(problems) > 0 {
		return connectors.Fatal(errors.New(problems[0].String()))
	}
	// Client libraries often keep the context that they were made with, so
	// after a successful Open it lasts until Close.
	life, end := context.WithCancel(meter.WithHost(context.Background(), meter.Host{Connector: request.Connector, Registry: &a.metrics}))
	defer context.AfterFunc(ctx, end)()
	sink, err := a.plugin.Open(life, config)
	if err == nil && sink == nil {
		err = connectors.Fatal(errors.New("the plugin's Open returned neither a sink nor an error"))
	}
	if err != nil {
		end()
		return err
	}
	a.sink, a.connector, a.endSink = sink, request.Connector, end
	return nil
}

func (a *adapter[C]) DefineSchemas(_ context.Context, request *sinkpb.DefineSchemasRequest) (*sinkpb.DefineSchemasResponse, error) {
	for _, encoded := range request.Schemas {
		schema := new(connectors.Schema)
		if err := json.Unmarshal([]byte(encoded.Json), schema); err != nil {
			return nil, fmt.Errorf("read a schema: %w", err)
		}
		if err := a.decoders.schemas.Put(wire.SchemaID(encoded.Id), schema); err != nil {
			return nil, err
		}
	}
	return &sinkpb.DefineSchemasResponse{}, nil
}

func (a *adapter[C]) Write(ctx context.Context, request *sinkpb.WriteRequest) (*sinkpb.WriteResponse, error) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	if a.sink == nil {
		return nil, errNotOpen
	}
	decoder := a.decoders.get(int(request.RecordCount))
	records, err := decode(decoder, request.Frame, request.RecordCount)
	if err != nil {
		return nil, err
	}
	batch := a.batchOf(request)
	batch.Records = records
	ctx, cancel := context.WithDeadline(ctx, time.UnixMilli(request.DeadlineUnixMillis))
	defer cancel()
	response := protocol.EncodeResult(wire.ResultOf(batch, a.sink.Write(ctx, batch)))
	a.decoders.put(decoder, records, len(request.Frame))
	return response, nil
}

func decode(decoder *wire.Decoder, frame []byte, count uint32) ([]connectors.Record, error) {
	decoder.Reserve(frame, int(count))
	records, err := decoder.Decode(frame)
	if err == nil && len(records) != int(count) {
		err = fmt.Errorf("the frame holds %d records, not %d", len(records), count)
	}
	return records, err
}

// batchOf returns a request's batch without its records.
func (a *adapter[C]) batchOf(request *sinkpb.WriteRequest) *connectors.Batch {
	batch := &connectors.Batch{ID: request.BatchId, Connector: a.connector, Attempt: int(request.Attempt), Witness: request.Witness}
	if seal := request.Seal; seal != nil {
		batch.Seal = &connectors.Seal{Stream: seal.Stream, Last: seal.Last, Floor: seal.Floor, InDoubt: seal.InDoubt}
	}
	for _, log := range request.Logs {
		name := connectors.TopicPartition{Topic: log.Topic, Partition: log.Partition}
		batch.Logs = append(batch.Logs, connectors.Log{TopicPartition: name, Tag: log.Tag, End: log.End})
	}
	return batch
}

func (a *adapter[C]) Assign(ctx context.Context, request *sinkpb.AssignRequest) (*sinkpb.AssignResponse, error) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	if listener, listens := a.sink.(connectors.AssignmentListener); listens {
		owned := make([]connectors.TopicPartition, len(request.Owned))
		for i, one := range request.Owned {
			owned[i] = connectors.TopicPartition{Topic: one.Topic, Partition: one.Partition}
		}
		listener.Assigned(ctx, owned)
	}
	return &sinkpb.AssignResponse{}, nil
}

// Metrics runs none of the sink's code and does not take mu, so it answers while the sink hangs.
func (a *adapter[C]) Metrics(context.Context, *sinkpb.MetricsRequest) (*sinkpb.MetricsResponse, error) {
	return protocol.EncodeMetrics(a.metrics.Samples()), nil
}

func (a *adapter[C]) Close(context.Context, *sinkpb.CloseRequest) (*sinkpb.CloseResponse, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	response, sink := &sinkpb.CloseResponse{}, a.sink
	if sink == nil {
		return response, nil
	}
	a.sink = nil
	defer a.endSink()
	if closer, closes := sink.(io.Closer); closes {
		if err := closer.Close(); err != nil {
			response.Error = protocol.Text(err.Error())
		}
	}
	return response, nil
}
