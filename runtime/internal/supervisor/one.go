package supervisor

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/origin"
)

// LoadOne is Load for a command about the one connector that choose picks. It fails only on the problems
// that stand in that connector's way. Without withSink, its sink's settings and its memory do not count, and no plugin runs.
func (s Setup) LoadOne(ctx context.Context, path string, withSink bool, choose func(*config.Config) (config.Connector, error)) (*config.Config, config.Connector, error) {
	cfg, index, found, err := Choose(path, choose)
	if err != nil {
		return nil, config.Connector{}, err
	}
	if withSink {
		each, err := s.checkConnectors(ctx, cfg, found, func(i int) bool { return i == index })
		if err != nil {
			return nil, config.Connector{}, err
		}
		found = append(found, each[index]...)
	} else {
		found = slices.DeleteFunc(found, func(e config.Error) bool {
			return Under(e, "plugins", "connectors[].sink", "connectors[].memory_limit")
		})
	}
	return cfg, cfg.Connectors[index], inOrder(cfg, found)
}

// Choose reads a config, and returns the index of the connector that choose picks, with the problems that concern it.
func Choose(path string, choose func(*config.Config) (config.Connector, error)) (cfg *config.Config, index int, own config.Errors, err error) {
	cfg, loading := config.Load(path)
	if cfg == nil {
		return nil, 0, nil, loading
	}
	chosen, err := choose(cfg)
	if err != nil {
		// The connector may be in a file that cannot be read, or have a mistake in the keys that choose looks at.
		found, _ := errors.AsType[config.Errors](loading)
		if found = slices.DeleteFunc(found, func(e config.Error) bool { return !mayHide(e) }); len(found) > 0 {
			err = append(config.Errors{{Message: err.Error()}}, found...)
		}
		return nil, 0, nil, err
	}
	index = IndexOf(cfg, chosen.Name)
	own, _ = errors.AsType[config.Errors](origin.Concerning(cfg, index, loading))
	return cfg, index, own, nil
}

// IndexOf finds a connector by its name. Of two with one name, it finds the one that would run.
func IndexOf(cfg *config.Config, name string) int {
	for i, c := range cfg.Connectors {
		if c.Name == name && len(origin.HomeOf(cfg, i).Faults) == 0 {
			return i
		}
	}
	return slices.IndexFunc(cfg.Connectors, func(c config.Connector) bool { return c.Name == name })
}

// mayHide picks the problems with a whole file, with a connector's name, and with keys that are not known.
func mayHide(e config.Error) bool {
	return e.Path == "" || e.Path == "connectors" || strings.HasSuffix(e.Path, "]") && !strings.Contains(e.Path, ".") ||
		Under(e, "connectors[].name") || strings.HasPrefix(e.Message, "unknown key")
}

// Under reports whether a problem is at or below one of the sections, in which connectors[] stands for any connector.
func Under(problem config.Error, sections ...string) bool {
	path := problem.Path
	if rest, ok := strings.CutPrefix(path, "connectors["); ok {
		path = "connectors[" + strings.TrimLeft(rest, "0123456789")
	}
	return slices.ContainsFunc(sections, func(section string) bool {
		rest, has := strings.CutPrefix(path, section)
		return has && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}
