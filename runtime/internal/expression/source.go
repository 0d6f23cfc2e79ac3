package expression

import (
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"

	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/redact"
)

// tokensOf returns none for text that cannot be read, which the parser reports.
func tokensOf(source string) []lexer.Token {
	tokens, _ := lexer.Lex(file.NewSource(source))
	return tokens
}

// respell rewrites what Expr's parser would refuse or get wrong.
func respell(source string) string {
	source = quoteLongNumbers(source)
	if _, err := parser.Parse(source); err != nil {
		return wrapObjects(source)
	}
	return source
}

// quoteLongNumbers rewrites the literals that Expr would refuse or round.
func quoteLongNumbers(source string) string {
	runes := []rune(source)
	for _, token := range slices.Backward(tokensOf(source)) {
		text := strings.ReplaceAll(token.Value, "_", "")
		if _, ok := decimal.Parse([]byte(text)); !ok || token.Kind != lexer.Number {
			continue
		}
		_, exact := exactFloat([]byte(text))
		_, err := strconv.Atoi(text)
		if err != nil && (!exact || !strings.ContainsAny(text, ".eE")) {
			runes = slices.Replace(runes, token.From, token.To, []rune(`number("`+text+`")`)...)
		}
	}
	return string(runes)
}

// wrapObjects puts parentheses round each object that is an argument. Expr takes the braces
// in map(records, {id: .key}) for those that a predicate may have.
func wrapObjects(source string) string {
	runes, tokens := []rune(source), tokensOf(source)
	var wrapped []bool // for each brace that is open
	added := 0
	for i, token := range tokens {
		switch last := len(wrapped) - 1; {
		case token.Is(lexer.Bracket, "{"):
			isArgument := i > 0 && (tokens[i-1].Is(lexer.Operator, ",") || tokens[i-1].Is(lexer.Bracket, "("))
			wraps := isArgument && i+2 < len(tokens) && tokens[i+2].Is(lexer.Operator, ":")
			if wrapped = append(wrapped, wraps); wraps {
				runes, added = slices.Insert(runes, token.From+added, '('), added+1
			}
		case token.Is(lexer.Bracket, "}") && last >= 0:
			if wrapped[last] {
				runes, added = slices.Insert(runes, token.To+added, ')'), added+1
			}
			wrapped = wrapped[:last]
		}
	}
	return string(runes)
}

// maskerFor masks the strings that an expression spells out, as any may be a secret.
func maskerFor(source string) *strings.Replacer {
	var literals []string
	for _, token := range tokensOf(source) {
		if token.Kind == lexer.String {
			literals = append(literals, token.Value)
		}
	}
	return redact.NewMasker(literals)
}
