package aggregation_test

import (
	"bytes"
	"fmt"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
)

func pack(key, value string) aggregation.Record {
	return delivery.AppendRecord(nil, &connectors.Record{Topic: "stock", Key: []byte(key), Value: []byte(value)})
}

// A buffer fills up, and its strategy then chooses which records are sent.
func Example() {
	var buffer aggregation.Buffer
	defer buffer.Release()
	buffer.Add(pack("anchor", "7"), nil)
	buffer.Add(pack("rope", "40"), nil)
	buffer.Add(pack("anchor", "6"), nil)
	fmt.Println("full:", aggregation.Limits{MaxRecords: 3, MaxBytes: 1 << 20}.Full(&buffer))

	sent, into := aggregation.LatestPerKey{}.Fold(buffer.Frame())
	records, err := delivery.Records(sent)
	if err != nil {
		panic(err)
	}
	for _, record := range records {
		fmt.Printf("send %s=%s\n", record.Key, record.Value)
	}
	fmt.Println("each record settles with the one sent at", into)
	// Output:
	// full: true
	// send rope=40
	// send anchor=6
	// each record settles with the one sent at [1 0 1]
}

// This dimension gives each tenant its own buffer.
func ExampleDimension() {
	var byTenant aggregation.Dimension = func(key []byte, record aggregation.Record) []byte {
		tenant, _, _ := bytes.Cut(record.Key(), []byte("/"))
		return append(append(key, tenant...), '/')
	}
	for _, key := range []string{"north/anchor", "south/anchor", "north/rope"} {
		fmt.Printf("%s joins %s\n", key, byTenant(nil, pack(key, "1")))
	}
	// Output:
	// north/anchor joins north/
	// south/anchor joins south/
	// north/rope joins north/
}
