package prepare

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/sizeclass"
	"github.com/holdfast-sink/holdfast/runtime/internal/expression"
	"github.com/holdfast-sink/holdfast/runtime/internal/transform"
)

// labelRules are the settings that give each record a label. Any may be unset.
type labelRules struct {
	groupBy   []labelRule
	closeWhen *transform.Condition
	id        labelRule
	idParts   []*expression.Expression
}

type labelRule struct {
	setting    string // for errors
	expression *expression.Expression
}

func (r *labelRules) isEmpty() bool {
	return len(r.groupBy) == 0 && r.closeWhen == nil && r.id.expression == nil
}

// labeller applies the rules, for one goroutine.
type labeller struct {
	*labelRules
	evaluator expression.Evaluator
	runner    transform.Runner // for the condition
	identity  []byte
}

func (l *labeller) label(rec *connectors.Record) (label aggregation.Label, err error) {
	if len(l.groupBy) > 0 {
		if _, err = l.identify(rec, l.groupBy...); err != nil {
			return label, err
		}
		label.Group = xxh3.Hash128(l.identity).Bytes()
	}
	if l.id.expression != nil {
		isNull, err := l.identify(rec, l.id)
		if err != nil {
			return label, err
		} else if !isNull && !l.lacksPartOfID(rec) {
			// A record whose id passed for another's would be lost, so this hash is a strong one.
			sum := sha256.Sum256(l.identity)
			label.ID = [16]byte(sum[:16])
		}
	}
	if l.closeWhen != nil {
		if label.Closes, err = l.closeWhen.Holds(&l.runner, rec); err != nil {
			return label, fmt.Errorf("aggregation.close_when: %w", err)
		}
	}
	return label, nil
}

// lacksPartOfID keeps records that lack the same field from passing for repeats of each other.
func (l *labeller) lacksPartOfID(rec *connectors.Record) bool {
	return slices.ContainsFunc(l.idParts, func(part *expression.Expression) bool {
		result, err := l.evaluator.Eval(part, rec)
		return err != nil || result.IsNull()
	})
}

// identify leaves in l.identity what the rules give, and reports whether the last gave nil.
func (l *labeller) identify(rec *connectors.Record, rules ...labelRule) (isNull bool, err error) {
	l.identity = l.identity[:0]
	for _, rule := range rules {
		result, err := l.evaluator.Eval(rule.expression, rec)
		if err == nil {
			l.identity, err = result.AppendIdentity(l.identity)
		}
		if err != nil {
			return false, fmt.Errorf("%s: %w", rule.setting, err)
		}
		l.identity, isNull = append(l.identity, ','), result.IsNull()
	}
	return isNull, nil
}

func (l *labeller) trim() {
	l.evaluator.Trim()
	l.runner.Trim()
	l.identity = sizeclass.Trim(l.identity)
}
