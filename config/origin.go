package config

import (
	"errors"
	"slices"
	"strconv"

	"github.com/holdfast-sink/holdfast/internal/origin"
)

func init() {
	origin.File = func(cfg any) string { return cfg.(*Config).file() }
	origin.Reread = func(cfg any, connector int) (any, error) { return cfg.(*Config).reread(connector) }
	origin.References = func(cfg any, connector string) []origin.Reference { return cfg.(*Config).referencesOf(connector) }
	origin.ErrorAt = func(cfg any, path []string, message string) origin.Problem {
		return origin.Problem(cfg.(*Config).errorAt(path, message))
	}
	origin.HomeOf = func(cfg any, connector int) origin.Home { return cfg.(*Config).homeOf(connector) }
	origin.Faults = func(cfg any) []origin.Problem { return asProblems(cfg.(*Config).faults()) }
	origin.Warnings = func(cfg any) []origin.Problem {
		if included := cfg.(*Config).inclusion; included != nil {
			return asProblems(included.warnings)
		}
		return nil
	}
	origin.Concerning = func(cfg any, connector int, err error) error {
		problems, _ := errors.AsType[Errors](err)
		return cfg.(*Config).concerning(connector, problems).orNil()
	}
	origin.Admit = func(cfg, inForce any, found [][]origin.Problem) (any, error) {
		faults := make([]Errors, len(found))
		for i, problems := range found {
			for _, problem := range problems {
				faults[i] = append(faults[i], Error(problem))
			}
		}
		return cfg.(*Config).admit(inForce.(*Config), faults)
	}
}

func asProblems(all Errors) (problems []origin.Problem) {
	for _, problem := range all {
		problems = append(problems, origin.Problem(problem))
	}
	return problems
}

func (c *Config) file() string {
	if c.source == nil {
		return ""
	}
	return c.source.name
}

func (c *Config) homeOf(connector int) origin.Home {
	e := c.entry(connector)
	home := origin.Home{Included: e.included(), Faults: asProblems(e.problems()), Kept: e.kept}
	if e.file != nil {
		home.File = e.file.name
	}
	return home
}

func (c *Config) errorAt(path []string, message string) Error {
	file := c.source
	if len(path) > 1 && path[0] == "connectors" {
		if i, err := strconv.Atoi(path[1]); err == nil && i >= 0 && i < len(c.Connectors) {
			e := c.entry(i)
			file, path = e.file, slices.Concat([]string{"connectors", index(e.index)}, path[2:])
		}
	}
	if file == nil {
		return Error{Path: formatPath(path), Message: message}
	}
	return file.errorAt(path, file.withoutSecrets(path, message))
}
