package transform

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

type renameSpec struct {
	Rename map[string]string `yaml:"rename" doc:"Renames fields: each path, and its new name."`
	Target
}

func (s renameSpec) build(b *builder) action {
	b.needSome(len(s.Rename), "{old: new}")
	root, sources := &patch{}, map[*patch]string{}
	for _, text := range sortedKeys(s.Rename) {
		from, to := b.path(text, text), b.path(s.Rename[text], text)
		if from == nil || to == nil {
			continue
		}
		within := from[:len(from)-1]
		if len(to) > 1 && !slices.Equal(within, to[:len(to)-1]) {
			b.fail(fmt.Errorf(`a renamed field stays in its object; give only the new name, with \. for a dot inside it`), text)
			continue
		}
		parent := root.descend(within)
		field, target := parent.child(from.last()), parent.child(to.last())
		if other, taken := sources[target]; taken {
			b.fail(fmt.Errorf("%s gets this name too; give each its own, or rename them in separate steps", other), text)
		}
		sources[target] = text
		field.renameTo, field.key, parent.tracksSeen = target, rawjson.Key(target.name), true
	}
	return b.patching(s.In, root)
}

type dropFieldsSpec struct {
	DropFields []string `yaml:"drop_fields" doc:"Removes these fields."`
	Target
}

func (s dropFieldsSpec) build(b *builder) action {
	root := &patch{}
	for _, field := range b.paths(s.DropFields) {
		root.descend(field).remove = true
	}
	return b.patching(s.In, root)
}

type keepFieldsSpec struct {
	KeepFields []string `yaml:"keep_fields" doc:"Removes every field but these."`
	Target
}

func (s keepFieldsSpec) build(b *builder) action {
	root, fields := &patch{}, b.paths(s.KeepFields)
	for _, field := range fields {
		at := root
		for _, name := range field {
			at.onlyListed = true
			at = at.child(name)
		}
	}
	for _, field := range fields {
		root.descend(field).fields = nil // listed itself, so kept whole
	}
	return b.patching(s.In, root)
}

// path parses a field path. It is nil if that was a problem.
func (b *builder) path(text string, at ...string) path {
	parsed, err := parsePath(text)
	b.fail(err, at...)
	return parsed
}

// paths parses a list of field paths, and leaves out the bad ones.
func (b *builder) paths(texts []string) (parsed []path) {
	b.needSome(len(texts), "[a, b]")
	for i, text := range texts {
		if field := b.path(text, strconv.Itoa(i)); field != nil {
			parsed = append(parsed, field)
		}
	}
	return parsed
}
