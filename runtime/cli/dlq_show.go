package cli

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/runtime/internal/deadletters"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// shownBytes is how much of a key, value or header is shown without --full.
const shownBytes = 2048

var replayedWords = map[deadletters.Fate]string{
	deadletters.Pending: "no", deadletters.Dismissed: "no; it was dismissed",
	deadletters.Replayed: "yes", deadletters.Corrected: "yes, with a corrected value in place of this one",
}

func dlqShowCommand(setup supervisor.Setup) *cobra.Command {
	command := &cobra.Command{
		Use:   "show [CONNECTOR]",
		Short: "Print dead letters",
		Long:  "Print dead letters: where each came from, why it failed, and its record. Bytes that are not plain text are escaped.",
	}
	flags := addDLQFlags(command)
	addFateFlags(command, flags)
	limit := command.Flags().Uint("limit", 20, "stop after this many letters; 0 for all")
	full := command.Flags().Bool("full", false, "do not shorten long keys, values and headers; JSON never does")
	value := command.Flags().Bool("value", false, "print one letter's value alone, in the form that replay --value takes")
	raw := command.Flags().Bool("raw", false, "print --value byte for byte, encoded as in Kafka")
	command.MarkFlagsMutuallyExclusive("value", "json")
	command.RunE = func(command *cobra.Command, args []string) error {
		if *raw && !*value {
			return exitError{exitUsage, "--raw is about --value, which is missing"}
		}
		queue, err := flags.open(command, args)
		if err != nil {
			return err
		}
		defer queue.Close()
		if *value {
			return showValue(command, queue, flags.filter, setup.Parts, *raw)
		}
		return showLetters(command, queue, flags, *limit, *full)
	}
	return command
}

func showLetters(command *cobra.Command, queue dlqTarget, flags *dlqFlags, limit uint, full bool) error {
	out, stderr := command.OutOrStdout(), command.ErrOrStderr()
	var shown uint
	others, err := queue.Walk(command.Context(), flags.filter, func(e *deadletters.Entry) error {
		if shown++; limit > 0 && shown > limit {
			fmt.Fprintf(stderr, "note: there are more than these %d; see --limit\n", limit)
			return deadletters.ErrEnough
		}
		if *flags.asJSON {
			return printLetterJSON(out, e, shown == 1)
		}
		return printLetter(out, queue.Topic(), e, full)
	})
	if err != nil {
		return terminalError(err)
	}
	noteOtherConnectors(stderr, others)
	switch {
	case *flags.asJSON && shown == 0:
		_, err = fmt.Fprintln(out, "[]")
	case *flags.asJSON:
		_, err = fmt.Fprintln(out, "\n]")
	case shown == 0:
		_, err = fmt.Fprintln(out, "No letters.")
	}
	return err
}

func printLetter(out io.Writer, topic string, e *deadletters.Entry, full bool) error {
	limit := shownBytes
	if full {
		limit = 0
	}
	var text bytes.Buffer
	field := func(name, value string) { fmt.Fprintf(&text, "  %-10s %s\n", name, value) }
	fmt.Fprintln(&text, deadletters.Origin{Topic: topic, Partition: e.Place.Partition, Offset: e.Place.Offset})
	if e.HasContext {
		field("origin", terminalText(e.Origin().String()))
		field("connector", terminalText(e.Connector))
		field("cause", fmt.Sprintf("%s: %s at %s, in %s", deadletters.CauseID(e.Cause), terminalText(e.Kind), terminalText(e.Stage), terminalText(cmp.Or(e.Component, "-"))))
		field("message", letterBytes(append([]byte{}, e.Message...), limit))
	} else {
		field("origin", "unknown, as is the cause: the letter has no error headers")
	}
	if !e.FailedAt.IsZero() {
		field("failed at", letterTime(e.FailedAt))
	}
	if e.BatchID != "" {
		field("batch", fmt.Sprintf("%s, attempt %d", terminalText(e.BatchID), e.Attempts))
	}
	field("replayed", replayedWords[e.Fate])
	if e.Repeat {
		field("repeat", "an earlier letter has the same record")
	}
	field("timestamp", letterTime(e.Record.Timestamp))
	for _, header := range e.Record.Headers {
		field("header", letterBytes(append([]byte{}, header.Key...), limit)+": "+letterBytes(header.Value, limit))
	}
	field("key", letterBytes(e.Record.Key, limit))
	field("value", letterBytes(e.Record.Value, limit))
	_, err := fmt.Fprintln(out, &text)
	return err
}

// printLetterJSON prints one element of a JSON array, so that the letters need not all be in
// memory.
func printLetterJSON(out io.Writer, e *deadletters.Entry, first bool) error {
	headers := []object{}
	for _, header := range e.Record.Headers {
		headers = append(headers, object{"key": exactBytes(append([]byte{}, header.Key...)), "value": exactBytes(header.Value)})
	}
	letter := object{
		"dlq": e.Place, "repeat": e.Repeat,
		"replayed": e.Fate.WasReplayed(), "corrected": e.Fate == deadletters.Corrected, "dismissed": e.Fate == deadletters.Dismissed,
		"key": exactBytes(e.Record.Key), "value": exactBytes(e.Record.Value), "headers": headers,
	}
	if e.HasContext {
		letter["origin"], letter["connector"] = e.Origin(), e.Connector
		letter["cause"] = object{
			"id": deadletters.CauseID(e.Cause), "stage": e.Stage, "kind": e.Kind, "message": e.Message,
			"component": e.Component, "attempts": e.Attempts, "batch_id": e.BatchID,
		}
	}
	if !e.FailedAt.IsZero() {
		letter["failed_at"] = e.FailedAt.UTC()
	}
	if !e.Record.Timestamp.IsZero() {
		letter["timestamp_ms"] = e.Record.Timestamp.UnixMilli()
	}
	text := bytes.NewBufferString(",\n")
	if first {
		text = bytes.NewBufferString("[\n")
	}
	if err := printTerminalJSON(text, letter); err != nil {
		return err
	}
	_, err := out.Write(bytes.TrimSuffix(text.Bytes(), []byte("\n")))
	return err
}

// exactBytes is null, a string, or base64 for bytes that JSON's strings cannot hold.
func exactBytes(data []byte) any {
	switch {
	case data == nil:
		return nil
	case utf8.Valid(data):
		return string(data)
	}
	return object{"base64": base64.StdEncoding.EncodeToString(data)}
}
