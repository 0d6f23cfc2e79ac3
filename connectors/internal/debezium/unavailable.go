package debezium

import (
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// StandIns are the values that Debezium sends for a large one that did not change, in each
// type that has one.
type StandIns struct {
	forms             map[string]bool
	shortest, longest int
}

// NewStandIns takes the connector's unavailable.value.placeholder.
func NewStandIns(placeholder string) StandIns {
	quoted := func(text string) string { return string(rawjson.AppendString(nil, text)) }
	text, binary := quoted(placeholder), quoted(base64.StdEncoding.EncodeToString([]byte(placeholder)))
	hstore := "{" + text + ":" + text + "}"
	var numbers []string
	for _, b := range []byte(placeholder) {
		numbers = append(numbers, strconv.Itoa(int(int8(b))))
	}
	id := md5.Sum([]byte(placeholder)) // as Java's UUID.nameUUIDFromBytes
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	uuid := fmt.Sprintf(`"%x-%x-%x-%x-%x"`, id[:4], id[4:6], id[6:8], id[8:10], id[10:])

	s := StandIns{forms: make(map[string]bool), shortest: len(text)}
	for _, form := range []string{text, binary, hstore, quoted(hstore), "[" + text + "]", "[" + binary + "]", "[" + uuid + "]", "[" + strings.Join(numbers, ",") + "]"} {
		s.forms[form], s.shortest, s.longest = true, min(s.shortest, len(form)), max(s.longest, len(form))
	}
	return s
}

// Has reports whether one of an event's values is a stand-in. Snapshots and MySQL have none.
func (s StandIns) Has(e *Event, value []byte) bool {
	return s.shortest <= len(value) && len(value) <= s.longest && (e.Op == Update || e.Op == Create) && s.forms[string(value)] && !e.Source.IsMySQL()
}
