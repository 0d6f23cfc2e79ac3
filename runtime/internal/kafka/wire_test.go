package kafka

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/runtime/internal/recordbatch"
)

// Workers of different versions share a group, so these bytes may not change.
func TestAssignmentBytes(t *testing.T) {
	const want = "0000" + "00000001" + "000174" + "00000001" + "00000002" + "0000000b" + "686601" + "989e743392c9f277"
	got := encodeAssignment([]TopicPartition{partitionOf("t", 2)}, digestOf([]string{"t", "missing"}, map[string]int{"t": 3}))
	if hex.EncodeToString(got) != want {
		t.Errorf("got %x", got)
	}
}

func FuzzSubscription(f *testing.F) {
	for version := range int16(5) {
		theirs := kmsg.ConsumerMemberMetadata{
			Version: version, Topics: []string{"a", "b"}, UserData: []byte{0, 0, 0, 7}, Generation: 7, Rack: new("rack"),
			OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "a", Partitions: []int32{1}}},
		}
		data := theirs.AppendTo(nil)
		if s, err := decodeSubscription(data); err != nil || s.generation != 7 || len(s.topics) != 2 || len(s.owned) != min(int(version), 1) {
			f.Errorf("version %d: %+v, %v", version, s, err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := decodeSubscription(data)
		if err != nil {
			return
		}
		assign([]subscription{s, s}, map[string]int{"a": 2, "b": 1})
		slices.SortFunc(s.owned, comparePartitions)
		if again, err := decodeSubscription(s.encode()); err != nil || !reflect.DeepEqual(again, s) {
			t.Errorf("%+v came back as %+v, %v", s, again, err)
		}
	})
}

func FuzzAssignment(f *testing.F) {
	f.Add(encodeAssignment([]TopicPartition{partitionOf("a", 0), partitionOf("b", 7)}, 99))
	f.Fuzz(func(t *testing.T, data []byte) {
		parts, from, err := decodeAssignment(data)
		if err != nil {
			return
		}
		slices.SortFunc(parts, comparePartitions)
		if again, same, err := decodeAssignment(encodeAssignment(parts, from)); err != nil || same != from || !slices.Equal(again, parts) {
			t.Errorf("%v came back as %v, %v", parts, again, err)
		}
	})
}

// sampleResponse is a response with correlation id 1, encoded by another library.
func sampleResponse(version int16) []byte {
	skipped, read := kmsg.NewFetchResponseTopicPartition(), kmsg.NewFetchResponseTopicPartition()
	skipped.RecordBatches = []byte("these bytes are left unread")
	skipped.CurrentLeader.LeaderID = 3 // a tagged field
	read.Partition, read.HighWatermark, read.LastStableOffset, read.RecordBatches = 4, 90, 80, []byte("records")
	read.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 5, FirstOffset: 6}}
	response := kmsg.FetchResponse{Version: version, ThrottleMillis: 12, Topics: []kmsg.FetchResponseTopic{{
		Topic: "t", TopicID: [16]byte{1}, Partitions: []kmsg.FetchResponseTopicPartition{skipped, read},
	}}}
	w := wireWriter{flexible: version == fetchByID}
	w.int32(0)
	w.int32(1)
	w.noTags()
	w.out = response.AppendTo(w.out)
	w.sizeAt(0)
	return w.out
}

func TestReadFetchResponse(t *testing.T) {
	for version, key := range map[int16]fetchKey{fetchByName: {topic: "t", partition: 4}, fetchByID: {topicID: [16]byte{1}, partition: 4}} {
		data := sampleResponse(version)
		var got fetchAnswer
		records := make([]byte, 7)
		head, err := readFetchResponse(bytes.NewReader(data), version, 1, func(answer *fetchAnswer, r *wireReader) {
			if got = *answer; answer.partition == 4 {
				r.fill(records)
			}
		})
		want := fetchAnswer{fetchKey: key, highWatermark: 90, lastStable: 80, preferredReplica: -1, size: 7, aborted: []recordbatch.Aborted{{ProducerID: 5, FirstOffset: 6}}}
		if err != nil || head.throttleMs != 12 || !reflect.DeepEqual(got, want) || string(records) != "records" {
			t.Errorf("version %d: %+v, %q, %v", version, got, records, err)
		}
		for cut := range data {
			if _, err := readFetchResponse(bytes.NewReader(data[:cut]), version, 1, func(*fetchAnswer, *wireReader) {}); err == nil {
				t.Errorf("version %d: the first %d bytes passed for a whole response", version, cut)
			}
		}
	}
}

func FuzzFetchResponse(f *testing.F) {
	f.Add(sampleResponse(fetchByName)[4:], false)
	f.Add(sampleResponse(fetchByID)[4:], true)
	f.Fuzz(func(t *testing.T, body []byte, byID bool) {
		version := map[bool]int16{false: fetchByName, true: fetchByID}[byID]
		const following = "the next response"
		source := bytes.NewReader(slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body, []byte(following)))
		_, err := readFetchResponse(source, version, 1, func(answer *fetchAnswer, r *wireReader) {
			if answer.size > len(body) {
				t.Fatalf("%d bytes of records in a response of %d", answer.size, len(body))
			}
			records := make([]byte, answer.size)
			r.fill(records)
			wholeBatches(records)
		})
		if source.Len() < len(following) || err == nil && source.Len() != len(following) {
			t.Errorf("%d bytes are left, with error %v", source.Len(), err)
		}
	})
}

func TestWholeBatchesDropsAPartialTail(t *testing.T) {
	batch := encodeRecordSet([]Message{{Value: []byte("value")}})[4:]
	two := slices.Concat(batch, batch)
	for cut := range len(two) + 1 {
		if got := len(wholeBatches(two[:cut])); got != cut/len(batch)*len(batch) {
			t.Errorf("kept %d of %d bytes", got, cut)
		}
	}
}
