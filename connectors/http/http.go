// Package http is the sink that sends each batch, or each record, as an HTTP request.
package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/parts"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
)

const version = "1.0.0"

// errUnsentWitness keeps one record from replacing the whole batch that it ended, which has the same URL.
var errUnsentWitness = connectors.Reject(errors.New("withheld: witnesses need {first_offset} beside {last_offset}"))

// Plugin describes the http sink.
func Plugin() connectors.Plugin[Config] {
	return connectors.Plugin[Config]{
		Name:       "http",
		Version:    version,
		Summary:    "Sends each batch, or each record, as an HTTP request.",
		Idempotent: true,
		Open:       open,
	}
}

type sink struct {
	*layout
	client   *http.Client
	method   string
	header   http.Header
	statuses statuses
	tokens   *tokens
	sender   parts.Sender
	requests connectors.Counter

	// label names the receiver in errors, by method and host. The path is left out because it may
	// be a secret. So is the scheme: with it, the label could equal the whole url setting, which
	// the worker masks.
	label  string
	hidden secrets
}

func open(ctx context.Context, config Config) (connectors.Sink, error) {
	s, err := newSink(config)
	if err != nil {
		return nil, connectors.Fatal(err)
	}
	s.requests = connectors.NewCounter(ctx, "http_requests_total", "Requests to the receiver, by the status code of the answer, or none.", "code")
	return s, nil
}

func newSink(config Config) (s *sink, err error) {
	s = &sink{method: cmp.Or(config.Method, http.MethodPost)}
	if s.layout, err = newLayout(config); err != nil {
		return nil, err
	}
	sample, err := parseWebURL(string(config.URL))
	if err != nil {
		return nil, err
	}
	s.label, s.hidden = s.method+" to "+sample.Host, secretsOf(config, sample).withTemplates(s.layout)
	s.sender.StopsInDoubt = s.perRecord()
	if s.statuses, err = newStatuses(config.RetryStatuses, config.RejectStatuses); err != nil {
		return nil, err
	}
	if s.client, err = newClient(config.TLS); err != nil {
		return nil, err
	}
	if s.header, err = config.header(); err != nil {
		return nil, err
	}
	s.header.Set("Content-Type", s.contentType)
	s.header.Set("User-Agent", cmp.Or(s.header.Get("User-Agent"), "holdfast-sink-http/"+version))
	if cmp.Or(config.Compression, "none") != "none" {
		s.header.Set("Content-Encoding", config.Compression)
	}
	switch auth := config.Auth; {
	case auth.Basic != nil:
		s.header.Set("Authorization", "Basic "+basicCredential(auth.Basic.Username, string(auth.Basic.Password)))
	case auth.BearerToken != "":
		s.header.Set("Authorization", "Bearer "+string(auth.BearerToken))
	case auth.OAuth2 != nil:
		s.tokens = newTokens(auth.OAuth2, s.client, s.hidden)
	}
	return s, nil
}

func (s *sink) SinglePartition() bool { return !s.perRecord() && s.target.SinglePartition() }

func (s *sink) Close() error {
	s.client.CloseIdleConnections()
	return nil
}

func (s *sink) Write(ctx context.Context, batch *connectors.Batch) error {
	if batch.Witness && !s.perRecord() && s.url.Uses(template.LastOffset) && !s.url.Uses(template.FirstOffset, template.BatchID) {
		return errUnsentWitness
	}
	split := s.split(batch)
	mayBeStored, inDoubt := false, false
	err := s.sender.Send(ctx, batch, split, func(part *parts.Part) error {
		out := message{witness: batch.Witness}
		if err := s.fill(&out, batch, part); err != nil || len(part.Indexes) == 0 {
			return err
		}
		if batch.Seal == nil {
			return s.deliver(ctx, &out)
		}
		together := 1 // how many records would get new keys if this request's rejection halved the batch
		if s.perRecord() {
			out.key = recordKey(batch.Seal, &batch.Records[part.Indexes[0]])
		} else {
			out.key, together = batchKey(batch, part.Indexes, len(split) > 1), len(batch.Records)
		}
		err := s.deliver(ctx, &out)
		mayBeStored = mayBeStored || out.mayBeStored
		if err != nil && (batch.Seal.InDoubt || out.mayBeStored) {
			inDoubt = true
			return keepID(err, together)
		}
		return err
	})
	if inDoubt {
		err = keepGroups(err, batch)
	}
	if class, _ := connectors.Classify(err); err != nil && class == connectors.ClassRetry && batch.Seal != nil && !batch.Seal.InDoubt && !mayBeStored {
		return fmt.Errorf("%w; %w", err, connectors.ErrUnwritten)
	}
	return err
}
