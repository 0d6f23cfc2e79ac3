package options

import (
	"fmt"
	"strings"
)

// Markdown returns a reference table of the settings, keyed as by [Flatten].
func Markdown(opts []Option) string {
	var table strings.Builder
	table.WriteString("| Key | Type | Default | Meaning |\n|---|---|---|---|\n")
	for key, opt := range Flatten(opts) {
		fmt.Fprintf(&table, "| %s | %s | %s | %s |\n", code(key), typeName(opt), defaultCell(opt), meaning(opt))
	}
	return table.String()
}

func typeName(opt Option) string {
	switch {
	case (opt.Kind == List || opt.Kind == Map) && opt.Element().Kind != Any:
		return string(opt.Kind) + " of " + typeName(opt.Element())
	case opt.Secret:
		return "secret"
	}
	return string(opt.Kind)
}

func defaultCell(opt Option) string {
	switch {
	case opt.Default != "" && opt.Kind == List:
		return code("[" + strings.Join(SplitList(opt.Default), ", ") + "]")
	case opt.Default != "":
		return code(opt.Default)
	case opt.Required:
		return "required"
	case opt.Kind == Bool:
		return code("false")
	}
	return ""
}

var (
	proseEscapes = strings.NewReplacer("|", `\|`, "\n", " ", "<", `\<`, "*", `\*`)
	codeEscapes  = strings.NewReplacer("|", `\|`, "\n", `\n`)
)

func code(text string) string { return "`" + codeEscapes.Replace(text) + "`" }

func meaning(opt Option) string {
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
