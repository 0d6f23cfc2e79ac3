package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/connectors"
)

type csvSettings struct {
	Columns []string `yaml:"columns" required:"true" doc:"The name of each column, in order."`
}

var csvFormat = connectors.FormatPlugin[csvSettings]{
	Name:          "csv",
	Summary:       "One row of comma-separated text.",
	Deterministic: true,
	New:           newCSV,
}

func newCSV(settings csvSettings) (connectors.Format, error) {
	// The schema is made once, as sinks tell schemas apart by their pointers.
	schema := &connectors.Schema{Type: connectors.TypeStruct}
	for _, column := range settings.Columns {
		schema.Fields = append(schema.Fields, connectors.Field{Name: column, Schema: &connectors.Schema{Type: connectors.TypeString}})
	}
	return connectors.FormatFunc(func(data []byte, _ []connectors.Header) ([]byte, *connectors.Schema, error) {
		if !utf8.Valid(data) {
			return nil, nil, errors.New("not valid UTF-8")
		}
		rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
		if err != nil {
			return nil, nil, err
		}
		if len(rows) != 1 || len(rows[0]) != len(settings.Columns) {
			return nil, nil, fmt.Errorf("not one row of %d columns", len(settings.Columns))
		}
		object := map[string]string{}
		for i, column := range settings.Columns {
			object[column] = rows[0][i]
		}
		text, err := json.Marshal(object)
		return text, schema, err
	}), nil
}
