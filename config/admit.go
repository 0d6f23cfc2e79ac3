package config

import "slices"

// admission decides which connectors of a config run, and with which settings, given those that run now.
// A connector that is refused goes back to its old settings, which may in turn clash with another's
// new ones. So the rules are applied until nothing changes.
type admission struct {
	*inclusion
	config  *Config
	entries []entry
	running []entry
	byName  map[string]*entry // of running
}

func newAdmission(c, inForce *Config) *admission {
	a := &admission{inclusion: c.inclusion, config: c, byName: map[string]*entry{}}
	for i := range c.Connectors {
		a.entries = append(a.entries, c.entry(i))
		a.entries[i].clashes = nil
	}
	for i := 0; inForce != nil && i < len(inForce.Connectors); i++ {
		if e := inForce.entry(i); e.runs() {
			a.running = append(a.running, e)
			a.byName[e.settings.Name] = &e
		}
	}
	return a
}

// admit returns the config to put in force. found has the further faults of each included connector.
// It fails if the main file needs what a connector that must stay as it is has, or if nothing would run.
func (c *Config) admit(inForce *Config, found []Errors) (*Config, error) {
	if c.inclusion == nil {
		return c, nil
	}
	a := newAdmission(c, inForce)
	for i, faults := range found {
		a.entries[i].faults = slices.Concat(a.entries[i].faults, faults)
	}
	kept, whole := a.settle()
	admitted, result := *c, *c.inclusion
	admitted.inclusion, admitted.Connectors = &result, nil
	result.entries, result.loose = a.lineUp(kept), faultsOf(c.inclusion.loose, a.entries)
	for _, e := range result.entries {
		admitted.Connectors = append(admitted.Connectors, e.settings)
	}
	if len(whole) > 0 || len(admitted.Connectors) == 0 {
		return nil, faultsOf(slices.Concat(whole, admitted.faults()), nil)
	}
	return &admitted, nil
}

func (a *admission) settle() (kept []entry, whole Errors) {
	for {
		if kept = a.kept(); a.refuseDuplicates(kept) {
			continue
		}
		refused, whole := a.refuseOverBudget(kept)
		if !refused {
			return kept, append(whole, a.clashesWithMain(kept)...)
		}
	}
}

// kept returns the running connectors that a fault leaves as they are, each with that fault.
func (a *admission) kept() (kept []entry) {
	for _, old := range a.running {
		if faults := a.reasonToKeep(&old); len(faults) > 0 {
			old.faults, old.clashes, old.kept = faults, nil, true
			kept = append(kept, old)
		}
	}
	return kept
}

func (a *admission) reasonToKeep(old *entry) Errors {
	var inFile, elsewhere Errors
	moved := false
	for i := range a.entries {
		switch e := &a.entries[i]; {
		case e.included() && old.included() && e.file.name == old.file.name:
			if e.settings.Name == old.settings.Name {
				return e.problems()
			}
			inFile = append(inFile, e.problems()...) // it may be this one, with a mistake in its name
		case e.settings.Name == old.settings.Name:
			moved, elsewhere = moved || e.sound(), append(elsewhere, e.problems()...)
		}
	}
	if old.included() {
		whole, found := a.files[old.file.name]
		if reason := slices.Concat(whole, inFile); len(reason) > 0 {
			return reason
		}
		if !found && !moved && len(elsewhere) == 0 {
			return a.reasonToMiss(old.file.pattern)
		}
	}
	if moved {
		return nil
	}
	return elsewhere
}

// reasonToMiss says why a file that a pattern once matched may still be there, though it was not found.
func (a *admission) reasonToMiss(pattern string) Errors {
	reasons, listed := a.patterns[pattern]
	for _, other := range a.config.Include {
		if !listed && len(reasons) == 0 { // the pattern may have been mistyped
			reasons = a.patterns[other]
		}
	}
	if len(reasons) > 0 && slices.Contains(a.warnings, reasons[0]) {
		empty := reasons[0]
		empty.Message += ", so the connectors that were included run on; to remove the last of them, leave a file with connectors: []"
		return Errors{empty}
	}
	return reasons
}

// lineUp returns one entry for each name, in the files' order.
func (a *admission) lineUp(kept []entry) (all []entry) {
	running, groups := map[string]entry{}, map[string]bool{}
	for _, e := range slices.Concat(a.entries, kept) {
		if e.runs() {
			running[e.settings.Name], groups[e.settings.Group] = e, true
		}
	}
	listed := map[string]bool{}
	for _, e := range slices.Concat(a.entries, kept) {
		name := e.settings.Name
		if listed[name] || !safeName.MatchString(name) {
			continue
		}
		if runner, runs := running[name]; runs {
			e = runner
		} else {
			e.settings = e.outline(groups[e.settings.Group])
		}
		all, listed[name] = append(all, e), true
	}
	return all
}

// outline is enough of a connector that does not start to show it, to measure its lag and to keep its offsets.
func (e *entry) outline(groupTaken bool) Connector {
	c := e.settings
	faulty := func(key string) bool {
		return slices.ContainsFunc(e.faults, func(fault Error) bool { return fault.under(formatPath([]string{"connectors", index(e.index), key})) })
	}
	if groupTaken || faulty("group") {
		c.Group = defaultGroup(c.Name)
	}
	if c.Kafka != nil && faulty("kafka") {
		c.Kafka = &Kafka{Brokers: c.Kafka.Brokers}
	}
	if faulty("topics_regex") {
		c.TopicsRegex = ""
	}
	return Connector{
		Name: c.Name, Group: c.Group, Topics: c.Topics, TopicsRegex: c.TopicsRegex, StartFrom: c.StartFrom, Isolation: c.Isolation,
		Kafka: c.Kafka, DLQ: c.DLQ, Sink: Sink{Plugin: c.Sink.Plugin, SHA256: c.Sink.SHA256},
	}
}
