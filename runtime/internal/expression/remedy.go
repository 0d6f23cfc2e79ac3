package expression

import (
	"regexp"
	"strings"
)

// remedy is advice for the errors of Expr's that match a pattern.
type remedy struct {
	pattern *regexp.Regexp
	advice  string
}

func remedyFor(pattern, advice string) remedy { return remedy{regexp.MustCompile(pattern), advice} }

var runRemedies = []remedy{
	remedyFor(`\bnil\b`, "allow for tombstones and absent fields with tombstone, ?. and ??"),
	remedyFor(`^invalid operation: (string \S+ (int|float|number)|(int|float|number)\w* \S+ string)`, "convert one side with number() or string()"),
	remedyFor(`^invalid argument for join|^got \S+ where string is needed`, "convert it with string()"),
	remedyFor(`^index out of range`, "check len() first, or use get(), which gives nil"),
}

var commonRemedies = []remedy{
	remedyFor(`^unknown name (null|None|NULL) `, "write nil"),
	remedyFor(`^unexpected token Operator\("="\)`, "compare with =="),
	remedyFor(`^unexpected token Operator\("\."\)`, "only functions such as map, filter and sum take .name; for another, map first, as in max(map(list, .name))"),
}

var recordRemedies = []remedy{
	remedyFor(`^unknown name records `, "only merge sees a group, and this expression is over one record"),
	remedyFor(`^unknown name `, "the names are "+strings.Join(recordFields, ", ")),
}

var groupRemedies = []remedy{
	remedyFor(`^unknown name `, "the names are "+strings.Join(groupFields, ", ")+"; write a field as records[0].value.name"),
	remedyFor(`^type record has no field `, "a record's fields are under its value, as in .value.name"),
	remedyFor(`^array elements can only be selected`, "take one element, as in records[0].value, or all, as in map(records, .value)"),
}

// advice returns the first remedy for an error, to follow its message, or nothing.
func advice(err error, tables ...[]remedy) string {
	for _, table := range tables {
		for _, r := range table {
			if r.pattern.MatchString(err.Error()) {
				return "; " + r.advice
			}
		}
	}
	return ""
}

// compileAdvice is advice for an expression that does not compile.
func compileAdvice(err error, kind Kind) string {
	if kind == Merge {
		return advice(err, commonRemedies, groupRemedies)
	}
	return advice(err, commonRemedies, recordRemedies)
}

// failedAssertion matches Go's words for an argument of the wrong type, which Expr passes on.
var failedAssertion = regexp.MustCompile(`^interface conversion: interface \{\} is (.+), not (.+)$`)
