package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// The strength of a claim to a name or a group. Of two equal claims neither holds, since the
// wrong one would commit records that the right one's destination never gets.
const (
	byAnyone = iota
	byNamesake
	byRunning
	byMainFile
)

func (a *admission) claimToName(e *entry) int {
	switch old := a.byName[e.settings.Name]; {
	case !e.included():
		return byMainFile
	case old != nil && old.included() && old.file.name == e.file.name:
		return byRunning
	case strings.TrimSuffix(filepath.Base(e.file.name), filepath.Ext(e.file.name)) == e.settings.Name:
		return byNamesake
	}
	return byAnyone
}

func (a *admission) claimToGroup(e *entry) int {
	switch old := a.byName[e.settings.Name]; {
	case !e.included():
		return byMainFile
	case old != nil && old.settings.Group == e.settings.Group:
		return byRunning
	case e.settings.Group == defaultGroup(e.settings.Name):
		return byNamesake
	}
	return byAnyone
}

// refuseDuplicates reports whether it refused any. A connector with a fault still has its claims.
func (a *admission) refuseDuplicates(kept []entry) (refused bool) {
	rivals := slices.Concat(a.entries, kept)
	for i := range a.entries {
		e := &a.entries[i]
		for j := 0; j < len(rivals) && e.included() && e.sound(); j++ {
			switch rival, sameName := &rivals[j], rivals[j].settings.Name == e.settings.Name; {
			case rival.file == e.file: // checkConnectors has compared them
			case sameName && a.claimToName(rival) >= a.claimToName(e):
				e.clashes, refused = Errors{nameClash(e, rival)}, true
			case !sameName && rival.settings.Group == e.settings.Group && a.claimToGroup(rival) >= a.claimToGroup(e):
				e.clashes, refused = Errors{groupClash(e, rival)}, true
			}
		}
	}
	return refused
}

func nameClash(e, rival *entry) Error {
	return e.errorAt("name", "the connector at %s is also named %q; give each its own name", rival.place(), e.settings.Name)
}

func groupClash(e, rival *entry) Error {
	return e.errorAt("group", "the connector at %s is also in the group %q, so each would get only some partitions; give each its own group", rival.place(), e.settings.Group)
}

// clashesWithMain finds the main file's connectors that would take the place of one that runs on.
func (a *admission) clashesWithMain(kept []entry) (problems Errors) {
	for i := range a.entries {
		for j := 0; j < len(kept) && !a.entries[i].included(); j++ {
			switch e, old := &a.entries[i], &kept[j]; {
			case e.settings.Name == old.settings.Name:
				problems = append(problems, nameClash(e, old))
			case e.settings.Group == old.settings.Group:
				problems = append(problems, groupClash(e, old))
			}
		}
	}
	return problems
}

// refuseOverBudget gives out memory_limit: to the main file, to what runs and asks for no more, and then to the
// rest, smallest first. whole has the connectors that do not fit even as they are.
func (a *admission) refuseOverBudget(kept []entry) (refused bool, whole Errors) {
	var queue []*entry
	for i := range kept {
		queue = append(queue, &kept[i])
	}
	for i := range a.entries {
		if a.entries[i].sound() {
			queue = append(queue, &a.entries[i])
		}
	}
	slices.SortStableFunc(queue, func(x, y *entry) int {
		return cmp.Or(cmp.Compare(a.claimToMemory(y), a.claimToMemory(x)), cmp.Compare(x.settings.MemoryLimit, y.settings.MemoryLimit))
	})
	memory := budget{limit: a.config.MemoryLimit}
	for _, e := range queue {
		switch reason := memory.take(e.settings); {
		case reason == "":
		case e.kept:
			whole = append(whole, a.config.errorAt([]string{"memory_limit"}, fmt.Sprintf("is too small for connector %s, which is running: %s", e.settings.Name, reason)))
		case e.included():
			e.clashes, refused = Errors{e.errorAt("memory_limit", "%s", reason)}, true
		}
	}
	return refused, whole
}

func (a *admission) claimToMemory(e *entry) int {
	switch old := a.byName[e.settings.Name]; {
	case !e.included() && !e.kept:
		return byMainFile
	case old != nil && e.settings.MemoryLimit <= old.settings.MemoryLimit:
		return byRunning
	}
	return byAnyone
}
