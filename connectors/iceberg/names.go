package iceberg

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/catalog"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
	"github.com/holdfast-sink/holdfast/internal/timezone"
)

// maxName is the longest folder name, which is what catalogs make of a table's name.
const maxName = 255

// namer gives each record its table. Each level of the name is a template of
// its own, so that a dot in a record's text cannot choose another namespace.
type namer struct {
	levels []*template.Template
	// chosen says that a record's own content names its table.
	chosen bool
}

func newNamer(text, timeZone string) (*namer, error) {
	zone, err := timezone.Load(timeZone)
	if err != nil {
		return nil, fmt.Errorf("time_zone: %w", err)
	}
	parts := splitLevels(text)
	if len(parts) < 2 {
		return nil, errors.New("table: write it as namespace.name, such as lake.orders or lake.{topic}")
	}
	n := &namer{}
	for i, part := range parts {
		level, err := template.ParseName(part, "table", false)
		if err == nil && (part == "" || level.Literals() != "") {
			err = checkLevel(level.Literals(), i == len(parts)-1)
		}
		if err != nil {
			return nil, fmt.Errorf("table: %w", err)
		}
		n.levels, n.chosen = append(n.levels, level.In(zone)), n.chosen || level.Uses(template.Field)
	}
	return n, nil
}

// splitLevels cuts at the dots that are outside any placeholder.
func splitLevels(text string) (levels []string) {
	start, inside := 0, false
	for at, char := range text {
		if inside = char == '{' || inside && char != '}'; char == '.' && !inside {
			levels, start = append(levels, text[start:at]), at+1
		}
	}
	return append(levels, text[start:])
}

// checkLevel is strict, because catalogs put names into paths as they are.
func checkLevel(level string, isTable bool) error {
	switch {
	case level == "" || len(level) > maxName:
		return fmt.Errorf("a name must have 1 to %d bytes, and %.80q has %d", maxName, level, len(level))
	case level[0] == '.' || !isTable && strings.Contains(level, "."):
		return fmt.Errorf("%q has a dot, which may stand only within a table's own name", level)
	case strings.ContainsFunc(level, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M, unicode.Nd) && !strings.ContainsRune("_-.", r)
	}):
		return fmt.Errorf("the name %q may hold only letters, digits, _ and -", level)
	}
	return nil
}

// appendKey adds the record's table as text, with each level behind its length.
func (n *namer) appendKey(key []byte, r *connectors.Record) ([]byte, error) {
	for i, level := range n.levels {
		start := len(key) + 1
		var err error
		if key, err = level.Append(append(key, 0), r, template.Scope{}); err != nil {
			return key, err
		}
		if len(key)-start > maxName {
			return key, checkLevel(string(key[start:]), i == len(n.levels)-1)
		}
		key[start-1] = byte(len(key) - start)
	}
	return key, nil
}

// parseKey returns the name that appendKey wrote, or says why no table can have it.
func parseKey(key string) (name catalog.Name, err error) {
	for key != "" {
		end := 1 + int(key[0])
		if err := checkLevel(key[1:end], end == len(key)); err != nil {
			return nil, err
		}
		name, key = append(name, key[1:end]), key[end:]
	}
	return name, nil
}
