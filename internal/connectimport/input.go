package connectimport

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/charmap"

	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/options/textfile"
)

// MaxSize is the most bytes that Convert takes.
const MaxSize = 1 << 20

func readSettings(data []byte) (map[string]string, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxSize>>20)
	}
	text := textfile.UnixLines(textfile.Decode(data))
	if start := strings.TrimSpace(text); strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") {
		return readJSON(text)
	}
	if classInJSON.MatchString(text) {
		return nil, errors.New("it looks like JSON with something before it; remove all that stands outside the braces")
	}
	return readProperties(text)
}

var classInJSON = regexp.MustCompile(`(?m)^[^#!=\n]*"connector\.class"\s*:`)

// An escaped backslash is matched too, so that it cannot start a pair.
var surrogatePair = regexp.MustCompile(`\\\\|\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})`)

func readProperties(text string) (map[string]string, error) {
	if !utf8.ValidString(text) {
		// Java's own encoding for these files, in which any byte is valid.
		text, _ = charmap.ISO8859_1.NewDecoder().String(text)
	}
	// The library would read each half of a pair as a character of its own.
	text = surrogatePair.ReplaceAllStringFunc(text, func(escape string) string {
		var char string
		if escape == `\\` || json.Unmarshal([]byte(`"`+escape+`"`), &char) != nil {
			return escape
		}
		return char
	})
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes([]byte(text + "\n"))
	if err != nil {
		// The rest of the library's message may quote a value.
		line := regexp.MustCompile(`Line (\d+)`).FindString(err.Error())
		return nil, fmt.Errorf(`%s: not valid .properties; each line needs a key, and a backslash before u is written \\`, strings.ToLower(line))
	}
	return loaded.Map(), nil
}

func readJSON(text string) (map[string]string, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("it is not valid UTF-8; save it as UTF-8")
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var root any
	if err := decoder.Decode(&root); err != nil {
		offset := int64(len(text))
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			offset = syntax.Offset - 1
		}
		return nil, fmt.Errorf("line %d: not valid JSON: %w; JSON has no comments, single quotes or trailing commas", 1+strings.Count(text[:offset], "\n"), err)
	}
	object, ok := root.(map[string]any)
	if _, err := decoder.Token(); !ok || !errors.Is(err, io.EOF) {
		return nil, errors.New("it must be one JSON object and nothing else; import one connector at a time")
	}
	if inner, wrapped := object["config"].(map[string]any); wrapped {
		// The REST API adds these to its answer; they are state, not settings.
		for _, key := range []string{"config", "tasks", "type"} {
			delete(object, key)
		}
		maps.Copy(object, inner)
	}
	settings := map[string]string{}
	for _, key := range sortedKeys(object) {
		if settings[key], ok = settingText(object[key]); !ok {
			return nil, fmt.Errorf(`%.100q holds an object; give one connector, as {"name": ..., "config": {...}} or its config alone`, key)
		}
	}
	return settings, nil
}

func settingText(value any) (string, bool) {
	switch value := value.(type) {
	case nil:
		return "", true
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			var ok bool
			if items[i], ok = options.Text(item); !ok {
				return "", false
			}
		}
		return strings.Join(items, ","), true
	}
	return options.Text(value)
}
