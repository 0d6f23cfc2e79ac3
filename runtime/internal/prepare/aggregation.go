package prepare

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/timezone"
	"github.com/holdfast-sink/holdfast/runtime/internal/expression"
	"github.com/holdfast-sink/holdfast/runtime/internal/merge"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
	"github.com/holdfast-sink/holdfast/runtime/internal/transform"
)

var errReadsClock = errors.New("an expression reads the clock, so a replay could build another batch; use the record's timestamp, or delivery.guarantee: at_least_once")

// Forms describes the settings of aggregation that can be written in more than one way, by their keys.
func Forms() map[string][]options.Option {
	return map[string][]options.Option{"merge": merge.Forms(), "close_when": transform.ConditionForms()}
}

// aggregationBuilder puts the section aggregation into a plan, and gathers its problems.
type aggregationBuilder struct {
	plan        *Plan
	decoded     transform.Input // after the transforms
	exactlyOnce bool
	problems    []options.Problem
}

func (b *aggregationBuilder) build(a config.Aggregation, own parts.Set) []options.Problem {
	for i, by := range a.GroupBy {
		at := []string{"group_by", strconv.Itoa(i)}
		if by.Expr != "" {
			rule := labelRule{fmt.Sprintf("aggregation.group_by[%d]", i), b.expression(by.Expr, append(at, "expr")...)}
			b.plan.labels.groupBy = append(b.plan.labels.groupBy, rule)
			continue
		}
		dimension, err := dimensionOf(by)
		b.fail(err, at...)
		b.plan.GroupBy = append(b.plan.GroupBy, dimension)
	}
	if a.CloseWhen != nil {
		condition, problems := transform.CompileCondition(a.CloseWhen, b.decoded)
		b.adopt("close_when", problems, condition.ReadsClock)
		b.plan.labels.closeWhen = condition
	}
	if a.Dedupe != nil {
		b.plan.labels.id = labelRule{"aggregation.dedupe.by", b.expression(a.Dedupe.By, "dedupe", "by")}
		if id := b.plan.labels.id.expression; id != nil {
			b.plan.labels.idParts = id.Parts()
		}
	}
	if part := own.Strategies.Find(a.Strategy); part != nil {
		// It is made here, where a failure can be reported. A plan's engines never run at once.
		strategy, problems := part.New(a.Config)
		b.adopt("config", problems, false)
		b.plan.newStrategy = func() connectors.Strategy { return strategy }
	} else if a.Merge != nil {
		rule, problems := merge.Compile(a.Merge, merge.Values{JSON: b.decoded.ValueJSON, Typed: b.plan.valueFormat.isRegistered() || b.plan.valueFormat.builtIn == "connect_json"})
		b.adopt("merge", problems, rule.ReadsClock)
		b.plan.newStrategy = rule.NewStrategy
	}
	if a.FileSize > 0 && b.plan.newStrategy != nil {
		b.fail(errors.New("has no effect with a strategy that merges; remove it, and size the writes with aggregation.batch"), "file_size")
	}
	return b.problems
}

func (b *aggregationBuilder) expression(source string, at ...string) *expression.Expression {
	e, err := b.decoded.Expression(source, expression.Value)
	if err == nil && e.ReadsClock() && b.exactlyOnce {
		err = errReadsClock
	}
	b.fail(err, at...)
	return e
}

// adopt takes the problems of a setting that another package has compiled.
func (b *aggregationBuilder) adopt(key string, problems []options.Problem, readsClock bool) {
	for _, problem := range problems {
		b.fail(errors.New(problem.Message), append([]string{key}, problem.Path...)...)
	}
	if readsClock && b.exactlyOnce {
		b.fail(errReadsClock, key)
	}
}

// fail ignores a nil error.
func (b *aggregationBuilder) fail(err error, at ...string) {
	if err != nil {
		b.problems = append(b.problems, options.Problem{Path: slices.Concat([]string{"aggregation"}, at), Message: err.Error()})
	}
}

func dimensionOf(by config.GroupBy) (aggregation.Dimension, error) {
	switch {
	case by.Topic:
		return aggregation.ByTopic, nil
	case by.Partition:
		return aggregation.ByPartition, nil
	case by.Key:
		return aggregation.ByKey, nil
	case by.Header != "":
		return aggregation.ByHeader(by.Header), nil
	case by.Field != "":
		field, err := transform.Field(by.Field)
		return aggregation.ByField(field), err
	default:
		zone, err := timezone.Load(by.TimeZone)
		return aggregation.ByLocalTime(by.Time, zone), err
	}
}
