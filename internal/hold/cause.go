package hold

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
)

const (
	// These bound the text that is compared, and the causes that are kept.
	longestMessage = 512
	longestRecord  = 64 << 10
	mostCauses     = 64
)

// Rejection is one record that was rejected, and why.
type Rejection struct {
	Message string
	// Record is its bytes, if the message may quote them.
	Record []byte
}

// words returns the message's words in sorted order, and those of them that are not from
// the record. It leaves out words with digits, which are most often ids and times.
func (r Rejection) words() (all, own []string) {
	all = strings.FieldsFunc(r.Message[:min(len(r.Message), longestMessage)], func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	all = slices.DeleteFunc(all, func(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) })
	slices.Sort(all)
	all = slices.Compact(all)
	record := r.Record[:min(len(r.Record), longestRecord)]
	return all, slices.DeleteFunc(slices.Clone(all), func(word string) bool { return bytes.Contains(record, []byte(word)) })
}

// causes is the different messages of some rejections, each without what is particular to its record.
type causes [][]string

// has says that a rejection differs from one of the causes only in words of its own record.
func (c causes) has(r Rejection) bool { return c.hasWords(r.words()) }

func (c causes) hasWords(all, own []string) bool {
	return slices.ContainsFunc(c, func(cause []string) bool { return contains(all, cause) && contains(cause, own) })
}

func contains(set, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool {
		_, found := slices.BinarySearch(set, word)
		return !found
	})
}

// hasMost says that more than half of the rejections have one of the causes.
func (c causes) hasMost(rejections []Rejection) bool {
	known := 0
	for _, r := range rejections {
		if c.has(r) {
			known++
		}
	}
	return 2*known > len(rejections)
}

// with adds a rejection's cause, if it is new.
func (c causes) with(r Rejection) causes {
	all, own := r.words()
	if c.hasWords(all, own) {
		return c
	}
	return c.and(causes{own})
}

// and keeps the newest of both.
func (c causes) and(newer causes) causes {
	all := slices.Concat(c, newer)
	return all[max(len(all)-mostCauses, 0):]
}
