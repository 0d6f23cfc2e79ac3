package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// Load reads a config file and checks it. The problems of the file and those that it includes, of their
// transforms and of each plugin's settings come back together, as config.Errors.
func (s Setup) Load(ctx context.Context, path string) (*config.Config, error) {
	cfg, err := config.Load(path)
	if cfg == nil {
		return nil, err
	}
	found, _ := errors.AsType[config.Errors](err)
	return cfg, s.Check(ctx, cfg, found)
}

// Check adds to the problems found so far those that only the transforms and
// the plugins can see. It touches neither Kafka nor any destination.
func (s Setup) Check(ctx context.Context, cfg *config.Config, found config.Errors) error {
	each, err := s.checkConnectors(ctx, cfg, found, func(int) bool { return true })
	if err != nil {
		return err
	}
	return inOrder(cfg, slices.Concat(found, checkCertificates(cfg, found), slices.Concat(each...)))
}

// LoadToRun is Load for a worker, which only the main file's problems stop. Problems gives the others.
func (s Setup) LoadToRun(ctx context.Context, path string) (*config.Config, error) {
	return s.load(ctx, path, nil, nil)
}

// Admit is LoadToRun for a config that has been read.
func (s Setup) Admit(ctx context.Context, cfg *config.Config) (*config.Config, error) {
	return s.admit(ctx, cfg, nil, nil, nil)
}

// proven reports whether an included connector needs no check.
type proven func(*config.Config, config.Connector) bool

func (s Setup) load(ctx context.Context, path string, inForce *config.Config, skip proven) (*config.Config, error) {
	cfg, err := config.Load(path)
	if cfg == nil {
		return nil, err
	}
	found, _ := errors.AsType[config.Errors](err)
	return s.admit(ctx, cfg, found, inForce, skip)
}

func (s Setup) admit(ctx context.Context, cfg *config.Config, found config.Errors, inForce *config.Config, skip proven) (*config.Config, error) {
	each, err := s.checkConnectors(ctx, cfg, found, func(i int) bool {
		return skip == nil || !origin.HomeOf(cfg, i).Included || !skip(cfg, cfg.Connectors[i])
	})
	if err != nil {
		return nil, err
	}
	faults := origin.Faults(cfg)
	whole := slices.DeleteFunc(slices.Clone(found), func(e config.Error) bool { return slices.Contains(faults, origin.Problem(e)) })
	whole = append(whole, checkCertificates(cfg, whole)...)
	apart := make([][]origin.Problem, len(each))
	for i, problems := range each {
		if !origin.HomeOf(cfg, i).Included {
			whole = append(whole, problems...)
			continue
		}
		for _, problem := range problems {
			apart[i] = append(apart[i], origin.Problem(problem))
		}
	}
	if len(whole) > 0 {
		return nil, inOrder(cfg, whole)
	}
	admitted, err := origin.Admit(cfg, inForce, apart)
	if err != nil {
		return nil, err
	}
	return admitted.(*config.Config), nil
}

// inOrder returns problems by file and line, the overrides' and the main file's first, or nil if there are none.
func inOrder(cfg *config.Config, problems config.Errors) error {
	if len(problems) == 0 {
		return nil
	}
	file := func(e config.Error) string {
		if e.File == origin.File(cfg) || e.Line == 0 && strings.HasPrefix(e.File, "HOLDFAST_") {
			return ""
		}
		return e.File
	}
	slices.SortStableFunc(problems, func(a, b config.Error) int { return cmp.Or(cmp.Compare(file(a), file(b)), a.Line-b.Line) })
	return problems
}

// Problems returns the faults in a config that runs in spite of them.
func Problems(cfg *config.Config) (problems []status.Problem) {
	for _, fault := range origin.Faults(cfg) {
		problems = append(problems, status.Problem(fault))
	}
	return problems
}

// summary is the first of some faults, and a count of the rest.
func summary(faults []origin.Problem) string {
	text := config.Error(faults[0]).Error()
	if len(faults) > 1 {
		text += fmt.Sprintf(" (and %d more, which holdfast validate lists)", len(faults)-1)
	}
	return text
}

func (s *Supervisor) logFaults(cfg *config.Config) {
	for _, warning := range origin.Warnings(cfg) {
		s.Log.Warn("check the config's include", "warning", config.Error(warning).Error())
	}
	for _, fault := range origin.Faults(cfg) {
		s.Log.Error("a part of the config has a fault; the rest is applied", "error", config.Error(fault).Error())
	}
	for i, c := range cfg.Connectors {
		if home := origin.HomeOf(cfg, i); home.Kept {
			s.Log.Warn("connector keeps the settings that it had", "connector", c.Name, "file", home.File)
		} else if len(home.Faults) > 0 {
			s.Log.Warn("connector is not started", "connector", c.Name, "file", home.File)
		}
	}
}
