package opensearch

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/merged"
)

// maxIDBytes is the cluster's limit. One longer id fails a whole request.
const maxIDBytes = 512

// neverMet is a condition that no document meets. The cluster checks it after the pipeline and the
// mapping, so a witness is judged by those and then refused as a conflict, with nothing stored.
const neverMet = `,"if_seq_no":9007199254740991,"if_primary_term":1`

var (
	errTombstone = connectors.Reject(errors.New("the value is null; set tombstones to delete or ignore"))
	errNotObject = connectors.Reject(errors.New("the value is not a JSON object; set value.format, or wrap it in a field with a transform"))
	errNoKey     = connectors.Reject(errors.New("the key is null or empty, and id is key"))
	errBinaryKey = connectors.Reject(errors.New("the key is not UTF-8 text, so it cannot be an id; set key.format"))
)

// action is one record's lines in a bulk request.
type action struct {
	record     int
	start, end int
	// The quoted id lies between these.
	idStart, idEnd     int
	version            version
	isDelete, isUpdate bool
}

// actions is a batch in the bulk API's format.
type actions struct {
	config  *Config
	index   indexTemplate
	witness bool
	list    []action
	lines   []byte
	// schemas holds the first schema for each index, under create_mappings.
	schemas map[string]*connectors.Schema

	versioner       versioner
	name, validName []byte
	id              []byte
}

// encode marks the records that cannot be sent.
func encode(config *Config, index indexTemplate, batch *connectors.Batch) (*actions, error) {
	const metadataBytes = 160
	size := 0
	for i := range batch.Records {
		size += len(batch.Records[i].Value) + metadataBytes
	}
	// Not pooled: net/http may still read a body after the answer has come.
	a := &actions{config: config, index: index, witness: batch.Witness, list: make([]action, 0, len(batch.Records)), lines: make([]byte, 0, size)}
	if config.CreateMappings && !batch.Witness {
		a.schemas = map[string]*connectors.Schema{}
	}
	if config.ID == idFromKey {
		a.versioner.logs = batch.Logs
	}
	for i := range batch.Records {
		start := len(a.lines)
		if err := a.add(i, &batch.Records[i]); err != nil {
			if classOf(err) != connectors.ClassReject {
				return nil, err
			}
			a.lines = a.lines[:start]
			batch.Mark(i, err)
		}
	}
	return a, nil
}

func (a *actions) add(index int, record *connectors.Record) (err error) {
	next := action{record: index, start: len(a.lines), isDelete: isNull(record)}
	verb := `{"index":{"_index":`
	switch {
	case next.isDelete && a.config.tombstonePolicy() == policyIgnore:
		return nil
	case next.isDelete && a.config.tombstonePolicy() == policyReject:
		return errTombstone
	case next.isDelete:
		verb = `{"delete":{"_index":`
	case a.config.DataStream:
		verb = `{"create":{"_index":`
	case a.config.Mode == modeUpdate && !a.witness: // an update cannot take a witness's condition
		verb, next.isUpdate = `{"update":{"_index":`, true
	}
	if err := a.makeName(record); err != nil {
		return err
	}
	if err := a.makeID(record); err != nil {
		return err
	}
	a.lines, _ = jsontext.AppendQuote(append(a.lines, verb...), a.name)
	a.lines = append(a.lines, `,"_id":`...)
	next.idStart = len(a.lines)
	a.lines, _ = jsontext.AppendQuote(a.lines, a.id)
	next.idEnd = len(a.lines)
	switch {
	case a.config.DataStream:
	case a.witness:
		a.lines = append(a.lines, neverMet...)
	case a.config.Versioning != noVersioning:
		if next.version, err = a.versioner.versionOf(record); err != nil {
			return err
		}
		// With gte a replay is written again. A conflict with its own first try
		// would not show that the first try became durable.
		a.lines = strconv.AppendInt(append(a.lines, `,"version_type":"external_gte","version":`...), next.version.number(), 10)
	}
	a.lines = append(a.lines, "}}\n"...)
	if !next.isDelete {
		if err := a.addDocument(record, next.isUpdate); err != nil {
			return err
		}
	}
	next.end = len(a.lines)
	a.list = append(a.list, next)
	return nil
}

// isNull includes a null that was encoded, as some converters write a tombstone.
func isNull(record *connectors.Record) bool {
	return record.Value == nil || record.ValueJSON && string(record.Value) == "null"
}

func (a *actions) makeName(record *connectors.Record) (err error) {
	if a.name, err = a.index.appendName(a.name[:0], record); err != nil {
		return connectors.Reject(err)
	}
	if len(a.name) == 0 || !bytes.Equal(a.name, a.validName) {
		if err := a.index.checkName(a.name); err != nil && a.index.byField() {
			return connectors.Reject(fmt.Errorf("the record's index: %w", err))
		} else if err != nil {
			// Every record of the topic would fail, so the config is at fault.
			return connectors.Fatal(fmt.Errorf("index: %w", err))
		}
		a.validName = append(a.validName[:0], a.name...)
	}
	return nil
}

func (a *actions) makeID(record *connectors.Record) (err error) {
	switch key := record.Key; {
	case a.config.ID != idFromKey:
		a.id = append(a.id[:0], record.SourceTopic...)
		a.id = strconv.AppendInt(append(a.id, '+'), int64(record.Partition), 10)
		a.id = strconv.AppendInt(append(a.id, '+'), record.Offset, 10)
		if a.config.DataStream || merged.Is(*record) {
			// A data stream ignores an id that it has. After a reset, or in a topic
			// that was made again, the same offset may hold another document. And after
			// a crash, part of a merged group could replace the whole at the same offset.
			a.id = fmt.Appendf(a.id, "+%016x", xxh3.HashSeed(record.Value, uint64(record.Timestamp.UnixMilli())))
		}
	case record.KeyJSON && string(key) == "null":
		return errNoKey
	case record.KeyJSON && bytes.HasPrefix(key, []byte(`"`)):
		a.id, err = jsontext.AppendUnquote(a.id[:0], key)
	default:
		a.id = append(a.id[:0], key...)
	}
	switch {
	case err != nil || !utf8.Valid(a.id):
		return errBinaryKey
	case len(a.id) == 0:
		return errNoKey
	case len(a.id) > maxIDBytes:
		return connectors.Reject(fmt.Errorf("the key has %d bytes, and an id may have %d; shorten it with a transform", len(a.id), maxIDBytes))
	}
	return nil
}

// addDocument writes the value on one line: a line break would start an action.
func (a *actions) addDocument(record *connectors.Record, isUpdate bool) (err error) {
	value := bytes.TrimLeft(record.Value, " \t\r\n")
	if len(value) == 0 || value[0] != '{' {
		return errNotObject
	}
	if isUpdate {
		// A repeat that was skipped as changing nothing would not show that the first try became durable.
		a.lines = append(a.lines, `{"doc_as_upsert":true,"detect_noop":false,"doc":`...)
	}
	if record.ValueJSON && bytes.IndexByte(value, '\n') < 0 {
		a.lines = append(a.lines, value...)
	} else if a.lines, err = jsontext.AppendFormat(a.lines, value, jsontext.PreserveRawStrings(true)); err != nil {
		return connectors.Reject(fmt.Errorf("the value is not valid JSON: %w", err))
	}
	if isUpdate {
		a.lines = append(a.lines, '}')
	}
	if schema := record.ValueSchema; a.schemas != nil && schema != nil && schema.Type == connectors.TypeStruct && a.schemas[string(a.name)] == nil {
		a.schemas[string(a.name)] = schema
	}
	a.lines = append(a.lines, '\n')
	return nil
}

// firstRequest returns as many of the actions as fit in one request, and at least one.
func firstRequest(list []action, maxBytes int) []action {
	const maxActions = 10_000
	count := 1
	for count < min(len(list), maxActions) && list[count].end-list[0].start <= maxBytes {
		count++
	}
	return list[:count]
}
