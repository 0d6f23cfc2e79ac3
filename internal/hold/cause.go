package hold

import (
	"slices"
	"strings"
	"unicode"
)

// longestMessage bounds the text that is compared.
const longestMessage = 512

// cause is the words that some rejections all have, in sorted order. Whatever is
// particular to one record or request drops out. It is nil before the first.
type cause []string

// wordsOf leaves out words with digits, which are most often ids and times.
func wordsOf(message string) cause {
	words := strings.FieldsFunc(message[:min(len(message), longestMessage)], func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	words = slices.DeleteFunc(words, func(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) })
	slices.Sort(words)
	return append(cause{}, slices.Compact(words)...)
}

// narrow returns the words that the message has too.
func (c cause) narrow(message string) cause {
	words := wordsOf(message)
	if c == nil {
		return words
	}
	return slices.DeleteFunc(words, func(word string) bool {
		_, shared := slices.BinarySearch(c, word)
		return !shared
	})
}

// matches says that the message has all the words. It is strict, as a match lets records through.
func (c cause) matches(message string) bool { return len(c.narrow(message)) == len(c) }

// resembles says that the message has most of the words. It is lenient, as it keeps records held.
func (c cause) resembles(message string) bool { return 2*len(c.narrow(message)) >= len(c) }
