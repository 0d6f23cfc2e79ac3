//go:build real

package mirror

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
)

// columnType is a line of one of the lists in testdata.
type columnType struct {
	name, mirrored string
	values         []string
}

func readTypes(t *testing.T, file string) (types []columnType) {
	text, err := os.ReadFile("testdata/" + file)
	must(t, err)
	for line := range strings.Lines(string(text)) {
		if line[0] != '#' {
			parts := strings.Split(strings.TrimSuffix(line, "\n"), "|")
			name, mirrored, _ := strings.Cut(parts[0], " => ")
			types = append(types, columnType{name, cmp.Or(mirrored, name), parts[1:]})
		}
	}
	return types
}

// rowsToCover is how many rows it takes to hold every value, and then a row of NULLs.
func rowsToCover(types []columnType) (rows int) {
	for _, typ := range types {
		rows = max(rows, len(typ.values)+1)
	}
	return rows
}

func columnName(i int) string { return fmt.Sprintf("c%03d", i) }

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
