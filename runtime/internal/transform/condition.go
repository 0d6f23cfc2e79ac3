package transform

import (
	"errors"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/runtime/internal/expression"
)

// predicate reports whether a record meets a condition.
type predicate func(r *Runner, rec *connectors.Record) (bool, error)

// conditionSpec is a condition in its long form.
type conditionSpec struct {
	TopicMatches *string `yaml:"topic_matches" doc:"The whole topic, after any routing so far, matches this regular expression."`
	HasHeader    *string `yaml:"has_header" doc:"The record has a header with this name."`
	Tombstone    *bool   `yaml:"tombstone" doc:"The value is null (true), or is not (false); either, if unset."`
	Expr         *string `yaml:"expr" doc:"This expression is true. It runs only if the other tests hold."`
}

func isTombstone(rec *connectors.Record) bool { return expression.IsTombstone(rec) }

// Condition is a condition outside any chain. Its expression may give nil for false, so that a flag
// such as value.last need not be on every record.
type Condition struct {
	holds predicate
	// ReadsClock says that a replay of a record could give another result.
	ReadsClock bool
}

// CompileCondition checks a condition in either form. The paths of its problems start below it.
func CompileCondition(tree any, in Input) (*Condition, []options.Problem) {
	b := &builder{chain: &Chain{}, decoded: in, nilIsFalse: true}
	holds := b.condition(tree)
	for i := range b.problems {
		b.problems[i].Path = b.problems[i].Path[1:] // there is no step's index
	}
	return &Condition{holds, b.chain.readsClock}, b.problems
}

// Holds reports whether a record meets the condition. Any runner will do.
func (c *Condition) Holds(r *Runner, rec *connectors.Record) (bool, error) { return c.holds(r, rec) }

// ConditionForms describes the two ways to write a condition.
func ConditionForms() []options.Option { return formsOf("when") }

func (b *builder) condition(tree any) predicate {
	if source, ok := options.Text(tree); ok {
		return b.expression(source)
	}
	var given conditionSpec
	if !b.decode(tree, &given) {
		return nil
	}
	if given == (conditionSpec{}) {
		b.fail(errors.New("needs a condition: an expression, or one of topic_matches, has_header and tombstone"))
	}
	var tests []predicate
	if given.Tombstone != nil {
		tests = append(tests, func(_ *Runner, rec *connectors.Record) (bool, error) {
			return isTombstone(rec) == *given.Tombstone, nil
		})
	}
	if given.HasHeader != nil {
		b.needHeaderName(*given.HasHeader, "has_header")
		tests = append(tests, func(_ *Runner, rec *connectors.Record) (bool, error) {
			return slices.ContainsFunc(rec.Headers, func(h connectors.Header) bool { return h.Key == *given.HasHeader }), nil
		})
	}
	if given.TopicMatches != nil {
		if *given.TopicMatches == "" {
			b.fail(errors.New("is empty, so no topic would match"), "topic_matches")
		}
		pattern := b.wholePattern(*given.TopicMatches, "topic_matches")
		tests = append(tests, func(_ *Runner, rec *connectors.Record) (bool, error) {
			return pattern.MatchString(rec.Topic), nil
		})
	}
	if given.Expr != nil {
		tests = append(tests, b.expression(*given.Expr, "expr"))
	}
	return func(r *Runner, rec *connectors.Record) (bool, error) {
		for _, test := range tests {
			if holds, err := test(r, rec); err != nil || !holds {
				return false, err
			}
		}
		return true, nil
	}
}

type keepIfSpec struct {
	KeepIf any `yaml:"keep_if" doc:"Keeps the records that meet this condition, and drops the rest."`
	Guard
}

func (s keepIfSpec) build(b *builder) action { return dropping(b.condition(s.KeepIf), false) }

type dropIfSpec struct {
	DropIf any `yaml:"drop_if" doc:"Drops the records that meet this condition, and keeps the rest."`
	Guard
}

func (s dropIfSpec) build(b *builder) action { return dropping(b.condition(s.DropIf), true) }

func dropping(condition predicate, on bool) action {
	return func(r *Runner, rec *connectors.Record) error {
		holds, err := condition(r, rec)
		if err == nil && holds == on {
			return errDrop
		}
		return err
	}
}
