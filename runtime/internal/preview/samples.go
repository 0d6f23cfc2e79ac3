package preview

import (
	"encoding/binary"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/options/textfile"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// startOfClock is when a file's first record arrives. It is fixed, so that a case gives the same result on any day.
var startOfClock = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

var (
	inputKeys   = slices.Concat(recordKeys, []string{"expect", "error", "wait"})
	integerBits = map[string]int{"int16": 16, "int32": 32, "int64": 64}
)

type inputSettings struct {
	Wait   time.Duration `yaml:"wait" min:"0s" max:"87600h"`
	Expect string        `yaml:"expect" enum:"dropped,repeat,dead_letter"`
	Error  string        `yaml:"error"`
}

// sampler turns a file's records into what Kafka would hold.
type sampler struct {
	*document
	subject *Subject
	sample  Sample
	clock   time.Time
	next    map[connectors.TopicPartition]int64
	// decodedOn and encodedOn have a line on which a side in a registry's format is given in that way.
	decodedOn, encodedOn map[string]int
}

func (s *Subject) newSampler(d *document) *sampler {
	return &sampler{
		document: d, subject: s, clock: startOfClock,
		next: map[connectors.TopicPartition]int64{}, decodedOn: map[string]int{}, encodedOn: map[string]int{},
	}
}

// ReadSamples reads a list of records from a YAML file, values from a JSON file, and a value
// from each line of any other. A mistake in the file is reported as [config.Errors].
func (s *Subject) ReadSamples(path string) (Sample, error) {
	data, err := textfile.Read(path, maxBytes)
	if err != nil {
		return Sample{}, err
	}
	r := s.newSampler(&document{file: path})
	switch strings.ToLower(filepath.Ext(path)) {
	case ".yaml", ".yml":
		if root := r.parse(data); root != nil {
			r.readRecords(r.visit(root, 0), "a YAML file of samples")
		}
	case ".json":
		r.readJSON(textfile.UnixLines(textfile.Decode(data)))
	default:
		r.readLines(textfile.UnixLines(textfile.Decode(data)))
	}
	if len(r.sample.Inputs) == 0 && r.err() == nil {
		r.fail(1, "the file has no records")
	}
	r.sample.Encoded = Sides{Key: r.encodedOn["key"] > 0, Value: r.encodedOn["value"] > 0}
	return r.sample, r.err()
}

func (r *sampler) readLines(text string) {
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) != "" {
			r.addValue(i+1, []byte(line))
		}
	}
}

// readJSON takes the elements of a lone array, or else the values that follow each other.
func (r *sampler) readJSON(text string) {
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true))
	inArray := decoder.PeekKind() == '[' && jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true))
	if inArray {
		_, _ = decoder.ReadToken() // it is the bracket
	}
	for line, counted := 1, 0; !inArray || decoder.PeekKind() != ']'; {
		value, err := decoder.ReadValue()
		start := int(decoder.InputOffset()) - len(value)
		if malformed, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			start, err = int(malformed.ByteOffset), malformed.Err
		}
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			r.fail(line, "not valid JSON: %v; to try malformed values, put one on each line of a .jsonl file", err)
			return
		}
		value = value.Clone()
		_ = value.Compact() // it was just read
		r.addValue(line, value)
	}
}

func (r *sampler) addValue(line int, text []byte) {
	r.add(&written{line: line, value: &payload{line: line, json: text, bytes: text}}, inputSettings{})
}

func (r *sampler) readRecords(list *yaml.Node, what string) {
	for _, item := range r.list(list, what) {
		fields := r.fields(item, "a record", inputKeys...)
		settings := decodeFields[inputSettings](r.document, fields)
		switch {
		case fields == nil:
		case fields["wait"] == nil:
			r.add(r.record(item.Line, fields), settings)
		case len(fields) > 1:
			r.fail(fields["wait"].Line, "wait must be an item of its own, between two records")
		case r.clock.Sub(startOfClock) > 100*8760*time.Hour:
			r.fail(item.Line, "the waits add up to more than 100 years")
		default:
			r.clock = r.clock.Add(settings.Wait)
		}
	}
}

func (r *sampler) add(w *written, settings inputSettings) {
	c := &r.subject.Connector
	switch {
	case len(r.sample.Inputs) == MaxRecords:
		r.fail(1, "there are more than %d records; keep fewer", MaxRecords)
		return
	case w.value == nil:
		r.fail(w.line, "the record has no value; write value: null for a tombstone")
	case settings.Error != "" && Fate(settings.Expect) != DeadLetter:
		r.fail(w.fields["error"].Line, "error needs expect: dead_letter beside it")
	}
	at := connectors.TopicPartition{Topic: r.topicOf(w), Partition: w.Partition}
	if !w.has("offset") {
		w.Offset = r.next[at]
	} else if w.Offset < r.next[at] {
		r.fail(w.fields["offset"].Line, "offset must be at least %d, as a partition's offsets rise", r.next[at])
	}
	if r.next[at] = w.Offset + 1; !w.has("timestamp") {
		w.timestamp = wire.Time(r.clock.UnixMilli())
	}
	r.sample.Inputs = append(r.sample.Inputs, Input{
		Record: connectors.Record{
			Topic: at.Topic, SourceTopic: at.Topic, Partition: at.Partition, Offset: w.Offset, Timestamp: w.timestamp,
			Key: r.encode(w.key, "key", c.Key), Value: r.encode(w.value, "value", c.Value), Headers: w.headers,
		},
		Arrives: r.clock, Line: w.line, expect: Fate(settings.Expect), expectError: settings.Error,
	})
}

func (r *sampler) topicOf(w *written) string {
	c := &r.subject.Connector
	switch {
	case !w.has("topic") && len(c.Topics) > 0:
		return c.Topics[0]
	case !w.has("topic"):
		return c.Name
	case len(w.Topic) > wire.MaxTopicLen:
		r.fail(w.fields["topic"].Line, "topic is longer than Kafka allows")
	case c.TopicsRegex == "" && !slices.Contains(c.Topics, w.Topic), c.TopicsRegex != "" && !r.subject.pattern().MatchString(w.Topic):
		r.fail(w.fields["topic"].Line, "the connector does not read the topic %.80q%s", w.Topic, options.DidYouMean(w.Topic, c.Topics))
	}
	return w.Topic
}

// pattern is topics_regex, which the config has checked.
func (s *Subject) pattern() *regexp.Regexp {
	if s.regex == nil {
		s.regex = regexp.MustCompile("^(?:" + s.Connector.TopicsRegex + ")$")
	}
	return s.regex
}

// encode returns the bytes that a side has in Kafka or, for a registry's format, perhaps its decoded JSON.
func (r *sampler) encode(p *payload, side string, format config.Format) []byte {
	if p == nil || p.bytes == nil {
		return nil
	}
	name := r.subject.builtIn(format)
	if isRegistered(name) {
		r.noteForm(p, side, name)
	}
	switch bits := integerBits[name]; {
	case p.json == nil:
	case bits > 0:
		number, err := strconv.ParseInt(string(p.bytes), 10, bits)
		if err != nil {
			r.fail(p.line, "the %[1]s must be a whole number that fits %[2]s; give other bytes as %[1]s_base64", side, name)
		}
		return binary.BigEndian.AppendUint64(nil, uint64(number))[8-bits/8:]
	case name == "json" || name == "connect_json" || isRegistered(name):
		if rawjson.IsString(p.json) && rawjson.IsObject(p.bytes) && jsontext.Value(p.bytes).IsValid() {
			r.fail(p.line, "the %[1]s is a string that holds JSON; remove the quotes around it, or give the very bytes as %[1]s_text", side)
		}
		return p.json
	}
	return p.bytes
}

// noteForm refuses to mix decoded and encoded input, as one decoder reads all of a side.
func (r *sampler) noteForm(p *payload, side, format string) {
	if p.json != nil {
		r.decodedOn[side] = p.line
	} else {
		r.encodedOn[side] = p.line
	}
	switch {
	case p.json == nil && r.subject.Registry == nil:
		r.fail(p.line, "%s bytes need the schema registry, which a test does not use; give the decoded form as %s", format, side)
	case r.decodedOn[side] > 0 && r.encodedOn[side] > 0:
		r.fail(p.line, "line %d gives a %s decoded, and line %d gives one as %s bytes; use one way in a file", r.decodedOn[side], side, r.encodedOn[side], format)
	}
}
