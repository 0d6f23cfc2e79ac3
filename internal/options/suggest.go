package options

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A longer word is not a typing mistake, and comparing words takes quadratic time.
const longestSuggestible = 256

var separators = strings.NewReplacer("_", "", "-", "", ".", "", " ", "")

// Suggest returns the known word that word was probably meant to be, or "".
func Suggest(word string, known []string) string {
	if len(word) > longestSuggestible {
		return ""
	}
	typed := fold(word)
	best, bestDistance := "", min(max(len(typed)/3, 1), 3)+1
	for _, candidate := range known {
		if distance := typos(typed, fold(candidate)); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	if best != "" {
		return best
	}
	for _, candidate := range known {
		folded := fold(candidate)
		if min(len(typed), len(folded)) >= 4 && (strings.HasPrefix(folded, typed) || strings.HasPrefix(typed, folded)) {
			return candidate
		}
	}
	return ""
}

func fold(word string) string { return separators.Replace(strings.ToLower(word)) }

// typos is the edit distance, except that swapping two neighbouring letters counts as one edit.
func typos(a, b string) int {
	distance := levenshtein.ComputeDistance(a, b)
	if distance == 2 && len(a) == len(b) {
		for i := range len(a) - 1 {
			if a[i] == b[i+1] && a[i+1] == b[i] && a[:i] == b[:i] && a[i+2:] == b[i+2:] {
				return 1
			}
		}
	}
	return distance
}

// DidYouMean returns a suggestion to end a message with, or "".
func DidYouMean(word string, known []string) string {
	if suggestion := Suggest(word, known); suggestion != "" {
		return fmt.Sprintf("; did you mean %q?", suggestion)
	}
	return ""
}
