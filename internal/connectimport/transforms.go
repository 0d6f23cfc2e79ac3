package connectimport

import (
	"regexp"
	"strings"
)

// smt is one of Connect's transforms, whose settings start with prefix.
type smt struct {
	*converter
	prefix, side string
}

func (c *converter) convertTransforms() {
	for _, alias := range c.list("transforms") {
		prefix := "transforms." + alias + "."
		kind, side, _ := strings.Cut(simpleName(c.required(prefix+"type")), "$")
		t := smt{c, prefix, strings.ToLower(side)}
		guard, condition, guarded := t.guard()
		if !guarded {
			t.block(prefix + "predicate")
			continue
		}
		steps := t.translate(kind, c.peek(prefix+"type"))
		if steps == nil {
			t.block(prefix + "type")
		}
		for _, step := range steps {
			switch {
			case condition == nil:
			case step["drop_if"] == true && guard == "when":
				step = tree{"drop_if": condition}
			case step["drop_if"] == true:
				step = tree{"keep_if": condition}
			default:
				step[guard] = condition
			}
			if t.side == "key" {
				step["in"] = "key"
			}
			c.steps = append(c.steps, step)
		}
		if t.side != "" {
			c.need(t.side)
		}
		c.accept(prefix+"replace.null.with.default", "false")
	}
}

// block leaves a step that no worker accepts. To leave the transform out could
// write what it was there to mask or to drop.
func (t smt) block(key string) {
	t.steps = append(t.steps, tree{"not_imported": strings.TrimSuffix(t.prefix, ".")})
	t.note(key, "has no equivalent; the config does not run until its not_imported step is replaced or removed")
}

func (t smt) guard() (guard string, condition tree, ok bool) {
	alias := t.text(t.prefix + "predicate")
	if alias == "" {
		return "", nil, true
	}
	t.read["predicates"] = true
	guard = "when"
	if t.flag(t.prefix + "negate") {
		guard = "unless"
	}
	switch prefix := "predicates." + alias + "."; simpleName(t.required(prefix + "type")) {
	case "TopicNameMatches":
		return guard, tree{"topic_matches": t.pattern(prefix + "pattern")}, true
	case "HasHeaderKey":
		return guard, tree{"has_header": t.required(prefix + "name")}, true
	case "RecordIsTombstone":
		return guard, tree{"tombstone": true}, true
	default:
		t.note(prefix+"type", "has no equivalent")
		return "", nil, false
	}
}

func (c *converter) pattern(key string) string {
	pattern := c.required(key)
	if _, err := regexp.Compile(pattern); err != nil {
		c.note(key, "is not in RE2 syntax, which has no look-around or back-references; rewrite it")
	}
	return pattern
}

func one(name string, settings any) []tree { return []tree{{name: settings}} }

// translate returns nil for a transform that it cannot carry over.
func (t smt) translate(kind, class string) []tree {
	key := func(name string) string { return t.prefix + name }
	// Other makers reuse Kafka's names for transforms that do something else.
	if strings.Contains(class, ".") && !strings.HasPrefix(class, "org.apache.kafka.") && !strings.HasPrefix(class, "io.debezium.") && kind != "TombstoneHandler" {
		return nil
	}
	switch kind {
	case "Cast":
		return t.cast()
	case "DropHeaders":
		return one("drop_headers", t.list(key("headers")))
	case "ExtractField":
		return one("extract", t.extractPath())
	case "ExtractNewRecordState":
		return t.unwrapDebezium()
	case "Filter":
		if strings.HasPrefix(class, "io.debezium.") {
			return nil
		}
		return one("drop_if", true)
	case "Flatten":
		settings := tree{}
		settings.set("delimiter", t.text(key("delimiter")))
		return one("flatten", settings)
	case "HeaderFrom":
		return t.headerFrom()
	case "HoistField":
		return one("hoist", t.required(key("field")))
	case "InsertField":
		return t.insertField()
	case "InsertHeader":
		return one("insert_headers", tree{t.required(key("header")): t.text(key("value.literal"))})
	case "MaskField":
		return t.maskField()
	case "RegexRouter":
		return one("route_by_regex", tree{"pattern": t.pattern(key("regex")), "replacement": routeReplacement(t.required(key("replacement")))})
	case "ReplaceField":
		return t.replaceField()
	case "SetSchemaMetadata":
		if !t.has(key("schema.name")) {
			return []tree{}
		}
		return one("set_schema_name", t.text(key("schema.name")))
	case "TimestampConverter":
		settings := tree{"to": strings.ToLower(t.required(key("target.type")))}
		settings.set("field", fieldPath(t.text(key("field"))))
		settings.set("format", t.text(key("format")))
		settings.set("unit", t.text(key("unix.precision")))
		return one("convert_timestamp", settings)
	case "TimestampRouter":
		settings := tree{}
		settings.set("topic", strings.ReplaceAll(t.text(key("topic.format")), "${", "{"))
		settings.set("format", t.text(key("timestamp.format")))
		return one("route_by_time", settings)
	case "TombstoneHandler":
		if t.choice(key("behavior"), "warn", "ignore", "fail") == "fail" {
			return nil
		}
		return one("drop_if", tree{"tombstone": true})
	case "ValueToKey":
		t.need("value")
		t.keyReplaced = true
		return one("value_to_key", fieldPaths(t.list(key("fields"))))
	}
	return nil
}

// A Java replacement's own braces are plain text; Holdfast's name a group.
var replacementToken = regexp.MustCompile(`\\.|\$\{\w+\}|\{`)

func routeReplacement(java string) string {
	return replacementToken.ReplaceAllStringFunc(java, func(token string) string {
		if token == "{" {
			return `\{`
		}
		return strings.TrimPrefix(token, "$")
	})
}

func (t smt) unwrapDebezium() []tree {
	key := func(name string) string { return t.prefix + name }
	t.need("value")
	if t.has(key("drop.fields.header.name")) {
		return nil
	}
	var deletes string
	var keepTombstones bool
	if mode := key("delete.tombstone.handling.mode"); t.has(mode) || !t.has(key("delete.handling.mode")) && !t.has(key("drop.tombstones")) {
		if !t.has(mode) {
			t.note(mode, "missing; a delete becomes a tombstone, but older versions of Debezium drop it; check deletes")
		}
		deletes = t.choice(mode, "tombstone", "delete-to-tombstone", "drop", "rewrite", "rewrite-with-tombstone")
		deletes, keepTombstones = strings.CutSuffix(strings.TrimPrefix(deletes, "delete-to-"), "-with-tombstone")
	} else {
		deletes = strings.Replace(t.choice(key("delete.handling.mode"), "drop", "rewrite", "none"), "none", "tombstone", 1)
		keepTombstones = t.choice(key("drop.tombstones"), "true", "false") == "false"
	}
	settings := tree{"deletes": deletes, "truncates": "drop"}
	if keepTombstones {
		settings["tombstones"] = "keep"
	}
	settings.set("add_fields", t.list(key("add.fields")))
	settings.set("add_headers", t.list(key("add.headers")))
	settings.set("route_by_field", fieldPath(t.text(key("route.by.field"))))
	for from, to := range map[string]string{"add.fields.prefix": "field_prefix", "add.headers.prefix": "header_prefix"} {
		// An empty prefix is a choice.
		if _, given := t.settings[key(from)]; given {
			settings[to] = t.text(key(from))
		}
	}
	return one("unwrap_debezium", settings)
}
