package config

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/options/textfile"
	"github.com/holdfast-sink/holdfast/internal/yamlfile"
)

const maxFileSize = 4 << 20

// Load reads the file at path and gives it to [Parse].
func Load(path string) (*Config, error) {
	data, err := textfile.Read(path, maxFileSize)
	if err != nil {
		return nil, fmt.Errorf("reading the config: %w", err)
	}
	return Parse(path, data)
}

// Parse reads a config from YAML, expands its ${...} references, applies the
// environment's HOLDFAST_ overrides and checks the result. Errors are reported
// under name, relative paths start from its folder, and a reload reads that file.
//
// The names of formats, strategies, transforms and plugins are checked later, by
// the runtime, as a program may add its own.
//
// The error is an [Errors]. If data is well-formed YAML, the config is returned
// with it, filled in as far as possible, so that a caller can look for further
// problems; it is not fit to run.
//
// The files under include are read from disk, and their connectors follow the file's own.
func Parse(name string, data []byte) (*Config, error) {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		variable, value, _ := strings.Cut(entry, "=")
		env[variable] = value
	}
	return parse(name, data, env)
}

func parse(name string, data []byte, env map[string]string) (*Config, error) {
	s := newSource(name)
	s.data, s.env = slices.Clone(data), env
	config, err := s.parse()
	if config == nil || len(config.Include) == 0 {
		return config, err
	}
	problems, _ := errors.AsType[Errors](err)
	problems = config.readIncludes(problems)
	return config, append(problems, config.faults()...).orNil()
}

// parse reads one file, without those that it includes.
func (s *source) parse() (*Config, error) {
	found := &findings{source: s}
	references := substituter{env: s.env, readFile: s.include, used: map[string]bool{}}
	tree, fatal := found.readTree(s.data, references.expand)
	if fatal != nil {
		fatal.File = s.name
		return nil, Errors{*fatal}
	}

	root := options.Option{Kind: options.Object, Fields: options.MustDescribe[Config]()}
	file, env := setting{option: root, current: tree}, s.env
	if s.worker != nil {
		found.keepConnectors(tree, root)
		env = s.ownOverrides(file)
	}
	tree, err := layer(tree, &overrides{findings: found, file: file, env: env, referenced: references.used, setBy: map[string]string{}})
	if err != nil {
		return nil, err
	}

	config := &Config{source: found.source}
	found.checkBareNumbers(tree)
	for _, problem := range options.Decode(tree, config) {
		found.report(problem.Path, "%s", problem.Message)
	}
	if s.worker != nil {
		config.Kafka, config.Spool = s.worker.Kafka, s.worker.Spool
	} else {
		config.complete()
		found.checkWorker(config)
		found.checkHasConnectors(config, tree)
	}
	config.completeConnectors(tree)
	s.hideReferences(config.Connectors)
	found.checkConnectors(config, tree)
	return config, found.errors.orNil()
}

func (f *findings) readTree(data []byte, expand func(string) (string, error)) (map[string]any, *Error) {
	if len(data) > maxFileSize {
		return nil, &Error{Message: fmt.Sprintf("is larger than the limit of %d MiB", maxFileSize>>20)}
	}
	root, problem := yamlfile.Parse(data)
	if problem != nil {
		return nil, &Error{Line: problem.Line, Message: problem.Message}
	}
	if root == nil {
		return map[string]any{}, nil
	}
	if f.worker != nil {
		root = underConnectors(root)
	}
	if root.Kind != yaml.MappingNode {
		return nil, &Error{Line: root.Line, Message: "must be a YAML mapping with a connectors key; holdfast init writes one, and holdfast import converts Kafka Connect's files"}
	}
	f.lines[""] = root.Line
	builder := treeBuilder{findings: f, expand: expand}
	tree, _ := builder.build(root, nil).(map[string]any)
	if tree == nil {
		tree = map[string]any{}
	}
	return tree, builder.overflow
}

// complete fills in what follows from other settings.
func (c *Config) complete() {
	for _, path := range c.paths() {
		*path = c.source.resolve(*path)
	}
	c.Kafka.Brokers = splitCommas(c.Kafka.Brokers)
}

func (c *Config) completeConnectors(tree map[string]any) {
	for i := range c.Connectors {
		connector := &c.Connectors[i]
		if own := connector.Kafka; own != nil {
			for _, path := range own.paths() {
				*path = c.source.resolve(*path)
			}
			own.Brokers = splitCommas(own.Brokers)
		}
		connector.Topics = splitCommas(connector.Topics)
		connector.Sink.SHA256 = strings.ToLower(connector.Sink.SHA256)
		connector.Aggregation.complete(aggregationAsTyped(tree, i), c.Spool != nil)
		connector.fitRateLimit(aggregationAsTyped(tree, i))
		if connector.Group == "" {
			connector.Group = defaultGroup(connector.Name)
		}
	}
}

func defaultGroup(connector string) string { return "holdfast-" + connector }

func (c *Config) paths() []*string {
	var paths []*string
	for i := range c.Plugins.Dirs {
		paths = append(paths, &c.Plugins.Dirs[i])
	}
	if c.Spool != nil {
		paths = append(paths, &c.Spool.Dir)
	}
	paths = append(paths, c.Kafka.paths()...)
	if c.Admin.TLS != nil {
		paths = append(paths, &c.Admin.TLS.CertFile, &c.Admin.TLS.KeyFile)
	}
	return paths
}

// splitCommas splits each item at commas, as Kafka's own tools do, so that one
// ${...} can hold several. Neither an address nor a topic can hold a comma.
func splitCommas(items []string) []string {
	var split []string
	for _, item := range items {
		parts := options.SplitList(item)
		if parts == nil {
			parts = []string{""}
		}
		split = append(split, parts...)
	}
	return split
}
