// Package opensearch is the sink that keeps records as documents in OpenSearch
// or Elasticsearch.
package opensearch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/holdfast-sink/holdfast/connectors"
)

const pluginVersion = "1.0.0"

// Plugin describes the sink.
func Plugin() connectors.Plugin[Config] {
	return connectors.Plugin[Config]{
		Name:       "opensearch",
		Version:    pluginVersion,
		Summary:    "Indexes and deletes documents in OpenSearch or Elasticsearch.",
		Idempotent: true,
		Env:        []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"},
		Open:       open,
	}
}

type sink struct {
	config Config
	index  indexTemplate
	client *client
	// mapped holds the names of the indexes that are known to have a mapping.
	mapped sync.Map
}

// open sends no request, because a user who may only write may not be allowed even a ping.
func open(_ context.Context, config Config) (connectors.Sink, error) {
	index, err := config.indexTemplate()
	if err != nil {
		return nil, connectors.Fatal(err)
	}
	client, err := newClient(&config)
	if err != nil {
		return nil, connectors.Fatal(err)
	}
	return &sink{config: config, index: index, client: client}, nil
}

func (s *sink) Close() error {
	s.client.http.CloseIdleConnections()
	return nil
}

// Write gives each record its own outcome. It never rejects a batch as a whole.
func (s *sink) Write(ctx context.Context, batch *connectors.Batch) error {
	if batch.Seal != nil {
		if err := s.config.ValidateIdempotent(); err != nil {
			return connectors.Fatal(fmt.Errorf("these settings cannot deliver exactly once: %w, or use at_least_once", err))
		}
	}
	encoded, err := encode(&s.config, s.index, batch)
	if err != nil {
		return err
	}
	if err := s.createMappings(ctx, encoded.schemas); err != nil {
		return err
	}
	ceiling := int(s.config.MaxRequestBytes)
	for sent, maxBytes := 0, ceiling; sent < len(encoded.list); {
		request := firstRequest(encoded.list[sent:], maxBytes)
		size := request[len(request)-1].end - request[0].start
		items, err := s.send(ctx, encoded.lines, request)
		switch {
		case errors.Is(err, errTooLarge) && len(request) > 1:
			maxBytes, ceiling = size/2, size/2
			continue
		case errors.Is(err, errTooLarge):
			batch.Mark(request[0].record, connectors.Reject(fmt.Errorf("%w, for this document of %d bytes alone; raise http.max_content_length", err, size)))
			err = nil
		case errors.Is(err, errUnattributed):
			maxBytes = size / 2
			continue
		case err == nil:
			err = s.mark(batch, request, items)
		}
		if err != nil {
			markDelivered(batch, encoded.list[:sent])
			return err
		}
		sent, maxBytes = sent+len(request), min(2*maxBytes, ceiling)
	}
	return nil
}

// mark records the outcome of each action in the batch. A single record cannot be marked as fatal,
// so mark returns such an outcome as an error.
func (s *sink) mark(batch *connectors.Batch, request []action, items []item) error {
	presumed := 0
	for i, sent := range request {
		switch err := items[i].answer().outcome(sent, &s.config, s.index.byField()); {
		case errors.Is(err, errPresumedOlder):
			presumed++
		case classOf(err) == connectors.ClassFatal:
			return err
		case err != nil:
			batch.Mark(sent.record, err)
		}
	}
	if presumed > 0 {
		slog.Warn("records were left out as older than their documents, whose versions have no topic id; "+
			"that is right for a replay, but if the topic was made again, fill a new index", "batch", batch.ID, "records", presumed)
	}
	return nil
}

// markDelivered marks the records of the earlier requests after a later one has failed, so that a
// retry leaves them out.
func markDelivered(batch *connectors.Batch, answered []action) {
	for _, done := range answered {
		if _, marked := batch.Marks()[done.record]; !marked {
			batch.Mark(done.record, nil)
		}
	}
}
