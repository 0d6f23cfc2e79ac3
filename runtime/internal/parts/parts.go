// Package parts holds the strategies, transforms and formats that a program adds,
// and guards the runtime against their mistakes.
package parts

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/redact"
)

// Set is a program's parts. The zero Set has none. A part hides a built-in one of
// the same name, so look here first: a later release then cannot break a program.
type Set struct {
	Strategies Named[connectors.Strategy]
	Transforms Named[connectors.Transform]
	Formats    Named[connectors.Format]
}

// Named is the parts of one kind, by name.
type Named[T any] map[string]*Part[T]

// Names returns the parts' names, in order.
func (n Named[T]) Names() []string { return slices.Sorted(maps.Keys(n)) }

// Find returns the part with this name, in any letter case, or nil.
func (n Named[T]) Find(name string) *Part[T] { return n[options.Keyword(name, n.Names())] }

// Step returns the program's transform that a step of transforms names, or nil.
// Its settings are step[part.Name].
func (s Set) Step(step map[string]any) *Part[connectors.Transform] {
	keys := slices.DeleteFunc(options.Keys(step), func(key string) bool { return key == "when" || key == "unless" })
	if len(keys) != 1 {
		return nil
	}
	return s.Transforms[keys[0]]
}

// Part is a strategy, a transform or a format, without the type of its settings.
type Part[T any] struct {
	Name, Summary string
	Deterministic bool
	Options       []options.Option

	// broken is a mistake in the part's declaration.
	broken error
	build  func(settings any) (T, []options.Problem)
}

// New makes an instance for one goroutine. Its errors start with the part's name and
// hold no secret, a panic becomes an error, and it works on a copy of its input.
// What it calls JSON is valid and compact, and a record keeps its place in Kafka.
//
// Call it once to check the settings. The problems' paths start inside them.
func (p *Part[T]) New(settings any) (T, []options.Problem) {
	if p.broken != nil {
		var none T
		return none, []options.Problem{{Message: fmt.Sprintf("this program declares %s wrongly: %v", p.Name, p.broken)}}
	}
	if settings == nil {
		settings = map[string]any{}
	}
	return p.build(settings)
}

// ExactlyOnce returns why the part cannot be used with exactly_once, or nil.
func (p *Part[T]) ExactlyOnce() error {
	if p.Deterministic {
		return nil
	}
	return fmt.Errorf("%s does not declare itself Deterministic, so a replay could build another batch; declare it, or use delivery.guarantee: at_least_once", p.Name)
}

// AddStrategy adds a strategy, in place of any with its name.
func AddStrategy[C any](s *Set, p connectors.StrategyPlugin[C]) {
	add(&s.Strategies, &Part[connectors.Strategy]{Name: p.Name, Summary: p.Summary, Deterministic: p.Deterministic}, p.New, guardStrategy)
}

// AddTransform adds a transform, in place of any with its name.
func AddTransform[C any](s *Set, p connectors.TransformPlugin[C]) {
	add(&s.Transforms, &Part[connectors.Transform]{Name: p.Name, Summary: p.Summary, Deterministic: p.Deterministic}, p.New, guardTransform)
}

// AddFormat adds a format, in place of any with its name.
func AddFormat[C any](s *Set, p connectors.FormatPlugin[C]) {
	add(&s.Formats, &Part[connectors.Format]{Name: p.Name, Summary: p.Summary, Deterministic: p.Deterministic}, p.New, guardFormat)
}

func add[C, T any](to *Named[T], part *Part[T], construct func(C) (T, error), wrap func(T, guard) T) {
	if part.Options, part.broken = options.Describe(reflect.TypeFor[C]()); construct == nil {
		part.broken = errors.New("it has no New")
	}
	part.build = func(settings any) (made T, problems []options.Problem) {
		g := guard{name: part.Name, masker: redact.NewMasker(options.Secrets(settings, part.Options))}
		err := g.call(func() (err error) {
			var config C
			if problems = options.Decode(settings, &config); len(problems) > 0 {
				return nil
			}
			if made, err = construct(config); err == nil && any(made) == nil {
				err = errors.New("its New returned nil")
			}
			return err
		})
		if err != nil {
			problems = []options.Problem{{Message: err.Error()}}
		}
		for i := range problems {
			problems[i].Message = g.masker.Replace(problems[i].Message)
		}
		if len(problems) > 0 {
			var none T
			return none, problems
		}
		return wrap(made, g), nil
	}
	if *to == nil {
		*to = Named[T]{}
	}
	maps.DeleteFunc(*to, func(name string, _ *Part[T]) bool { return strings.EqualFold(name, part.Name) })
	(*to)[part.Name] = part
}
