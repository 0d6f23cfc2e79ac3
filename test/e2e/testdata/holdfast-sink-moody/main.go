// A sink that appends lines to a file, and misbehaves when it is told to.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/plugins/serve"
)

type config struct {
	Dir string `yaml:"dir" required:"true"`
}

func (c config) write(_ context.Context, batch *connectors.Batch) error {
	var lines []byte
	for _, record := range batch.Records {
		value := string(record.Value)
		_, calm := os.Stat(filepath.Join(c.Dir, ".calm"))
		switch {
		case strings.HasPrefix(value, "poison"), strings.HasPrefix(value, "moody") && calm != nil:
			panic("cannot stand " + value)
		case value == "hang" && os.Mkdir(filepath.Join(c.Dir, ".hung"), 0o700) == nil:
			select {}
		}
		fmt.Println("noise on standard output")
		lines = append(append(lines, value...), '\n')
	}
	file, err := os.OpenFile(filepath.Join(c.Dir, fmt.Sprint(os.Getpid())), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.Write(lines)
	return err
}

func main() {
	serve.Main(connectors.Plugin[config]{
		Name: "moody",
		Open: func(_ context.Context, c config) (connectors.Sink, error) { return connectors.SinkFunc(c.write), nil },
	})
}
