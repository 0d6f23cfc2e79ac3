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

func (t smt) key(name string) string { return t.prefix + name }

func (c *converter) convertTransforms() {
	for _, alias := range c.list("transforms") {
		prefix := "transforms." + alias + "."
		kind, side, _ := strings.Cut(simpleName(c.required(prefix+"type")), "$")
		t := smt{c, prefix, strings.ToLower(side)}
		guard, condition, guarded := t.guard()
		steps := t.translate(kind, c.peek(prefix+"type"))
		if !guarded || steps == nil {
			t.refuse(guarded)
			continue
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
		if difference := transformDifferences[kind]; difference != "" {
			c.note(prefix+"type", difference)
		}
		c.convertNullDefaults(prefix)
	}
}

// refuse blocks the config. Leaving the transform out instead could write data that it was there to mask or to drop.
func (t smt) refuse(hasItsPredicate bool) {
	key := t.key("type")
	if !hasItsPredicate {
		key = t.key("predicate")
	}
	t.block(key, "has no equivalent; write steps here that do the same")
	for _, own := range t.keysUnder(t.prefix) {
		t.read[own] = true
	}
}

func (t smt) guard() (guard string, condition tree, ok bool) {
	alias := t.text(t.key("predicate"))
	if alias == "" {
		return "", nil, true
	}
	t.read["predicates"] = true
	guard = "when"
	if t.flag(t.key("negate")) {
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
		c.block(key, "is not in RE2 syntax, which has no look-around or back-references; rewrite it")
	}
	return pattern
}

func one(name string, settings any) []tree { return []tree{{name: settings}} }

// translate returns nil for a transform that it cannot carry over.
func (t smt) translate(kind, class string) []tree {
	// Other makers reuse Kafka's names for transforms that do something else.
	if strings.Contains(class, ".") && !strings.HasPrefix(class, "org.apache.kafka.") && !strings.HasPrefix(class, "io.debezium.") && kind != "TombstoneHandler" {
		return nil
	}
	switch kind {
	case "Cast":
		return t.cast()
	case "DropHeaders":
		return one("drop_headers", t.list(t.key("headers")))
	case "ExtractField":
		return one("extract", t.extractPath())
	case "ExtractNewRecordState", "UnwrapFromEnvelope":
		return t.unwrapDebezium()
	case "Filter":
		if strings.HasPrefix(class, "io.debezium.") {
			return nil
		}
		return one("drop_if", true)
	case "Flatten":
		settings := tree{}
		settings.set("delimiter", t.text(t.key("delimiter")))
		return one("flatten", settings)
	case "HeaderFrom":
		return t.headerFrom()
	case "HoistField":
		return one("hoist", t.required(t.key("field")))
	case "InsertField":
		return t.insertField()
	case "InsertHeader":
		return one("insert_headers", tree{t.required(t.key("header")): t.text(t.key("value.literal"))})
	case "MaskField":
		return t.maskField()
	case "ReplaceField":
		return t.replaceField()
	}
	return t.translateRest(kind)
}

func (t smt) translateRest(kind string) []tree {
	switch kind {
	case "RegexRouter":
		t.harmless = append(t.harmless, keysFrom(t.prefix, "RegexRouter reads only regex and replacement"))
		return one("route_by_regex", tree{"pattern": t.pattern(t.key("regex")), "replacement": routeReplacement(t.required(t.key("replacement")))})
	case "SetSchemaMetadata":
		t.harmless = append(t.harmless, keysFrom(t.key("schema.version"), "schemas have no version"))
		if !t.has(t.key("schema.name")) {
			return []tree{}
		}
		return one("set_schema_name", t.text(t.key("schema.name")))
	case "TimestampConverter":
		settings := tree{"to": strings.ToLower(t.required(t.key("target.type")))}
		settings.set("field", fieldPath(t.text(t.key("field"))))
		settings.set("format", t.text(t.key("format")))
		settings.set("unit", t.text(t.key("unix.precision")))
		return one("convert_timestamp", settings)
	case "TimestampRouter":
		settings := tree{}
		settings.set("topic", strings.ReplaceAll(t.text(t.key("topic.format")), "${", "{"))
		settings.set("format", t.text(t.key("timestamp.format")))
		return one("route_by_time", settings)
	case "TombstoneHandler":
		if t.choice(t.key("behavior"), "warn", "ignore", "fail") == "fail" {
			return nil
		}
		return one("drop_if", tree{"tombstone": true})
	case "ValueToKey":
		t.need("value")
		t.keyReplaced = true
		return one("value_to_key", fieldPaths(t.list(t.key("fields"))))
	}
	return nil
}

// Braces are plain text in a Java replacement, but name a group in Holdfast's.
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
	t.need("value")
	if t.has(t.key("drop.fields.header.name")) {
		return nil
	}
	if key := t.key("drop.deletes"); t.has(key) {
		t.note(key, "left out: Debezium has ignored it since 2019; check deletes")
	}
	var deletes string
	var keepTombstones bool
	if mode := t.key("delete.tombstone.handling.mode"); t.has(mode) || !t.has(t.key("delete.handling.mode")) && !t.has(t.key("drop.tombstones")) {
		if !t.has(mode) {
			t.note(mode, "missing; a delete becomes a tombstone, but older versions of Debezium drop it; check deletes")
		}
		deletes = t.choice(mode, "tombstone", "delete-to-tombstone", "drop", "rewrite", "rewrite-with-tombstone")
		deletes, keepTombstones = strings.CutSuffix(strings.TrimPrefix(deletes, "delete-to-"), "-with-tombstone")
	} else {
		deletes = strings.Replace(t.choice(t.key("delete.handling.mode"), "drop", "rewrite", "none"), "none", "tombstone", 1)
		keepTombstones = t.choice(t.key("drop.tombstones"), "true", "false") == "false"
	}
	if t.formatOf("value") == "json" {
		return t.passSchemalessEvents(keepTombstones)
	}
	settings := tree{"deletes": deletes, "truncates": "drop"}
	if keepTombstones {
		settings["tombstones"] = "keep"
	}
	settings.set("add_fields", t.list(t.key("add.fields")))
	settings.set("add_headers", t.list(t.key("add.headers")))
	settings.set("route_by_field", fieldPath(t.text(t.key("route.by.field"))))
	for from, to := range map[string]string{"add.fields.prefix": "field_prefix", "add.headers.prefix": "header_prefix"} {
		// An empty prefix differs from an unset one, which has a default.
		if _, given := t.settings[t.key(from)]; given {
			settings[to] = t.text(t.key(from))
		}
	}
	return one("unwrap_debezium", settings)
}

// passSchemalessEvents does what Debezium's transform does to events that it cannot recognise.
func (t smt) passSchemalessEvents(keepTombstones bool) []tree {
	t.note(t.key("type"), "Connect does not unwrap events that have no schema, so neither does this; add unwrap_debezium to get the rows")
	t.harmless = append(t.harmless, keysFrom(t.prefix, "nothing is unwrapped"))
	if keepTombstones {
		return []tree{}
	}
	return one("drop_if", tree{"tombstone": true})
}
