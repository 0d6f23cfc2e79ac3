//go:build chaos

package chaos

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (r *run) parse(message *kgo.Record) (rec record) {
	r.must(json.Unmarshal(bytes.TrimPrefix(message.Value, []byte(malformedMark)), &rec))
	return rec
}

// readLog returns the committed records. It checks them against the producers'
// account, so that a loss of Kafka's is not taken for a connector's, or hidden.
func (r *run) readLog(acknowledged []record) (log []logged) {
	stored := map[record]bool{}
	last := map[string]int64{}
	for _, message := range r.readCommitted() {
		rec := r.parse(message)
		if rec.Kind == aborted || rec.Seq <= last[rec.Key] {
			r.Fatalf("Kafka's own log has %+v, which is aborted, repeated or out of order", rec)
		}
		stored[rec], last[rec.Key] = true, rec.Seq
		log = append(log, logged{rec, message.Partition})
	}
	for _, rec := range acknowledged {
		if !stored[rec] {
			r.Fatalf("Kafka acknowledged %+v, and lost it", rec)
		}
	}
	kinds := map[kind]int{}
	for _, message := range r.kafka.ReadAll(topic) {
		kinds[r.parse(message).Kind]++
	}
	for _, k := range []kind{good, noise, refused, malformed, aborted} {
		if kinds[k] == 0 {
			r.Errorf("no %s record was produced, so the run does not test those", k)
		}
	}
	r.tally.addMany(abortedRecords, kinds[aborted])
	return log
}

func (r *run) readCommitted() (messages []*kgo.Record) {
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	ends, err := r.kafka.Admin().ListEndOffsets(ctx, topic)
	r.must(err)
	r.must(ends.Error())
	client := r.kafka.Client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	for unread := ends[topic]; len(unread) > 0; {
		fetches := client.PollFetches(ctx)
		r.must(fetches.Err())
		for message := range fetches.RecordsAll() {
			if !message.Attrs.IsControl() {
				messages = append(messages, message)
			}
			if message.Offset+1 >= unread[message.Partition].Offset {
				delete(unread, message.Partition)
			}
		}
	}
	return messages
}

// readDLQ keeps apart the letters that only a spell explains, by its name.
func (r *run) readDLQ(c connector) (letters []record, bySpell map[string][]record) {
	bySpell = map[string][]record{}
	for _, message := range r.kafka.ReadAll(c.dlq()) {
		var spell string
		for _, header := range message.Headers {
			if header.Key == "__connect.errors.exception.message" {
				spell = string(spellName.Find(header.Value))
			}
		}
		if rec := r.parse(message); spell == "" || c.fates[rec.Kind] != delivered {
			letters = append(letters, rec)
		} else {
			bySpell[spell] = append(bySpell[spell], rec)
		}
	}
	return letters, bySpell
}

// readCommits returns every commit of the run, from the coordinators' own log.
func (r *run) readCommits() (commits []commit) {
	const lastCommitKeyVersion = 1 // later ones describe groups
	for _, message := range r.kafka.ReadAll("__consumer_offsets") {
		if binary.BigEndian.Uint16(message.Key) > lastCommitKeyVersion {
			continue
		}
		var (
			key   kmsg.OffsetCommitKey
			value kmsg.OffsetCommitValue
		)
		r.must(key.ReadFrom(message.Key))
		r.must(value.ReadFrom(message.Value))
		commits = append(commits, commit{key.Group, key.Partition, value.Offset})
	}
	if len(commits) < len(connectors)*firstPartitions {
		r.Errorf("found only %d commits", len(commits))
	}
	return commits
}
