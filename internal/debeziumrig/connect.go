// Package debeziumrig runs Debezium under Kafka Connect, and compares databases. It does without
// package testing, so that a benchmark can use it too.
package debeziumrig

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// JSONConverter is Kafka's own converter.
const JSONConverter = "org.apache.kafka.connect.json.JsonConverter"

// Settings are those of a Connect worker or of a connector.
type Settings map[string]string

// With returns a copy that has more settings.
func (s Settings) With(more Settings) Settings {
	all := maps.Clone(s)
	maps.Copy(all, more)
	return all
}

// Write saves the settings as a properties file.
func (s Settings) Write(path string) error {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(s)) {
		fmt.Fprintf(&text, "%s=%s\n", key, strings.ReplaceAll(s[key], `\`, `\\`))
	}
	return os.WriteFile(path, []byte(text.String()), 0o600)
}

// Connect is a standalone Kafka Connect worker.
type Connect struct {
	// Classpath is what one of the scripts test/servers/debezium*.sh prints.
	Classpath string
	Brokers   []string
	// Dir gets the settings and the sources' offsets, so a second start goes on from the first.
	Dir        string
	JavaFlags  []string
	Connectors []Settings
	Log        io.Writer

	process *exec.Cmd
}

// Start starts the JVM, and does not wait for it.
func (c *Connect) Start() error {
	worker := Settings{
		"name": "worker", "bootstrap.servers": strings.Join(c.Brokers, ","), "listeners": "http://127.0.0.1:0",
		"plugin.discovery": "service_load", "key.converter": JSONConverter, "value.converter": JSONConverter,
		"offset.storage.file.filename": filepath.Join(c.Dir, "offsets"), "offset.flush.interval.ms": "2000",
	}
	args := slices.Concat(c.JavaFlags, []string{"-cp", c.Classpath, "org.apache.kafka.connect.cli.ConnectStandalone"})
	for _, settings := range append([]Settings{worker}, c.Connectors...) {
		path := filepath.Join(c.Dir, settings["name"]+".properties")
		if err := settings.Write(path); err != nil {
			return err
		}
		args = append(args, path)
	}
	process := exec.Command("java", args...)
	process.Stdout, process.Stderr = c.Log, c.Log
	if err := process.Start(); err != nil {
		return err
	}
	c.process = process
	return nil
}

// Kill ends the JVM with SIGKILL, if it runs.
func (c *Connect) Kill() error {
	if c.process == nil {
		return nil
	}
	process := c.process
	c.process = nil
	if err := process.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	_ = process.Wait() // it reports the signal
	return nil
}
