package sinktest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/holdfast-sink/holdfast/internal/collector"
)

// Command makes a shell command into an [Options].ReadBack. The command prints
// one line of JSON for each stored value: an object for a value that is one,
// null for a null, or a string that holds any other value in base64.
func Command(command string) func(context.Context) ([][]byte, error) {
	return func(ctx context.Context) ([][]byte, error) {
		shell := exec.CommandContext(ctx, "/bin/sh", "-c", command)
		shell.WaitDelay = time.Second
		collector.BeforeBlocking()
		printed, err := shell.Output()
		if exit, failed := errors.AsType[*exec.ExitError](err); failed {
			return nil, fmt.Errorf("%w: %.1000s", err, bytes.TrimSpace(exit.Stderr))
		}
		if err != nil {
			return nil, err
		}
		return parseValues(printed)
	}
}

func parseValues(printed []byte) (values [][]byte, err error) {
	number := 0
	for line := range bytes.Lines(printed) {
		number++
		var value []byte
		switch line = bytes.TrimSpace(line); {
		case len(line) == 0:
			continue
		case line[0] == '{':
			value = line
		case string(line) != "null":
			// encoding/json decodes a string into a []byte as base64.
			if line[0] != '"' || json.Unmarshal(line, &value) != nil {
				return nil, fmt.Errorf("line %d is not a JSON object, null or a quoted base64 string: %.60q", number, line)
			}
		}
		values = append(values, value)
	}
	return values, nil
}
