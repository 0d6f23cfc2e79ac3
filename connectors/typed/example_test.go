package typed_test

import (
	"errors"
	"fmt"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/typed"
)

func decoded(json string) connectors.Record {
	return connectors.Record{Value: []byte(json), ValueJSON: true}
}

// A sink reads the fields that it needs, and marks a record that lacks them.
func Example() {
	batch := &connectors.Batch{Records: []connectors.Record{
		decoded(`{"id":9007199254740993,"payment":{"total":19.90,"at":"2024-02-29T23:59:59.123456789Z"}}`),
		decoded(`{"id":1.5,"payment":{"total":1}}`),
	}}
	for i, record := range batch.Records {
		order := typed.Value(record)
		id, idErr := order.Get("id").Int64()
		cents, scale, totalErr := order.Get("payment").Get("total").Decimal()
		at, atErr := order.Get("payment").Get("at").Time()
		if err := errors.Join(idErr, totalErr, atErr); err != nil {
			batch.Mark(i, err)
			continue
		}
		fmt.Println(id, cents, scale, at)
	}
	fmt.Println(batch.Marks()[1])
	// Output:
	// 9007199254740993 1990 2 2024-02-29 23:59:59.123456789 +0000 UTC
	// value.id: it has a fraction
	// value.payment.at: it is null or absent
}

// A sink that takes any record goes by the schema's types.
func ExampleField_Fields() {
	record := decoded(`{"photo":"/wA=","opens":"08:30:00.000","note":null}`)
	record.ValueSchema = &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{
		{Name: "photo", Schema: &connectors.Schema{Type: connectors.TypeBytes}},
		{Name: "opens", Schema: &connectors.Schema{Type: connectors.TypeTime, Scale: 3}},
		{Name: "note", Schema: &connectors.Schema{Type: connectors.TypeString, Optional: true}},
	}}
	fields, _ := typed.Value(record).Fields()
	for name, field := range fields {
		fmt.Print(name, ": ")
		switch {
		case field.IsNull():
			fmt.Println("NULL")
		case field.Type() == connectors.TypeBytes:
			fmt.Println(field.Bytes())
		case field.Type() == connectors.TypeTime:
			fmt.Println(field.TimeOfDay())
		}
	}
	// Output:
	// photo: [255 0] <nil>
	// opens: 8h30m0s <nil>
	// note: NULL
}
