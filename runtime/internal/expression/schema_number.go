package expression

import (
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/decimal"
)

// The rules for the digits of a result are SQL's. Until it is finished, the schema of a computed
// integer has its digits as its Precision, and that of a decimal made of literals is named so.

// unbounded stands for a count of digits that is not known. Adding to it leaves it so.
const unbounded = maxDigits

const literalName = "a literal"

func finished(s *schema) *schema {
	if s.Type == connectors.TypeInt64 && s.Precision > 0 {
		return &schema{Type: s.Type, Optional: s.Optional}
	}
	if s.Name == literalName {
		return &schema{Type: s.Type, Optional: s.Optional, Precision: s.Precision, Scale: s.Scale}
	}
	return s
}

// digitsOf returns the most digits that a number has before and after its point.
func digitsOf(s *schema) (whole, places int, isNumber bool) {
	switch s.Type {
	case connectors.TypeInt8:
		return 3, 0, true
	case connectors.TypeInt16:
		return 5, 0, true
	case connectors.TypeInt32:
		return 10, 0, true
	case connectors.TypeInt64:
		if s.Precision > 0 {
			return s.Precision, 0, true
		}
		return 19, 0, true
	case connectors.TypeDecimal:
		if s.Scale < 0 {
			return unbounded, unbounded, true
		} else if s.Precision == 0 {
			return unbounded, s.Scale, true
		}
		return max(s.Precision-s.Scale, 0), s.Scale, true
	case connectors.TypeFloat32, connectors.TypeFloat64:
		return unbounded, unbounded, true
	default:
		return 0, 0, false
	}
}

func isInteger(s *schema) bool { return strings.HasPrefix(string(s.Type), "int") }

func isFloat(s *schema) bool { return strings.HasPrefix(string(s.Type), "float") }

func numeric(whole, places int, integer bool) *schema {
	switch {
	case integer && whole <= smallDigits:
		return &schema{Type: connectors.TypeInt64, Precision: whole}
	case places >= unbounded:
		return &schema{Type: connectors.TypeDecimal, Scale: -1}
	case whole >= unbounded:
		return &schema{Type: connectors.TypeDecimal, Scale: places}
	}
	return &schema{Type: connectors.TypeDecimal, Precision: whole + places, Scale: places}
}

func floatLiteral(written string) *schema {
	if strings.ContainsAny(written, "eE") {
		return &schema{Type: connectors.TypeFloat64}
	}
	n, _ := decimal.Parse([]byte(written))
	s := numeric(max(n.Point, 1), n.Scale, false)
	s.Name = literalName
	return s
}

// magnitudeOf is the schema of a number with either sign. The least int32 has no opposite in int32.
func magnitudeOf(s *schema) *schema {
	whole, places, ok := digitsOf(s)
	switch {
	case !ok:
		return anySchema
	case isFloat(s), s.Name == literalName:
		return s
	}
	return numeric(whole, places, isInteger(s))
}

// arithmetic gives a float if an operand is one, unless the other is a decimal from a record.
func arithmetic(operator string, a, b *schema) *schema {
	isLoose := func(s *schema) bool { return isFloat(s) || isInteger(s) || s.Name == literalName }
	if (isFloat(a) || isFloat(b)) && isLoose(a) && isLoose(b) {
		return &schema{Type: connectors.TypeFloat64}
	}
	s := exactArithmetic(operator, a, b)
	if s != anySchema && isLoose(a) && isLoose(b) && (a.Name == literalName || b.Name == literalName) {
		s.Name = literalName
	}
	return s
}

func exactArithmetic(operator string, a, b *schema) *schema {
	wholeA, placesA, okA := digitsOf(a)
	wholeB, placesB, okB := digitsOf(b)
	integer := isInteger(a) && isInteger(b)
	switch {
	case !okA || !okB:
		return anySchema
	case operator == "*":
		return numeric(wholeA+wholeB, placesA+placesB, integer)
	case operator == "/", operator == "**", operator == "^":
		return numeric(unbounded, unbounded, false)
	case operator == "%":
		return numeric(min(wholeA, wholeB), max(placesA, placesB), integer)
	}
	return numeric(max(wholeA, wholeB)+1, max(placesA, placesB), integer)
}
