// Package http is the sink that sends each batch as an HTTP request.
package http

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
	"github.com/holdfast-sink/holdfast/connectors/internal/parts"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
)

const (
	version        = "1.0.0"
	idempotencyKey = "Idempotency-Key"

	// maxURL is what RFC 9110 asks every server to take.
	maxURL = 8000
)

// errUnsentWitness keeps one record from replacing the whole batch that it ended, which has the same URL.
var errUnsentWitness = connectors.Reject(errors.New("withheld: witnesses need {first_offset} beside {last_offset}"))

// Plugin describes the http sink.
func Plugin() connectors.Plugin[Config] {
	return connectors.Plugin[Config]{
		Name:       "http",
		Version:    version,
		Summary:    "Sends each batch as an HTTP request.",
		Idempotent: true,
		Open:       open,
	}
}

type sink struct {
	client   *http.Client
	method   string
	url      *template.Template
	header   http.Header
	encoder  *encode.Text
	statuses statuses
	tokens   *tokens
	sender   parts.Sender

	// label names the receiver in errors, by method and host. The path is left out because it may
	// be a secret. So is the scheme: with it, the label could equal the whole url setting, which
	// the worker masks.
	label  string
	hidden secrets
}

func open(_ context.Context, config Config) (connectors.Sink, error) {
	s, err := newSink(config)
	if err != nil {
		return nil, connectors.Fatal(err)
	}
	return s, nil
}

func newSink(config Config) (s *sink, err error) {
	s = &sink{method: cmp.Or(config.Method, http.MethodPost)}
	if s.encoder, err = encode.NewText(config.Format, config.Compression, config.NullValues); err != nil {
		return nil, err
	}
	target, sample, err := config.parseURL(s.encoder.Ext())
	if err != nil {
		return nil, err
	}
	s.url, s.label, s.hidden = target, s.method+" to "+sample.Host, secretsOf(config, sample)
	if s.statuses, err = newStatuses(config.RetryStatuses, config.RejectStatuses); err != nil {
		return nil, err
	}
	if s.client, err = newClient(config.TLS); err != nil {
		return nil, err
	}
	if s.header, err = config.header(); err != nil {
		return nil, err
	}
	s.header.Set("Content-Type", cmp.Or(s.header.Get("Content-Type"), s.encoder.ContentType()))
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

func (s *sink) SinglePartition() bool { return s.url.SinglePartition() }

func (s *sink) Close() error {
	s.client.CloseIdleConnections()
	return nil
}

func (s *sink) Write(ctx context.Context, batch *connectors.Batch) error {
	if batch.Witness && s.url.Uses(template.LastOffset) && !s.url.Uses(template.FirstOffset, template.BatchID) {
		return errUnsentWitness
	}
	split := parts.Split(batch, s.url, nil)
	mayBeStored := false
	err := s.sender.Send(ctx, batch, split, func(part *parts.Part) (err error) {
		out := message{witness: batch.Witness}
		// net/http may still read a body after it has returned the response, so
		// this memory is neither the batch's nor pooled.
		if out.body, part.Indexes, err = s.encoder.Encode(nil, batch, part.Indexes); err != nil || len(part.Indexes) == 0 {
			return err
		}
		if out.url, err = part.Name(batch, s.url); err != nil {
			return err
		}
		if len(out.url) > maxURL {
			part.Mark(batch, connectors.Reject(fmt.Errorf("the record makes a URL of %d bytes, and the most is %d; leave its key or header out of url", len(out.url), maxURL)))
			part.Indexes = nil
			return nil
		}
		if batch.Seal != nil {
			out.key = strings.Clone(batch.ID)
			if len(split) > 1 {
				out.key += "-" + digestOf(part.Indexes)
			}
		}
		err = s.deliver(ctx, &out)
		mayBeStored = mayBeStored || out.mayBeStored
		if batch.Seal != nil && (batch.Seal.InDoubt || out.mayBeStored) {
			return keepID(err, len(batch.Records))
		}
		return err
	})
	if class, _ := connectors.Classify(err); err != nil && class == connectors.ClassRetry && batch.Seal != nil && !batch.Seal.InDoubt && !mayBeStored {
		return fmt.Errorf("%w; %w", err, connectors.ErrUnwritten)
	}
	return err
}

// keepID turns a rejection into a retry, for a sealed batch that the receiver may already have
// stored. The worker splits a rejected batch into halves with new idempotency keys, and the
// receiver would store those records a second time.
func keepID(err error, records int) error {
	if class, _ := connectors.Classify(err); class != connectors.ClassReject {
		return err
	}
	if records == 1 { // it has no halves
		return fmt.Errorf("%w; an earlier try may have been stored, so check the receiver before a replay", err)
	}
	return connectors.RetryAfter(fmt.Errorf("%w; an earlier try may have been stored, so the batch is not halved. "+
		"If its records are at fault, run holdfast skip --batch for its partition; replay them only if the receiver has no Idempotency-Key that starts with the batch's id", err), 0)
}

// digestOf identifies a part by the indexes of its records, for its idempotency key. The part's
// number would not do. If url changed before a resend, the same number could stand for other
// records, which the receiver would drop as a repeat.
func digestOf(indexes []int) string {
	var listed []byte
	for _, index := range indexes {
		listed = binary.AppendUvarint(listed, uint64(index))
	}
	sum := sha256.Sum256(listed)
	return hex.EncodeToString(sum[:8])
}
