package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
)

const (
	maxColumns          = 1600
	maxNumericPrecision = 1000
)

var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

var sqlTypes = map[connectors.Type]string{
	connectors.TypeBool:           "boolean",
	connectors.TypeInt8:           "smallint",
	connectors.TypeInt16:          "smallint",
	connectors.TypeInt32:          "integer",
	connectors.TypeInt64:          "bigint",
	connectors.TypeFloat32:        "real",
	connectors.TypeFloat64:        "double precision",
	connectors.TypeDecimal:        "numeric",
	connectors.TypeString:         "text",
	connectors.TypeBytes:          "bytea",
	connectors.TypeUUID:           "uuid",
	connectors.TypeDate:           "date",
	connectors.TypeTime:           "time",
	connectors.TypeTimestamp:      "timestamptz",
	connectors.TypeLocalTimestamp: "timestamp",
}

// sqlTypeOf returns the type of a new column, or "" for a null with no schema.
func sqlTypeOf(f *field) string {
	if schema := f.schema(); schema != nil {
		name, known := sqlTypes[schema.Type]
		switch {
		case !known || schema.Name == debeziumJSON:
			return "jsonb"
		case name == "numeric" && schema.Precision > 0 && schema.Precision <= maxNumericPrecision && schema.Scale >= 0 && schema.Scale <= schema.Precision:
			return fmt.Sprintf("numeric(%d,%d)", schema.Precision, schema.Scale)
		}
		return name
	}
	if f.raw {
		return "text"
	}
	switch f.value[0] {
	case 'n':
		return ""
	case '"':
		return "text"
	case 't', 'f':
		return "boolean"
	case '{', '[':
		return "jsonb"
	}
	// The next record may have a fraction, or more digits than any float.
	return "numeric"
}

// defineColumns gives a null with no schema the type nullType, or no column if that is "".
func (c *Config) defineColumns(fields []field, nullType string, room int) (definitions []string, err error) {
	defined := make(map[string]bool)
	for i := range fields {
		name, sqlType := c.fold(string(fields[i].name)), sqlTypeOf(&fields[i])
		if sqlType == "timestamptz" && c.TimestampZone != "" {
			sqlType = "timestamp"
		}
		if sqlType == "" {
			sqlType = nullType
		}
		if sqlType == "" || defined[name] {
			continue
		}
		if err := checkColumnName(name); err != nil {
			return nil, err
		}
		if len(definitions) >= room {
			return nil, fmt.Errorf("the field %q would take the table past %d columns; nest or drop fields with a transform", name, maxColumns)
		}
		defined[name] = true
		definitions = append(definitions, quote(name)+" "+sqlType)
	}
	return definitions, nil
}

func checkColumnName(name string) error {
	if err := checkIdentifier(name); err != nil {
		return fmt.Errorf("a field cannot become a column: %w", err)
	}
	if slices.Contains(systemColumns, name) {
		return fmt.Errorf("the field %q has the name of a system column; rename it with a transform", name)
	}
	return nil
}

// addColumns returns "" if none of the fields says what type it needs.
func (c *Config) addColumns(t *table, fields []field) (string, error) {
	const add = " ADD COLUMN IF NOT EXISTS "
	definitions, err := c.defineColumns(fields, "", maxColumns-len(t.columns))
	if len(definitions) == 0 {
		return "", err
	}
	return "ALTER TABLE " + t.name + add + strings.Join(definitions, ","+add), nil
}

func createTable(name string, config *Config, record *recordFields, schema *connectors.Schema) (string, error) {
	key, err := keyOfNewTable(config.PrimaryKey, record)
	if err != nil {
		return "", err
	}
	fields := slices.Clone(record.all)
	if schema != nil {
		// The schema's fields come first, as this record may leave some out.
		declared := make([]field, len(schema.Fields))
		for i, member := range schema.Fields {
			declared[i] = field{name: []byte(member.Name), value: []byte("null"), parent: member.Schema, whole: true}
		}
		fields = slices.Insert(fields, record.keyCount, declared...)
	}
	nullType := "text"
	if config.UnknownFields == policyAddColumn {
		nullType = "" // its column can wait for a value
	}
	definitions, err := config.defineColumns(fields, nullType, maxColumns)
	if err != nil {
		return "", err
	}
	if len(key) > 0 {
		definitions = append(definitions, "PRIMARY KEY ("+config.fold(strings.Join(key, ", "))+")")
	}
	return "CREATE TABLE IF NOT EXISTS " + name + " (" + strings.Join(definitions, ", ") + ")", nil
}

// keyOfNewTable returns quoted column names.
func keyOfNewTable(key PrimaryKey, record *recordFields) ([]string, error) {
	const maxIndexColumns = 32
	source, names := record.all[:record.keyCount], key.Fields
	if key.From == fromValue {
		source = record.all
	}
	if len(names) == 0 {
		for _, f := range source {
			names = append(names, string(f.name))
		}
	}
	if key.isSet() && (len(names) == 0 || len(names) > maxIndexColumns) {
		return nil, fmt.Errorf("the key has %d fields, and a primary key takes 1 to %d", len(names), maxIndexColumns)
	}
	var columns []string
	for _, name := range names {
		if !slices.ContainsFunc(source, func(f field) bool { return string(f.name) == name && !f.isNull() }) {
			return nil, missingKeyField(name)
		}
		if !slices.Contains(columns, quote(name)) {
			columns = append(columns, quote(name))
		}
	}
	return columns, nil
}
