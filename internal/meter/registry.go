package meter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Registry holds the metrics of one run of a sink. The zero value is ready.
type Registry struct {
	mu       sync.Mutex
	families map[string]*Family
	samples  []*Sample
	refused  error // the first
}

// Family is the series of one name. A nil one discards what it is given.
type Family struct {
	registry   *Registry
	name, help string
	labels     []string
	series     map[string]*Sample
}

// Host is what the context of a sink's Open carries.
type Host struct {
	Connector string
	Registry  *Registry
}

type hostKey struct{}

// WithHost returns a context that carries host.
func WithHost(ctx context.Context, host Host) context.Context {
	return context.WithValue(ctx, hostKey{}, host)
}

// HostOf returns the zero Host for a context that carries none.
func HostOf(ctx context.Context) Host {
	host, _ := ctx.Value(hostKey{}).(Host)
	return host
}

// Declare returns the family of that name, or nil if it is refused. A name may be declared again,
// as when Open is retried.
func (r *Registry) Declare(counter bool, name, help string, labels []string) *Family {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	family, known := r.families[name]
	if !known {
		family = &Family{registry: r, name: name, help: help, labels: slices.Clone(labels), series: map[string]*Sample{}}
	}
	err := family.sample(make([]string, len(family.labels))).check()
	switch {
	case counter != IsCounter(name):
		err = errors.New("a counter's name must end in _total, and a gauge's must not")
	case !slices.Equal(labels, family.labels):
		err = errors.New("it was declared before with other labels")
	case !known && len(r.families) >= MaxSeries:
		err = errTooMany
	}
	if err != nil {
		r.refuse(name, err)
		return nil
	}
	if r.families == nil {
		r.families = map[string]*Family{}
	}
	r.families[name] = family
	if counter && len(labels) == 0 {
		family.find(nil) // it starts at 0, so that rate() sees its first increase
	}
	return family
}

func (r *Registry) refuse(name string, cause error) {
	if r.refused == nil {
		r.refused = refusal(name, cause)
	}
}

// Samples returns every series, and why the first of any others was refused.
func (r *Registry) Samples() (samples []Sample, refused error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, sample := range r.samples {
		samples = append(samples, *sample)
	}
	return samples, r.refused
}

// Record adds to a counter, or sets a gauge. It allocates only for a new series.
func (f *Family) Record(value float64, labelValues []string) {
	if f == nil {
		return
	}
	f.registry.mu.Lock()
	defer f.registry.mu.Unlock()
	if err := checkValue(f.name, value); err != nil {
		f.registry.refuse(f.name, err)
	} else if sample := f.find(labelValues); sample != nil && IsCounter(f.name) {
		sample.Value += value
	} else if sample != nil {
		sample.Value = value
	}
}

// find returns a series, which it makes if need be, or nil if it is refused.
func (f *Family) find(labelValues []string) *Sample {
	r := f.registry
	if len(labelValues) != len(f.labels) {
		r.refuse(f.name, fmt.Errorf("it has %d labels, and was given %d values", len(f.labels), len(labelValues)))
		return nil
	}
	key := make([]byte, 0, 256)
	for _, value := range labelValues {
		key = append(append(key, value...), 0xff)
	}
	if sample := f.series[string(key)]; sample != nil {
		return sample
	}
	if len(r.samples) >= MaxSeries {
		r.refuse(f.name, errTooMany)
		return nil
	}
	sample := f.sample(labelValues)
	if err := sample.check(); err != nil {
		r.refuse(f.name, err)
		return nil
	}
	f.series[string(key)], r.samples = sample, append(r.samples, sample)
	return sample
}

func (f *Family) sample(labelValues []string) *Sample {
	sample := &Sample{Name: f.name, Help: f.help}
	for i, value := range labelValues {
		sample.Labels = append(sample.Labels, Label{f.labels[i], strings.Clone(value)}) // it may lie in a batch's memory
	}
	return sample
}
