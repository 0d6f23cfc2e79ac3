package testenv

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Produce writes each record to its own Topic and Partition, and sets its Offset.
func (c *Cluster) Produce(records ...*kgo.Record) {
	c.t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	c.must(c.shared().ProduceSync(ctx, records...).FirstErr(), "producing")
}

// ReadAll returns what a topic holds now, aborted records included, by
// partition and then offset. It returns nil if the topic is missing.
func (c *Cluster) ReadAll(topic string) []*kgo.Record {
	c.t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	// A client of its own has no cached metadata from before the topic changed.
	client := c.newClient(kgo.KeepControlRecords())
	defer client.Close()

	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	metadata, err := request.RequestWith(ctx, client)
	c.must(err, "looking up "+topic)
	if errors.Is(kerr.ErrorForCode(metadata.Topics[0].ErrorCode), kerr.UnknownTopicOrPartition) {
		return nil
	}

	from, until := c.unread(client, topic)
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: from})
	records := []*kgo.Record{}
	for len(until) > 0 {
		fetches := client.PollFetches(ctx)
		c.must(fetches.Err(), "reading "+topic)
		for record := range fetches.RecordsAll() {
			end := until[record.Partition]
			if record.Offset < end && !record.Attrs.IsControl() {
				records = append(records, record)
			}
			if record.Offset+1 >= end {
				delete(until, record.Partition)
			}
		}
	}
	sortRecords(records)
	return records
}

// unread returns the bounds of each partition that is not empty.
func (c *Cluster) unread(client *kgo.Client, topic string) (from map[int32]kgo.Offset, until map[int32]int64) {
	c.t.Helper()
	ctx, cancel := patiently()
	defer cancel()
	admin := kadm.NewClient(client)
	var starts, ends kadm.ListedOffsets
	Eventually(c.t, "the offsets of "+topic, func() bool {
		var startErr, endErr error
		starts, startErr = admin.ListStartOffsets(ctx, topic)
		ends, endErr = admin.ListEndOffsets(ctx, topic)
		return errors.Join(startErr, endErr, starts.Error(), ends.Error()) == nil
	})
	from, until = make(map[int32]kgo.Offset), make(map[int32]int64)
	for partition, end := range ends[topic] {
		if starts[topic][partition].Offset < end.Offset {
			from[partition], until[partition] = kgo.NewOffset().AtStart(), end.Offset
		}
	}
	return from, until
}

func sortRecords(records []*kgo.Record) {
	slices.SortFunc(records, func(a, b *kgo.Record) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
}
