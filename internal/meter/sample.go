// Package meter carries a plugin's metrics to the worker's. A sink counts in a [Registry], whose
// samples the worker asks for and adds up in a [Table].
package meter

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxSeries is the most series that a connector may have, over all its processes.
const MaxSeries = 1000

const (
	maxName       = 64
	maxHelp       = 256
	maxLabels     = 8
	maxLabelValue = 128

	// ProcessLabel tells apart the gauges of a connector's processes.
	ProcessLabel = "process"
)

var (
	validName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
	// The worker sets the first two, and Prometheus gives the others a meaning.
	reservedLabels = []string{"connector", ProcessLabel, "job", "instance", "le", "quantile"}

	errTooMany = fmt.Errorf("a connector may have %d series; use labels with fewer values", MaxSeries)
)

// Sample is the value of one series.
type Sample struct {
	Name, Help string
	Labels     []Label
	Value      float64
}

// Label is one label of a series.
type Label struct{ Name, Value string }

// IsCounter tells a counter from a gauge. As the name decides, no two plugins can give one name
// different types.
func IsCounter(name string) bool { return strings.HasSuffix(name, "_total") }

// check never quotes a label's value, which may have come from a record.
func (s Sample) check() error {
	switch {
	case !isName(s.Name):
		return fmt.Errorf("a name is up to %d of a-z, 0-9 and _, and starts with a letter", maxName)
	case len(s.Help) > maxHelp || !utf8.ValidString(s.Help):
		return fmt.Errorf("its help must be UTF-8 of up to %d bytes", maxHelp)
	case len(s.Labels) > maxLabels:
		return fmt.Errorf("it may have up to %d labels", maxLabels)
	}
	for i, label := range s.Labels {
		switch {
		case !isName(label.Name):
			return fmt.Errorf("the name of the label %.64q must be up to %d of a-z, 0-9 and _, and start with a letter", label.Name, maxName)
		case slices.Contains(reservedLabels, label.Name):
			return fmt.Errorf("the label %s is reserved; give it another name", label.Name)
		case slices.ContainsFunc(s.Labels[:i], func(earlier Label) bool { return earlier.Name == label.Name }):
			return fmt.Errorf("it has the label %s twice", label.Name)
		case len(label.Value) > maxLabelValue || !utf8.ValidString(label.Value):
			return fmt.Errorf("a value of the label %s is not UTF-8 of up to %d bytes", label.Name, maxLabelValue)
		}
	}
	return checkValue(s.Name, s.Value)
}

func isName(name string) bool { return len(name) <= maxName && validName.MatchString(name) }

func checkValue(name string, value float64) error {
	if IsCounter(name) && (value < 0 || math.IsNaN(value) || math.IsInf(value, 0)) {
		return errors.New("a counter takes only finite numbers that are not negative")
	}
	return nil
}

func refusal(name string, cause error) error { return fmt.Errorf("the metric %.64q: %w", name, cause) }

// key is the same for the samples of one series, if their labels are in the same order.
func (s Sample) key() string {
	var key strings.Builder
	key.WriteString(s.Name)
	for _, label := range s.Labels {
		key.WriteString("\xff" + label.Name + "\xff" + label.Value) // UTF-8 has no such byte
	}
	return key.String()
}

// cleaned passes the sample's texts through clean, and sorts its labels. It leaves out the empty
// ones, which to Prometheus are the same as none.
func (s Sample) cleaned(clean func(string) string) Sample {
	var labels []Label
	for _, label := range s.Labels {
		if label.Value != "" {
			labels = append(labels, Label{label.Name, clean(label.Value)})
		}
	}
	slices.SortFunc(labels, func(a, b Label) int { return cmp.Compare(a.Name, b.Name) })
	s.Help, s.Labels = clean(s.Help), labels
	return s
}
