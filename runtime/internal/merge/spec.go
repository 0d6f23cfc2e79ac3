package merge

import (
	"errors"
	"maps"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/runtime/internal/expression"
)

// spec is the setting merge in its long form.
type spec struct {
	Value     *string           `yaml:"value" doc:"An expression over the group that gives the value."`
	Form      string            `yaml:"form" enum:"list,join,deep_merge" doc:"A ready-made value, in place of an expression."`
	Separator *string           `yaml:"separator" doc:"What join puts between two values."`
	Key       *string           `yaml:"key" doc:"An expression that gives the key; the last record's, if unset."`
	Headers   map[string]string `yaml:"headers" doc:"An expression for each header to set, beside those of the last record."`
}

// Forms describes the two ways to write the setting merge.
func Forms() []options.Option {
	return []options.Option{{Kind: options.String}, {Kind: options.Object, Fields: options.MustDescribe[spec]()}}
}

// Rule is the setting merge, compiled. It is safe for concurrent use.
type Rule struct {
	// ReadsClock says that a replay of a group could give another result.
	ReadsClock bool

	value, key *expression.Expression
	form       string
	separator  string
	headers    []header

	values   Values
	problems []options.Problem
}

type header struct {
	name  string
	value *expression.Expression
}

const quoteHint = `; if this is meant as an expression, put it in quotes: merge: '{total: sum(records, .value.amount)}'`

// Values says what the values of a connector's records are, after its transforms.
type Values struct {
	JSON bool
	// Typed says that their format has schemas.
	Typed bool
}

// Compile checks the setting merge. The paths of its problems start inside it.
func Compile(tree any, values Values) (*Rule, []options.Problem) {
	r := &Rule{values: values}
	if source, ok := options.Text(tree); ok {
		r.value = r.compile(source)
		return r, r.problems
	}
	var given spec
	if problems := options.Decode(tree, &given); len(problems) > 0 {
		if keys, _ := tree.(map[string]any); keys["value"] == nil && keys["form"] == nil {
			problems[0].Message += quoteHint
		}
		return r, problems
	}
	r.setValue(given)
	if given.Key != nil {
		r.key = r.compile(*given.Key, "key")
	}
	for _, name := range slices.Sorted(maps.Keys(given.Headers)) {
		if name == "" || isOwnHeader(connectors.Header{Key: name}) {
			r.fail(errors.New("is empty, or is set by the runtime; choose another name"), "headers", name)
		}
		r.headers = append(r.headers, header{name, r.compile(given.Headers[name], "headers", name)})
	}
	return r, r.problems
}

func (r *Rule) setValue(given spec) {
	switch r.form = given.Form; {
	case (given.Value == nil) == (r.form == ""):
		r.fail(errors.New("needs either value, which is an expression, or form, which is list, join or deep_merge"))
	case given.Value != nil:
		r.value = r.compile(*given.Value, "value")
	case r.form == "deep_merge" && !r.values.JSON:
		r.fail(errRaw, "form")
	}
	switch joins := r.form == "join"; {
	case joins && given.Separator != nil:
		r.separator = *given.Separator
	case joins:
		r.fail(errors.New(`join needs a separator, such as separator: ", "`), "form")
	case given.Separator != nil:
		r.fail(errors.New("is only for form: join; remove it"), "separator")
	}
}

var errRaw = errors.New("the values are raw bytes, which have no fields; decode them by setting value.format")

func (r *Rule) compile(source string, at ...string) *expression.Expression {
	e, err := expression.Compile(source, expression.Merge)
	switch {
	case err != nil && slices.Contains([]string{"list", "join", "deep_merge"}, source):
		r.fail(errors.New("is read as an expression; for the ready-made form, write merge: {form: "+source+"}"), at...)
	case err != nil:
		r.fail(err, at...)
	case e.ReadsFieldsOf("value") && !r.values.JSON:
		r.fail(errRaw, at...)
	default:
		r.ReadsClock = r.ReadsClock || e.ReadsClock()
	}
	return e
}

func (r *Rule) fail(err error, at ...string) {
	r.problems = append(r.problems, options.Problem{Path: at, Message: err.Error()})
}
