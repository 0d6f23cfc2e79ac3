package config

import (
	"errors"
	"time"

	"github.com/holdfast-sink/holdfast/internal/options"
)

const groupByForms = "topic, partition, key, {header: NAME}, {field: PATH} or {time: DURATION}"

var groupByWords = []string{"topic", "partition", "key"}

type groupByMapping struct {
	Header string        `yaml:"header" doc:"The value of this header."`
	Field  string        `yaml:"field" doc:"The value of this field of the decoded value."`
	Time   time.Duration `yaml:"time" min:"1ms" doc:"The bucket of this length that the record's timestamp falls in."`
}

func init() {
	options.Register(options.Option{Kind: options.Any, OneOf: []options.Option{
		{Kind: options.String, Enum: groupByWords},
		{Kind: options.Object, Fields: options.MustDescribe[groupByMapping]()},
	}}, decodeGroupBy, GroupBy.tree)
}

func decodeGroupBy(tree any) (GroupBy, error) {
	if word, ok := options.Text(tree); ok {
		word = options.Keyword(word, groupByWords)
		by := GroupBy{Topic: word == "topic", Partition: word == "partition", Key: word == "key"}
		if by != (GroupBy{}) {
			return by, nil
		}
		if hint := options.DidYouMean(word, groupByWords); hint != "" {
			return by, errors.New("must be " + groupByForms + hint)
		}
	}
	if len(options.Keys(tree)) != 1 {
		return GroupBy{}, errors.New("must be " + groupByForms + ", one to a list item")
	}
	var mapping groupByMapping
	if problems := options.Decode(tree, &mapping); len(problems) > 0 {
		return GroupBy{}, errors.New(problems[0].String())
	}
	if mapping == (groupByMapping{}) {
		return GroupBy{}, errors.New(options.Keys(tree)[0] + ": must not be empty")
	}
	return GroupBy{Header: mapping.Header, Field: mapping.Field, Time: mapping.Time}, nil
}

func (g GroupBy) parts() (kind, argument string) {
	switch {
	case g.Topic:
		return "topic", ""
	case g.Partition:
		return "partition", ""
	case g.Key:
		return "key", ""
	case g.Header != "":
		return "header", g.Header
	case g.Field != "":
		return "field", g.Field
	}
	return "time", options.FormatDuration(g.Time)
}

func (g GroupBy) tree() any {
	kind, argument := g.parts()
	if argument == "" {
		return kind
	}
	return map[string]any{kind: argument}
}

// String returns the form that is written in YAML, such as {time: 1h}.
func (g GroupBy) String() string {
	kind, argument := g.parts()
	if argument == "" {
		return kind
	}
	return "{" + kind + ": " + argument + "}"
}
