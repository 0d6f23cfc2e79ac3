package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options/textfile"
	"github.com/holdfast-sink/holdfast/runtime/internal/deadletters"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
)

const maxCorrectionSize connectors.ByteSize = 256 << 20

// valueFlags give a replay a corrected value.
type valueFlags struct {
	path       string
	correction deadletters.Correction
}

func addValueFlags(command *cobra.Command) *valueFlags {
	f, flags := &valueFlags{}, command.Flags()
	flags.StringVar(&f.path, "value", "", "send the one letter at --offset with the value in this `file`; - reads standard input")
	flags.BoolVar(&f.correction.Raw, "raw", false, "take --value byte for byte, encoded as in Kafka")
	flags.Int32Var(&f.correction.SchemaID, "schema-id", 0, "the registry's schema for --value, in place of the one that the letter names")
	return f
}

// read returns nil if there is no --value.
func (f *valueFlags) read(command *cobra.Command) (_ *deadletters.Correction, err error) {
	given, c := command.Flags().Changed, &f.correction
	switch {
	case !given("value") && (c.Raw || given("schema-id")):
		return nil, errors.New("--raw and --schema-id are about --value, which is missing")
	case !given("value"):
		return nil, nil
	case !given("offset"):
		return nil, errors.New("--value is for one letter; name it with --offset, and with --topic and --partition if need be")
	case given("schema-id") && (c.Raw || c.SchemaID <= 0):
		return nil, errors.New("--schema-id takes an id from 1 up, and not with --raw, whose bytes name their own")
	case f.path == "-":
		if c.Value, err = io.ReadAll(io.LimitReader(command.InOrStdin(), int64(maxCorrectionSize)+1)); len(c.Value) > int(maxCorrectionSize) {
			err = fmt.Errorf("standard input is larger than the limit of %s", maxCorrectionSize)
		}
	default:
		c.Value, err = textfile.Read(f.path, maxCorrectionSize)
	}
	if err != nil {
		return nil, fmt.Errorf("--value takes a file, or - for standard input: %w", err)
	}
	if !c.Raw {
		text, isText := textOfFile(c.Value)
		if !isText {
			return nil, errors.New("--value is not UTF-8 text; save it so, or add --raw if it is encoded as in Kafka")
		}
		c.Value = []byte(text)
	}
	if len(c.Value) == 0 {
		return nil, errors.New("--value is empty, as after a command that failed; nothing has been sent")
	}
	return c, nil
}

// textOfFile returns a file's text without its last line end, which editors and echo add. UTF-16
// needs its byte order mark, as binary data often looks like it.
func textOfFile(file []byte) (text string, isText bool) {
	text = textfile.Decode(file)
	if bytes.HasPrefix(file, []byte("\xff\xfe")) || bytes.HasPrefix(file, []byte("\xfe\xff")) {
		isText = !strings.ContainsAny(text, "\x00\ufffd") // the second replaces what could not be decoded
	} else {
		isText = utf8.Valid(file) && bytes.IndexByte(file, 0) < 0
	}
	return strings.TrimRight(strings.TrimSuffix(strings.TrimSuffix(text, "\x1a"), "\n"), "\r"), isText
}

// showValue prints a value exactly, for a file or a pipe. On a terminal it is escaped.
func showValue(command *cobra.Command, queue dlqTarget, filter deadletters.Filter, own parts.Set, raw bool) error {
	value, err := queue.Value(command.Context(), filter, own, raw)
	if err != nil {
		return letterError(err)
	}
	out, line := command.OutOrStdout(), fmt.Appendf(nil, "%s\n", value)
	switch readBack, isText := textOfFile(line); {
	case isDevice(out):
		_, err = fmt.Fprintln(out, letterBytes(value, 0))
	case raw:
		_, err = out.Write(value)
	case isText && readBack == string(value):
		_, err = out.Write(line)
	default:
		fmt.Fprintln(command.ErrOrStderr(), "note: this value is not plain text; to keep its bytes exact, replay it with --raw")
		_, err = out.Write(value)
	}
	return err
}

// letterError is terminalError, with the exit code of a wrong command line if no single letter was chosen.
func letterError(err error) error {
	if errors.Is(err, deadletters.ErrNotOneLetter) {
		return exitError{exitUsage, terminalError(err).Error()}
	}
	return terminalError(err)
}

func isDevice(out io.Writer) bool {
	file, isFile := out.(*os.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	return err != nil || info.Mode()&os.ModeCharDevice != 0
}
