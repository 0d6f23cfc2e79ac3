package connectimport

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

// Source is the connectors of one file.
type Source struct {
	file        string
	definitions []definition
	worker      map[string]string
}

// Read takes a connector's .properties or JSON, Strimzi's resources, or a cluster's answer to
// /connectors?expand=info. The file's name is used in errors, and for a connector that has no name.
func Read(file string, data []byte) (*Source, error) {
	definitions, err := readDefinitions(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	s := &Source{file: file, definitions: definitions}
	for i := range definitions {
		if definitions[i].file = file; s.worker == nil {
			s.worker = definitions[i].worker
		}
	}
	return s, nil
}

// UseWorker takes the brokers, the security and the default converters from a worker's .properties.
func (s *Source) UseWorker(file string, data []byte) error {
	worker, err := readProperties(decodeText(data))
	if err == nil && worker["bootstrap.servers"] == "" {
		err = errors.New("there is no bootstrap.servers; give the Connect worker's .properties")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	s.worker = worker
	for i := range s.definitions {
		s.definitions[i].worker = worker
	}
	return nil
}

// Single makes a whole config of a file that has one connector.
func (s *Source) Single() (Result, error) {
	if len(s.definitions) > 1 {
		return Result{}, fmt.Errorf("%s: it holds %d connectors; give --out, a folder for a file of each", s.file, len(s.definitions))
	}
	c := newConverter(newNames())
	if err := c.convert(s.definitions[0]); err != nil {
		return Result{}, errors.New(s.file + ": " + strings.ReplaceAll(err.Error(), "\n", "\n"+s.file+": "))
	}
	return c.result(tree{"kafka": c.kafka})
}

// Folder is where, beside its main file, a cluster's connectors go.
const Folder = "connectors.d"

// Cluster is a main file, and a file for each connector that it includes from [Folder].
type Cluster struct {
	Main       Result
	Connectors []Result
	Skipped    []Skipped
}

// Skipped is a connector that got no file.
type Skipped struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// Cluster converts every connector that it can.
func (s *Source) Cluster() (cluster Cluster, err error) {
	taken := newNames()
	main := newConverter(taken)
	main.takeSettings(definition{worker: s.worker})
	main.convertCluster()
	main.fitLimits()
	if len(main.problems) > 0 {
		return cluster, fmt.Errorf("the worker's settings: %w", errors.Join(main.problems...))
	}
	for _, d := range s.definitions {
		result, err := convertMember(d, taken, main)
		if err != nil {
			cluster.Skipped = append(cluster.Skipped, Skipped{cmp.Or(d.settings["name"], s.file), strings.ReplaceAll(err.Error(), "\n", "; ")})
		} else {
			cluster.Connectors = append(cluster.Connectors, result)
		}
	}
	cluster.Main, err = main.render("Stop the connectors there before starting these: they share groups.",
		tree{"kafka": main.kafka, "include": []string{Folder + "/*.yaml"}})
	return cluster, err
}

func convertMember(d definition, taken *names, main *converter) (Result, error) {
	c, shared := newConverter(taken), main.kafka
	c.brokersNoted = !main.has("bootstrap.servers")
	if err := c.convert(d); err != nil {
		return Result{}, err
	}
	if c.connector.get("sink.plugin") == unknownPlugin {
		return Result{}, fmt.Errorf("%.100q: %w", c.peek("connector.class"), errUnknownSink)
	}
	for _, section := range []string{"tls", "sasl"} {
		if shared[section] != nil && c.kafka[section] == nil {
			c.block("security.protocol", "the worker uses "+section+" and this connector does not; run it in a worker of its own")
		}
	}
	for key, value := range c.kafka {
		if !reflect.DeepEqual(value, shared[key]) {
			c.connector.set("kafka."+key, value)
		}
	}
	return c.result(tree{})
}

// isWorkersOnly says whether Connect reads a key only in a worker's file, though it looks like a connector's.
func isWorkersOnly(key string) bool {
	return strings.HasPrefix(key, "consumer.") && !strings.HasPrefix(key, "consumer.override.")
}

// workersShare matches the settings of a worker that its sink connectors get.
var workersShare = regexp.MustCompile(`^(bootstrap\.servers$|security\.protocol$|offset\.flush\.interval\.ms$|(ssl|sasl|consumer|config\.providers)\.|(key|value)\.converter)`)

// takeSettings lays a connector's settings over its worker's.
func (c *converter) takeSettings(d definition) {
	// A converter's settings come from the same file as its class.
	ownsConverter := func(key string) (isConverters, owns bool) {
		side, _, isConverters := strings.Cut(key, ".converter")
		return isConverters && (side == "key" || side == "value"), strings.TrimSpace(d.settings[side+".converter"]) != ""
	}
	for key, value := range d.worker {
		if isConverters, owns := ownsConverter(key); workersShare.MatchString(key) && (!isConverters || !owns) {
			c.settings[key], c.fromWorker[key] = value, true
		}
	}
	for _, key := range sortedKeys(d.settings) {
		isConverters, owns := ownsConverter(key)
		switch {
		case isWorkersOnly(key):
			c.notes = append(c.notes, Note{Key: key, Reason: "left out: in a connector, Connect reads only consumer.override.*"})
		case isConverters && !owns:
			c.notes = append(c.notes, Note{Key: key, Reason: "left out: Connect reads it only beside the converter's class"})
		default:
			c.settings[key], c.fromWorker[key] = d.settings[key], false
		}
	}
}
