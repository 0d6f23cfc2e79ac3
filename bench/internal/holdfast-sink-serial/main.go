// Command holdfast-sink-serial posts one batch at a time, and says in a header
// which process it is.
package main

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"strconv"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/plugins/serve"
)

type config struct {
	URL string `yaml:"url" required:"true" doc:"Where to post batches."`
}

type sink struct {
	url  string
	turn chan struct{}
}

func main() {
	serve.Main(connectors.Plugin[config]{
		Name: "serial", Version: "1.0.0",
		Open: func(_ context.Context, c config) (connectors.Sink, error) {
			return sink{c.URL, make(chan struct{}, 1)}, nil
		},
	})
}

func (s sink) Write(ctx context.Context, batch *connectors.Batch) error {
	var body []byte
	for i := range batch.Records {
		body = append(append(body, batch.Records[i].Value...), '\n')
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Instance", strconv.Itoa(os.Getpid()))
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}
