package config

import (
	"errors"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/internal/options"
)

const groupByForms = "topic, partition, key, {header: NAME}, {field: PATH}, {expr: EXPRESSION} or {time: DURATION}"

var groupByWords = []string{"topic", "partition", "key"}

type groupByMapping struct {
	Header   string        `yaml:"header" doc:"The value of this header."`
	Field    string        `yaml:"field" doc:"The value of this field of the decoded value."`
	Expr     string        `yaml:"expr" doc:"The value of this expression."`
	Time     time.Duration `yaml:"time" min:"1ms" doc:"The bucket of this length that the record's timestamp falls in."`
	TimeZone string        `yaml:"time_zone" doc:"Beside time: the IANA zone whose clocks the buckets follow; UTC if unset."`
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
	keys := slices.DeleteFunc(options.Keys(tree), func(key string) bool { return key == "time_zone" })
	if len(keys) == 0 || len(keys) > 1 && !slices.ContainsFunc(keys, isUnknownGroupByKey) {
		return GroupBy{}, errors.New("must be " + groupByForms + ", one to a list item")
	}
	var mapping groupByMapping
	if problems := options.Decode(tree, &mapping); len(problems) > 0 {
		return GroupBy{}, errors.New(problems[0].String())
	}
	by := GroupBy{Header: mapping.Header, Field: mapping.Field, Expr: mapping.Expr, Time: mapping.Time}
	if by == (GroupBy{}) {
		return by, errors.New(keys[0] + ": must not be empty")
	}
	if by.TimeZone = mapping.TimeZone; by.TimeZone != "" && by.Time == 0 {
		return GroupBy{}, errors.New("time_zone: applies only beside time; remove it")
	}
	return by, nil
}

// isUnknownGroupByKey lets a misspelt time_zone be reported as that.
func isUnknownGroupByKey(key string) bool {
	_, known := options.Find(options.MustDescribe[groupByMapping](), key)
	return !known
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
	case g.Expr != "":
		return "expr", g.Expr
	}
	return "time", options.FormatDuration(g.Time)
}

func (g GroupBy) tree() any {
	kind, argument := g.parts()
	if argument == "" {
		return kind
	}
	if g.TimeZone != "" {
		return map[string]any{kind: argument, "time_zone": g.TimeZone}
	}
	return map[string]any{kind: argument}
}

// String returns the form that is written in YAML, such as {time: 1h}.
func (g GroupBy) String() string {
	kind, argument := g.parts()
	if argument == "" {
		return kind
	}
	if g.TimeZone != "" {
		argument += ", time_zone: " + g.TimeZone
	}
	return "{" + kind + ": " + argument + "}"
}
