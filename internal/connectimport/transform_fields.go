package connectimport

import (
	"cmp"
	"regexp"
	"strings"
)

// fieldPath escapes one of Connect's field names, in which a dot is a dot.
var fieldPath = strings.NewReplacer(`\`, `\\`, ".", `\.`).Replace

func fieldPaths(names []string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = fieldPath(name)
	}
	return paths
}

var nestedName = regexp.MustCompile("`.*?`(?:\\.|$)|[^.]+")

func (t smt) extractPath() string {
	field := t.required(t.key("field"))
	if t.choice(t.key("field.syntax.version"), "v1", "v2") == "v1" {
		return fieldPath(field)
	}
	names := nestedName.FindAllString(field, -1)
	for i, name := range names {
		if quoted, ok := strings.CutPrefix(name, "`"); ok {
			names[i] = strings.TrimSuffix(strings.TrimSuffix(quoted, "."), "`")
		}
	}
	return strings.Join(fieldPaths(names), ".")
}

func (t smt) cast() []tree {
	key := t.key("spec")
	if spec := t.required(key); !strings.Contains(spec, ":") {
		return one("cast", strings.ToLower(spec))
	}
	types := tree{}
	for _, pair := range t.pairs(key, t.list(key)) {
		types[fieldPath(pair[0])] = strings.ToLower(pair[1])
	}
	return one("cast", types)
}

func (t smt) headerFrom() []tree {
	fields, headers := t.list(t.key("fields")), t.list(t.key("headers"))
	if len(fields) != len(headers) {
		t.fail(t.key("headers"), "must have as many items as fields")
		return nil
	}
	// One step each keeps the headers' order, and lets a field be used twice.
	operation := t.choice(t.key("operation"), "copy", "move")
	last := map[string]int{}
	for i, field := range fields {
		last[field] = i
	}
	var steps []tree
	for i, field := range fields {
		name := "copy_to_headers"
		if operation == "move" && last[field] == i {
			name = "move_to_headers"
		}
		steps = append(steps, tree{name: tree{fieldPath(field): headers[i]}})
	}
	return steps
}

func (t smt) insertField() []tree {
	path := func(key string) string {
		name := t.text(t.key(key))
		if strings.HasSuffix(name, "!") || strings.HasSuffix(name, "?") {
			name = name[:len(name)-1]
		}
		return fieldPath(name)
	}
	var steps []tree
	metadata := tree{}
	for _, fact := range []string{"topic", "partition", "offset", "timestamp"} {
		field := path(fact + ".field")
		if fact == "timestamp" && t.formatOf(cmp.Or(t.side, "value")) == "json" {
			fact = "timestamp_ms"
		}
		if field != "" {
			metadata[field] = fact
		}
	}
	if len(metadata) > 0 {
		steps = one("insert_metadata", metadata)
	}
	if field := path("static.field"); field != "" {
		steps = append(steps, tree{"insert": tree{field: t.text(t.key("static.value"))}})
	}
	return steps
}

func (t smt) maskField() []tree {
	paths := fieldPaths(t.list(t.key("fields")))
	replacement := t.text(t.key("replacement"))
	if replacement == "" {
		return one("mask", paths)
	}
	replacements := tree{}
	for _, path := range paths {
		replacements[path] = replacement
	}
	return one("mask", replacements)
}

func (t smt) replaceField() []tree {
	steps := []tree{}
	if names := t.list(t.first(t.key("exclude"), t.key("blacklist"))); names != nil {
		steps = append(steps, tree{"drop_fields": fieldPaths(names)})
	}
	if names := t.list(t.first(t.key("include"), t.key("whitelist"))); names != nil {
		steps = append(steps, tree{"keep_fields": fieldPaths(names)})
	}
	renames := tree{}
	for _, pair := range t.pairs(t.key("renames"), t.list(t.key("renames"))) {
		renames[fieldPath(pair[0])] = pair[1]
	}
	if len(renames) > 0 {
		steps = append(steps, tree{"rename": renames})
	}
	return steps
}
