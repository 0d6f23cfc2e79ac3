package preview

import (
	"go.yaml.in/yaml/v3"

	"github.com/holdfast-sink/holdfast/internal/options/textfile"
)

// Case is a connector's input, and what must come of it.
type Case struct {
	Name   string
	Line   int
	Inputs []Input

	outputs    []*expected
	outputLine int
}

// expected is a record that the sink must get. Only the keys that it has are checked.
type expected struct {
	*written
	batching
}

type batching struct {
	Write    int    `yaml:"write" min:"1"`
	ClosedBy string `yaml:"closed_by" enum:"max_records,max_bytes,max_wait,max_idle,close_when,memory,metadata,ordering"`
}

var outputKeys = append([]string{"write", "closed_by"}, recordKeys...)

// ReadCases reads a file of cases. A mistake in it is reported as config.Errors.
func (s *Subject) ReadCases(path string) (cases []*Case, err error) {
	data, err := textfile.Read(path, maxBytes)
	if err != nil {
		return nil, err
	}
	d := &document{file: path}
	root := d.parse(data)
	if root == nil {
		return nil, d.err()
	}
	var items []*yaml.Node
	if list := d.fields(root, "the file", "cases")["cases"]; list != nil {
		items = d.list(list, "cases")
	}
	if len(items) == 0 && d.err() == nil {
		d.fail(root.Line, "the file has no cases; list at least one under cases")
	}
	namedOn := map[string]int{}
	for _, item := range items {
		c := s.readCase(d, item)
		if c == nil {
			continue
		}
		if line := namedOn[c.Name]; line > 0 {
			d.fail(c.Line, "the case on line %d is also named %.80q; give each its own name", line, c.Name)
		}
		namedOn[c.Name], cases = c.Line, append(cases, c)
	}
	return cases, d.err()
}

func (s *Subject) readCase(d *document, item *yaml.Node) *Case {
	fields := d.fields(item, "a case", "name", "input", "output")
	switch {
	case fields == nil:
		return nil
	case fields["name"] == nil || fields["input"] == nil:
		d.fail(item.Line, "a case needs a name, an input and an output")
		return nil
	case fields["output"] == nil:
		d.fail(item.Line, "the case has no output; write output: [] if the sink must get nothing")
		return nil
	}
	c := &Case{Name: d.text(fields["name"], "name"), Line: item.Line, outputLine: fields["output"].Line}
	r, before := s.newSampler(d), len(d.problems)
	r.readRecords(fields["input"], "input")
	if c.Inputs = r.sample.Inputs; len(c.Inputs) == 0 && len(d.problems) == before {
		d.fail(fields["input"].Line, "the case has no records in its input, so it would test nothing")
	}
	for _, item := range d.list(fields["output"], "output") {
		switch fields := d.fields(item, "an output record", outputKeys...); {
		case fields == nil:
		case len(fields) == 0:
			d.fail(item.Line, "the output record is empty, so any would match; give its value")
		default:
			c.outputs = append(c.outputs, &expected{d.record(item.Line, fields), decodeFields[batching](d, fields)})
		}
	}
	return c
}
