package columns

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
)

const hiddenRemedy = "rename the folder in the sink's name, as in kafka_date={date}, or rename the field"

// SetName tells a new encoder the template of its files' names. Query engines take a folder such
// as year=2024 for a column, and show its value in place of a field that is named year.
func (e *Encoder) SetName(template string) error {
	segments := strings.Split(template, "/")
	for _, folder := range segments[:len(segments)-1] {
		// A folder that is named after its own field shows that field's value.
		if name, value, found := strings.Cut(folder, "="); found && value != "{field:"+name+"}" {
			e.folders = append(e.folders, strings.ToLower(name))
		}
	}
	if e.former != nil {
		if err := e.former.SetName(template); err != nil {
			return err
		}
	}
	return e.planFallback()
}

func (e *Encoder) isHidden(name string) bool {
	return slices.Contains(e.folders, strings.ToLower(name))
}

func (e *Encoder) hiddenIn(fields []connectors.Field) (names []string) {
	for _, field := range fields {
		if e.isHidden(field.Name) {
			names = append(names, field.Name)
		}
	}
	return names
}

// warnOfHidden says it once for each field.
func (e *Encoder) warnOfHidden(p *plan) {
	warn := func(names []string, what string) {
		for _, name := range names {
			if _, warned := e.warned.LoadOrStore(strings.ToLower(name), true); !warned {
				slog.Warn(what+"; "+hiddenRemedy, "field", name)
			}
		}
	}
	warn(p.hidden, "a field is stored, but query engines will show the value of the folder with its name instead")
	warn(p.displaced, "a field went to the column _extra, as query engines would show the value of the folder with its name in place of its own column")
}

// checkPortable refuses the names that query engines would hide or confuse.
func (e *Encoder) checkPortable(schema *connectors.Schema, hidden []string) error {
	if len(hidden) > 0 {
		return fmt.Errorf("query engines would show the folder %s= in place of the field %s; %s", strings.ToLower(hidden[0]), hidden[0], hiddenRemedy)
	}
	root := *schema
	if e.config.Metadata {
		root.Fields = slices.Concat(root.Fields, MetadataFields)
	}
	return checkCase(&root, "", 0)
}

// checkCase is for a schema that has compiled, and so is of a bounded size.
func checkCase(schema *connectors.Schema, path string, depth int) error {
	if schema == nil || IsJSON(schema, depth) {
		return nil
	}
	spellings := make(map[string]string, len(schema.Fields))
	for _, field := range schema.Fields {
		lower := strings.ToLower(field.Name)
		if other, taken := spellings[lower]; taken {
			return fmt.Errorf("the fields %s and %s differ only in case, which most query engines ignore; rename one", Join(path, other), Join(path, field.Name))
		}
		spellings[lower] = field.Name
		if err := checkCase(field.Schema, Join(path, field.Name), depth+1); err != nil {
			return err
		}
	}
	return checkCase(schema.Items, path+"[]", depth+1)
}
