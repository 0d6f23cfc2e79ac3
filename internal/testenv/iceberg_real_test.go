//go:build real

package testenv

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// Some catalogs accept two commits made from the same snapshot, and lose one.
// Tests of exactly-once would prove nothing on such a catalog.
func TestRealCatalogLosesNoRacingCommit(t *testing.T) {
	const race = `
import pyarrow as pa
from concurrent.futures import ThreadPoolExecutor
from pyiceberg.exceptions import CommitFailedException
name = (namespace, "räce")
catalog.create_table(name, pa.schema([("n", pa.int64())]), properties={"commit.retry.num-retries": "0"})
def append(n, table):
    try:
        table.append(pa.table({"n": [n]}))
        return [n]
    except CommitFailedException:
        return []
won = []
for turn in range(5):
    tables = [catalog.load_table(name) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        won += sum(pool.map(append, range(6 * turn, 6 * turn + 6), tables), [])
table = catalog.load_table(name)
print(json.dumps({"Won": won, "Stored": sorted(table.scan().to_arrow()["n"].to_pylist()), "Location": table.location()}))
`
	for name, open := range map[string]func(testing.TB) *Lake{"files": LocalLake, "S3": S3Lake} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lake := open(t)
			var got struct {
				Won, Stored []int
				Location    string
			}
			if err := json.Unmarshal(lake.Python(race), &got); err != nil {
				t.Fatal(err)
			}
			if len(got.Won) != 5 || !slices.Equal(got.Won, got.Stored) {
				t.Errorf("five races were won by %v, and the table holds %v", got.Won, got.Stored)
			}
			if !strings.HasPrefix(got.Location, lake.Location+"/") {
				t.Errorf("the table lies at %s, outside %s", got.Location, lake.Location)
			}
		})
	}
}
