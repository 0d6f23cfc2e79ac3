package testenv

import (
	"fmt"
	"strings"

	"github.com/holdfast-sink/holdfast/internal/options"
)

// ReferenceTable returns the Markdown table of settings that the docs must hold.
func ReferenceTable(opts []options.Option) string {
	var table strings.Builder
	table.WriteString("| Key | Type | Default | Meaning |\n|---|---|---|---|\n")
	for key, opt := range options.Flatten(opts) {
		fmt.Fprintf(&table, "| %s | %s | %s | %s |\n", code(key), opt.TypeName(), defaultCell(opt), meaning(opt))
	}
	return table.String()
}

func defaultCell(opt options.Option) string {
	switch {
	case opt.Default != "" && opt.Kind == options.List:
		return code("[" + strings.Join(options.SplitList(opt.Default), ", ") + "]")
	case opt.Default != "":
		return code(opt.Default)
	case opt.Required:
		return "required"
	case opt.Kind == options.Bool:
		return code("false")
	}
	return ""
}

var (
	proseEscapes = strings.NewReplacer("|", `\|`, "\n", " ", "<", `\<`, "*", `\*`)
	codeEscapes  = strings.NewReplacer("|", `\|`, "\n", `\n`)
)

func code(text string) string { return "`" + codeEscapes.Replace(text) + "`" }

func meaning(opt options.Option) string {
	sentences := []string{proseEscapes.Replace(opt.Doc)}
	if opt.Items != nil {
		opt = *opt.Items
	}
	if len(opt.Enum) > 0 {
		values := make([]string, len(opt.Enum))
		for i, value := range opt.Enum {
			values[i] = code(value)
		}
		sentences = append(sentences, "One of "+strings.Join(values, ", ")+".")
	}
	switch {
	case opt.Min != "" && opt.Max != "":
		sentences = append(sentences, "From "+opt.Min+" to "+opt.Max+".")
	case opt.Min != "":
		sentences = append(sentences, "At least "+opt.Min+".")
	case opt.Max != "":
		sentences = append(sentences, "At most "+opt.Max+".")
	}
	return strings.TrimSpace(strings.Join(sentences, " "))
}
