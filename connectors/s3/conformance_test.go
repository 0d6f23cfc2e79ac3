//go:build real

package s3

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/plugins/sinktest"
)

func TestRealConformance(t *testing.T) {
	store := newRealStore(t)
	config := map[string]any{"format": "envelope"}
	if err := json.Unmarshal([]byte(store.settings), &config); err != nil {
		t.Fatal(err)
	}
	sinktest.Binary(t, testenv.Binary(t, "./cmd/holdfast-sink-s3"), sinktest.Options{
		Config: config,
		Env:    []string{"AWS_EC2_METADATA_DISABLED=true"},
		ReadBack: func(ctx context.Context) (values [][]byte, err error) {
			objects, err := store.read(ctx)
			for _, data := range objects {
				more, err := envelopeValues(data)
				if err != nil {
					return nil, err
				}
				values = append(values, more...)
			}
			return values, err
		},
	})
}

func envelopeValues(data string) (values [][]byte, err error) {
	for line := range strings.Lines(data) {
		var envelope struct {
			Value  json.RawMessage `json:"value"`
			Binary []byte          `json:"value_base64"`
		}
		if err := json.Unmarshal([]byte(line), &envelope); err != nil {
			return nil, err
		}
		var text *string
		switch {
		case envelope.Binary != nil:
			values = append(values, envelope.Binary)
		case json.Unmarshal(envelope.Value, &text) != nil:
			values = append(values, envelope.Value)
		case text == nil:
			values = append(values, nil)
		default:
			values = append(values, []byte(*text))
		}
	}
	return values, nil
}
