package parquet

import (
	"testing"

	"github.com/parquet-go/parquet-go"
)

func TestLevelsAreSetAsTheLibraryReadsThem(t *testing.T) {
	value := parquet.ByteArrayValue([]byte("text"))
	if setLevels(&value, 3, 65); value.RepetitionLevel() != 3 || value.DefinitionLevel() != 65 || value.String() != "text" {
		t.Errorf("got %+v", value)
	}
}
