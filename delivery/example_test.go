package delivery_test

import (
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
)

// Seven records are read, and batches take five. The commit stops at the two that are still buffered.
func Example() {
	now := time.Now()
	engine := delivery.New(delivery.Config{Limits: aggregation.Limits{MaxRecords: 5, MaxWait: time.Minute}}, now)
	partition := engine.Assign(now, delivery.Assignment{TopicPartition: connectors.TopicPartition{Topic: "orders"}, Offset: 10})

	in := delivery.Intake{Position: 17, Fetched: now}
	for offset := int64(10); offset < 17; offset++ {
		in.Frame = delivery.AppendRecord(in.Frame, &connectors.Record{Topic: "orders", SourceTopic: "orders", Offset: offset})
	}
	engine.Admit(now, partition, &in)

	for write := engine.NextWrite(now); write != nil; write = engine.NextWrite(now) {
		records, err := delivery.Records(write.Frame)
		fmt.Println("write offsets", records[0].Offset, "to", records[len(records)-1].Offset)
		engine.Finish(now, write, delivery.ResultOf(&connectors.Batch{Records: records}, err))
	}
	for _, checkpoint := range engine.Checkpoints(now) {
		fmt.Println("commit", checkpoint.Offset)
		engine.Committed(now, checkpoint)
	}
	fmt.Println("waiting for", engine.Status(now, partition, time.Minute).Hold.WaitingFor)
	// Output:
	// write offsets 10 to 14
	// commit 15
	// waiting for a buffer at 2 of 5 records, with 1m0s left
}
