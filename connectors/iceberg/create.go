package iceberg

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/catalog"
)

// newTableProperties keep old metadata files, one for each commit, from piling up.
var newTableProperties = map[string]string{
	"format-version": fmt.Sprint(formatVersion),
	"write.metadata.delete-after-commit.enabled": "true",
}

// partitionTerm is one item of partition_by.
type partitionTerm struct {
	column    string
	transform iceberg.Transform
}

var termPattern = regexp.MustCompile(`(?i)^(?:(identity|year|month|day|hour)s?\s*\(|(bucket|truncate)\s*\(\s*(\d+)\s*,)\s*([^(),]*[^(),\s])\s*\)$`)

func (c *Config) partitionTerms() (terms []partitionTerm, err error) {
	for _, text := range c.PartitionBy {
		term := partitionTerm{strings.TrimSpace(text), iceberg.IdentityTransform{}}
		if match := termPattern.FindStringSubmatch(term.column); match != nil {
			name := match[1]
			if name == "" {
				name = match[2] + "[" + match[3] + "]"
			}
			term.column = match[4]
			term.transform, err = iceberg.ParseTransform(strings.ToLower(name))
		}
		switch {
		case err != nil || term.column == "" || strings.ContainsAny(term.column, "(),"):
			return nil, fmt.Errorf(`partition_by: %q is not a column, year(c), month(c), day(c), hour(c), bucket(N, c) or truncate(N, c); put N first, and inside YAML's brackets, quote an item that has a comma`, text)
		case isMetadata(term.column) && !c.Metadata:
			return nil, fmt.Errorf("partition_by: only metadata: true gives a table the column %s", term.column)
		case slices.ContainsFunc(terms, term.repeats):
			return nil, fmt.Errorf("partition_by: %q says no more than another item of the same column; keep one", text)
		}
		terms = append(terms, term)
	}
	return terms, nil
}

func (t partitionTerm) isTime() bool {
	_, ok := t.transform.(iceberg.TimeTransform)
	return ok
}

func (t partitionTerm) repeats(other partitionTerm) bool {
	return t.column == other.column && (t.transform == other.transform || t.isTime() && other.isTime())
}

func newSpec(terms []partitionTerm, schema *iceberg.Schema) (iceberg.PartitionSpec, error) {
	var options []iceberg.PartitionOption
	for i, term := range terms {
		column, found := schema.FindFieldByName(term.column)
		if !found {
			return iceberg.PartitionSpec{}, fmt.Errorf("no record of the first batch has a value for %s; correct the name, or create the table yourself", term.column)
		}
		if !term.transform.CanTransform(column.Type) {
			return iceberg.PartitionSpec{}, fmt.Errorf("%s cannot be applied to %s, which is of type %s; convert the field with a transform, such as convert_timestamp for a time", term.transform, term.column, column.Type)
		}
		name, err := iceberg.GeneratePartitionFieldName(schema, iceberg.PartitionField{SourceIDs: []int{column.ID}, Transform: term.transform})
		if err != nil {
			return iceberg.PartitionSpec{}, err
		}
		options = append(options, iceberg.AddPartitionFieldBySourceID(column.ID, name, term.transform, schema, new(iceberg.PartitionDataIDStart+i)))
	}
	return iceberg.NewPartitionSpecOpts(options...)
}

// unusableError says that a table cannot be had under the name that a record gives.
type unusableError struct{ error }

func (e unusableError) Unwrap() error { return e.error }

// create returns an [unusableError] if the records or the name are at fault.
func (t *table) create(ctx context.Context, p *proposal) error {
	schema := iceberg.NewSchema(0, p.columns(p.root)...)
	spec, err := newSpec(t.sink.terms, schema)
	if err == nil {
		_, err = partitionSources(withAvroNames(spec), schema, &t.sink.config)
	}
	if err != nil {
		return unusableError{connectors.Fatal(fmt.Errorf("create the table %s: partition_by: %w", t.name, err))}
	}
	properties := maps.Clone(newTableProperties)
	maps.Copy(properties, t.sink.config.TableProperties)
	if err = t.sink.catalog.Create(ctx, t.name, schema, spec, properties); catalog.IsInvalid(err) {
		return unusableError{err}
	}
	return err
}
