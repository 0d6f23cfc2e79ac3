package prepare

import (
	"crypto/sha256"
	"fmt"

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
		if label.Group, _, err = l.hash(rec, l.groupBy...); err != nil {
			return label, err
		}
	}
	if l.id.expression != nil {
		id, isNull, err := l.hash(rec, l.id)
		if err != nil {
			return label, err
		} else if !isNull {
			label.ID = id
		}
	}
	if l.closeWhen != nil {
		if label.Closes, err = l.closeWhen.Holds(&l.runner, rec); err != nil {
			return label, fmt.Errorf("aggregation.close_when: %w", err)
		}
	}
	return label, nil
}

// hash uses SHA-256, so that no producer can make an id that passes for another's and has it dropped.
func (l *labeller) hash(rec *connectors.Record, rules ...labelRule) (hash [16]byte, isNull bool, err error) {
	l.identity = l.identity[:0]
	for _, rule := range rules {
		result, err := l.evaluator.Eval(rule.expression, rec)
		if err == nil {
			l.identity, err = result.AppendIdentity(l.identity)
		}
		if err != nil {
			return hash, false, fmt.Errorf("%s: %w", rule.setting, err)
		}
		l.identity, isNull = append(l.identity, ','), result.IsNull()
	}
	sum := sha256.Sum256(l.identity)
	return [16]byte(sum[:16]), isNull, nil
}

func (l *labeller) trim() {
	l.evaluator.Trim()
	l.runner.Trim()
	l.identity = sizeclass.Trim(l.identity)
}
