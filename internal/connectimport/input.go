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

// MaxSize is the most bytes that Read takes. It holds a cluster of several thousand connectors.
const MaxSize = 32 << 20

// definition is one connector as it was written.
type definition struct {
	file     string
	settings map[string]string
	// worker is its worker's settings, if the same file has them.
	worker           map[string]string
	paused, isSource bool
	// problem is why its settings could not be read.
	problem error
}

func readDefinitions(data []byte) ([]definition, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxSize>>20)
	}
	text := decodeText(data)
	start := strings.TrimSpace(text)
	switch {
	case strings.HasPrefix(start, "{") || strings.HasPrefix(start, "["):
		return readJSON(text)
	case kindInYAML.MatchString(text):
		return readYAML(text)
	case curlCommand.MatchString(text):
		return readCurl(text)
	case classInJSON.MatchString(text):
		return nil, errors.New("it looks like JSON with something before it; remove all that stands outside the braces")
	}
	settings, err := readProperties(text)
	if settings["bootstrap.servers"] == "" {
		return []definition{{settings: settings}}, err
	}
	// A worker's file and a connector's, one after the other.
	worker := map[string]string{}
	for key, value := range settings {
		if isWorkersOnly(key) {
			worker[key] = value
			delete(settings, key)
		}
	}
	return []definition{{settings: settings, worker: worker}}, err
}

func decodeText(data []byte) string { return textfile.UnixLines(textfile.Decode(data)) }

var (
	curlCommand = regexp.MustCompile(`(?s)\A(?:\s*#[^\n]*\n)*\s*curl\s([^{]*)'\s*(\{[^']*\})\s*'([^{]*)\z`)
	configRoute = regexp.MustCompile(`/connectors/([\w.-]+)/config\b`)
)

// readCurl takes one command with its JSON in single quotes, inside which a shell changes nothing.
func readCurl(text string) ([]definition, error) {
	parts := curlCommand.FindStringSubmatch(text)
	found, err := readJSON(parts[2])
	if route := configRoute.FindStringSubmatch(parts[1] + parts[3]); route != nil && err == nil {
		found[0].settings["name"] = route[1]
	}
	return found, err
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

func readJSON(text string) ([]definition, error) {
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
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("it must be one JSON object or list and nothing else; put several connectors in a list")
	}
	return definitionsIn([]any{root})
}

// definitionsIn finds the connectors in decoded JSON or YAML documents.
func definitionsIn(documents []any) (found []definition, err error) {
	var objects []map[string]any
	for _, document := range documents {
		object, _ := document.(map[string]any)
		items, isList := document.([]any)
		if !isList {
			if items, isList = object["items"].([]any); !isList {
				items = []any{document}
			}
		}
		for _, item := range items {
			if object, isObject := item.(map[string]any); isObject {
				objects = append(objects, object)
			} else if item != nil {
				return nil, errors.New("it holds no settings; for a cluster, save the answer of /connectors?expand=info&expand=status")
			}
		}
	}
	for _, object := range objects {
		switch {
		case object["kind"] == "KafkaConnector":
			found = append(found, strimziConnector(object, objects))
		case object["kind"] != nil && object["apiVersion"] != nil:
		case isCluster(object):
			for _, name := range sortedKeys(object) {
				found = append(found, clusterMember(name, object[name]))
			}
		default:
			found = append(found, restConnector(object))
		}
	}
	if len(found) == 0 {
		return nil, errors.New("it holds no connector; give a KafkaConnector, or a connector's .properties or JSON")
	}
	return found, nil
}

// isCluster recognises the answer of /connectors?expand=.
func isCluster(object map[string]any) bool {
	for _, member := range object {
		if at(member, "info") != nil || at(member, "status") != nil {
			return true
		}
	}
	return false
}

func clusterMember(name string, member any) definition {
	info, ok := at(member, "info").(map[string]any)
	if !ok {
		return definition{settings: map[string]string{"name": name}, problem: errors.New("its settings are not there; save the answer of /connectors?expand=info&expand=status")}
	}
	d := restConnector(info)
	d.settings["name"] = name
	d.paused = isPaused(at(member, "status", "connector", "state"))
	return d
}

// restConnector reads {"name": ..., "config": {...}}, or the config alone.
func restConnector(object map[string]any) definition {
	var d definition
	if inner, wrapped := object["config"].(map[string]any); wrapped {
		d.isSource, d.paused = object["type"] == "source", isPaused(object["initial_state"])
		// These are state, not settings.
		for _, key := range []string{"config", "tasks", "type", "initial_state"} {
			delete(object, key)
		}
		maps.Copy(object, inner)
	}
	d.settings, d.problem = settingsOf(object)
	return d
}

func isPaused(state any) bool {
	text, _ := state.(string)
	return strings.EqualFold(text, "paused") || strings.EqualFold(text, "stopped")
}

// at follows keys into nested objects, and returns nil if one is missing.
func at(value any, keys ...string) any {
	for _, key := range keys {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

func settingsOf(config any) (settings map[string]string, err error) {
	object, _ := config.(map[string]any)
	settings = map[string]string{}
	for _, key := range sortedKeys(object) {
		var ok bool
		if settings[key], ok = settingText(object[key]); !ok && err == nil {
			err = fmt.Errorf(`%.100q holds an object, and a setting is text; give {"name": ..., "config": {...}}, or the config alone`, key)
		}
	}
	return settings, err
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
