package sinktest_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/plugins/serve"
	"github.com/holdfast-sink/holdfast/plugins/sinktest"
)

func TestMain(m *testing.M) {
	if os.Getenv("HOLDFAST_PLUGIN") != "" {
		if os.Getenv("IN_PIECES") != "" {
			serve.Main(piecePlugin)
		}
		serve.Main(folderPlugin)
	}
	os.Exit(m.Run())
}

type folderConfig struct {
	Dir   string `yaml:"dir" required:"true"`
	Quirk string `yaml:"quirk"`
}

func (c folderConfig) Validate() error {
	if strings.Contains(c.Dir, "\x00") && os.Getenv("FRAGILE_CONFIG") != "" {
		panic("cannot parse the folder")
	}
	return nil
}

// folderPlugin writes a file for each batch, in the format of sinktest.Command.
var folderPlugin = connectors.Plugin[folderConfig]{
	Name: "folder", Idempotent: true,
	Open: func(_ context.Context, config folderConfig) (connectors.Sink, error) {
		return &folderSink{folderConfig: config}, nil
	},
}

type folderSink struct {
	folderConfig
	mu     sync.Mutex
	shared []byte
}

func (s *folderSink) Close() error {
	if s.Quirk == "fails to close" {
		return errors.New("flush failed")
	}
	return nil
}

func (s *folderSink) Write(ctx context.Context, batch *connectors.Batch) error {
	if err := s.awaitDestination(ctx); err != nil {
		return err
	}
	name := filepath.Join(s.Dir, batch.ID+".jsonl")
	if _, err := os.Stat(name); err == nil && s.Quirk == "forgets its rejections" {
		return nil
	}
	if s.refuses(name) {
		return connectors.Reject(errors.New("closed"))
	}
	content, refusal := s.encode(batch)

	switch s.Quirk {
	case "names files by their last offset":
		name = filepath.Join(s.Dir, fmt.Sprint(batch.Records[len(batch.Records)-1].Offset, ".jsonl"))
	case "acknowledges before writing":
		time.AfterFunc(time.Hour, func() { _ = s.store(name, content) })
		return nil
	case "falsely idempotent":
		name = filepath.Join(s.Dir, fmt.Sprint(time.Now().UnixNano(), batch.ID, ".jsonl"))
	case "unsafe concurrently":
		s.mu.Lock()
		s.shared = content
		s.mu.Unlock()
		time.Sleep(20 * time.Millisecond)
		s.mu.Lock()
		content = s.shared
		s.mu.Unlock()
	}
	return errors.Join(s.store(name, content), refusal)
}

func (s *folderSink) refuses(name string) bool {
	_, open := os.Stat(filepath.Join(s.Dir, "refusing"))
	if open == nil && s.Quirk == "remembers an outage" {
		_ = os.WriteFile(name+".refused", nil, 0o600)
	}
	_, fresh := os.Stat(name + ".refused")
	return open == nil || fresh == nil
}

func (s *folderSink) awaitDestination(ctx context.Context) error {
	for {
		if _, err := os.Stat(filepath.Join(s.Dir, "stalled")); err != nil {
			return nil //nolint:nilerr // no file, no stall
		}
		switch {
		case ctx.Err() == nil || s.Quirk == "ignores cancellation":
			time.Sleep(5 * time.Millisecond)
		case s.Quirk == "rejects on a timeout":
			return connectors.Reject(ctx.Err())
		default:
			return ctx.Err()
		}
	}
}

func (s *folderSink) encode(batch *connectors.Batch) (content []byte, refusal error) {
	for i, record := range batch.Records {
		value := record.Value
		switch binary := !utf8.Valid(value); {
		case !record.ValueJSON && (s.Quirk == "takes only objects" || s.Quirk == "forgets its rejections"):
			batch.Mark(i, connectors.Reject(errors.New("not an object")))
			continue
		case binary && s.Quirk == "rejects what it wrote":
			refusal = connectors.Reject(errors.New("not text"))
			continue
		case binary && s.Quirk == "crashes on binary":
			panic("not text")
		case binary && s.Quirk == "drops binary", value == nil && s.Quirk == "drops tombstones":
			continue
		case value == nil && s.Quirk == "merges null with empty":
			value = []byte{}
		case s.Quirk == "rounds numbers":
			value = bytes.Replace(value, []byte("740993,"), []byte("740992,"), 1)
		}
		if !record.ValueJSON {
			value, _ = json.Marshal(value)
		}
		content = append(append(content, value...), '\n')
	}
	return content, refusal
}

func (s *folderSink) store(name string, content []byte) error {
	draft, err := os.CreateTemp(s.Dir, ".draft")
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	return errors.Join(err, draft.Close(), os.Rename(draft.Name(), name))
}

func folderOptions(t *testing.T, quirk string) sinktest.Options {
	dir := t.TempDir()
	return sinktest.Options{
		Config:   map[string]any{"dir": dir, "quirk": quirk},
		ReadBack: sinktest.Command(fmt.Sprintf(`find '%s' -name '*.jsonl' -exec cat {} +`, dir)),
		Stall:    flagFile(dir + "/stalled"),
		Refuse:   flagFile(dir + "/refusing"),
	}
}

func flagFile(path string) func() (remove func()) {
	return func() func() {
		_ = os.WriteFile(path, nil, 0o600)
		return func() { _ = os.Remove(path) }
	}
}

func self() string {
	path, _ := os.Executable()
	return path
}

func TestASoundBinaryPassesEveryCheck(t *testing.T) {
	t.Parallel()
	results := sinktest.Check(t.Context(), self(), folderOptions(t, ""))
	for _, result := range results {
		if result.Verdict != sinktest.Passed {
			t.Errorf("%+v", result)
		}
	}
	if len(results) != 16 {
		t.Errorf("%d checks ran", len(results))
	}
}

func TestASinkThatTakesOnlyObjectsPasses(t *testing.T) {
	t.Parallel()
	sinktest.Plugin(t, folderPlugin, folderOptions(t, "takes only objects"))
}

func TestBrokenSinksFail(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for _, broken := range []struct{ quirk, check, reason string }{
		{"ignores cancellation", "cancellation", "hung"},
		{"rejects on a timeout", "cancellation", "must soon ask for a retry"},
		{"acknowledges before writing", "durability", "100 of 100 acknowledged records are missing"},
		{"merges null with empty", "null_and_empty", "stored as an empty one"},
		{"drops tombstones", "null_and_empty", "did not delete its key"},
		{"falsely idempotent", "idempotence", "6 times"},
		{"forgets its rejections", "idempotence", "same rejections"},
		{"remembers an outage", "mended_destination", "judged afresh"},
		{"names files by their last offset", "witness", "4 of 5 acknowledged records are missing"},
		{"crashes on binary", "binary_data", "panic: not text"},
		{"drops binary", "binary_data", "a binary value was acknowledged"},
		{"rejects what it wrote", "mixed_batch", "rejected, but is in the destination"},
		{"unsafe concurrently", "concurrent_writes", "missing"},
		{"rounds numbers", "write", "altered"},
		{"fails to close", "shutdown", "flush failed"},
		{"crashes on a bad config", "config", "cannot parse the folder"},
	} {
		all.Go(func() {
			options := folderOptions(t, broken.quirk)
			if broken.check == "config" {
				options.Env = []string{"FRAGILE_CONFIG=1"}
			}
			result := sinktest.CheckOne(t.Context(), self(), options, broken.check)
			if result.Verdict != sinktest.Failed || !strings.Contains(result.Reason, broken.reason) {
				t.Errorf("a sink that %s: %+v", broken.quirk, result)
			}
		})
	}
	all.Wait()
}

func TestChecksThatCannotRunAreSkipped(t *testing.T) {
	options := folderOptions(t, "")
	options.ReadBack = nil
	for _, check := range []string{"durability", "idempotence"} {
		if result := sinktest.CheckOne(t.Context(), self(), options, check); result.Verdict != sinktest.Skipped {
			t.Errorf("with no way to read back: %+v", result)
		}
	}
	results := sinktest.Check(t.Context(), filepath.Join(t.TempDir(), "absent"), options)
	if results[0].Verdict != sinktest.Failed || results[1].Verdict != sinktest.Skipped {
		t.Errorf("with no binary: %+v", results)
	}
}

func TestCommand(t *testing.T) {
	got, err := sinktest.Command(`printf '{"id":"a"}\r\nnull\n\n""\n"AP8="'`)(t.Context())
	if diff := cmp.Diff([][]byte{[]byte(`{"id":"a"}`), nil, {}, {0, 255}}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	for command, want := range map[string]string{"echo null; echo text": "line 2", "echo no table >&2; exit 4": "no table"} {
		if _, err := sinktest.Command(command)(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", command, err)
		}
	}
}
