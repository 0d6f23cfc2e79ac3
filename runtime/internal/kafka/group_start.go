package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// latestStart is where a partition to which StartFromLatest applies starts.
type latestStart struct {
	topicID [16]byte
	// The log's end is looked up only once. If the member loses the partition before its first
	// commit and later gets it back, it then skips no records.
	found  bool
	offset int64
}

// startsAtEnd is given the topics on which the group has commits, in order. Once it has read
// under a regex, an unread topic is new and starts at its beginning.
func (cfg *GroupConfig) startsAtEnd(topic string, read []string) bool {
	_, isRead := slices.BinarySearch(read, topic)
	return cfg.StartFromLatest && !isRead && (cfg.Regex == nil || !slices.ContainsFunc(read, cfg.Regex.MatchString))
}

// chooseLatest decides which partitions start at their log's end: those of topics on which the
// group has no commit. Any other partition without a commit was added after the group began
// reading, so all of its records are new. It runs before the first join, so that it does not see
// the first commit of a worker that started at the same time.
func (g *Group) chooseLatest(session context.Context, view topicView) error {
	if !g.cfg.StartFromLatest || g.latest != nil {
		return nil
	}
	commits, err := g.client.fetchOffsets(session, g.cfg.Name, nil)
	if err != nil {
		return err
	}
	read := topicsOf(sortedPartitions(commits))
	g.latest = map[TopicPartition]*latestStart{}
	for _, topic := range view.topics {
		if !g.cfg.startsAtEnd(topic, read) {
			continue
		}
		info := view.cluster.topics[topic]
		if id, known := g.cfg.ReadBefore[topic]; known && !info.sameTopic(topicInfo{id: id}) {
			continue
		}
		for i := range info.leaders {
			g.latest[partitionOf(topic, int32(i))] = &latestStart{topicID: info.id}
		}
	}
	return nil
}

// forgetDeleted makes a topic that comes back start at its first record, even on
// brokers that have no topic ids to tell it from the old one.
func (g *Group) forgetDeleted(view topicView) {
	maps.DeleteFunc(g.latest, func(tp TopicPartition, _ *latestStart) bool {
		return errors.Is(view.cluster.topic(tp.Topic).err, ErrUnknownTopic)
	})
}

// startAssigned finds the start offsets of newly assigned partitions, and passes them to the listener. A
// partition without a leader is left for a later call, so that it delays neither the others nor a
// rebalance.
func (g *Group) startAssigned(session context.Context) error {
	var waiting []TopicPartition
	g.tell(func(Listener) {
		g.mu.Lock()
		defer g.mu.Unlock()
		for tp, o := range g.owned {
			if o.epoch == 0 && !g.inDoubt() {
				waiting = append(waiting, tp)
			}
		}
	})
	if len(waiting) == 0 {
		return nil
	}
	found, err := g.findOffsets(session, waiting)
	if len(found) == 0 || IsFatal(err) {
		return err
	}
	slices.SortFunc(found, func(a, b Assignment) int { return comparePartitions(a.TopicPartition, b.TopicPartition) })
	g.tell(func(l Listener) {
		if g.beginEpochs(found) {
			l.Assigned(found)
		} else {
			err = errSessionExpired
		}
	})
	return err
}

// beginEpochs numbers the assignments, unless the session has ended.
func (g *Group) beginEpochs(found []Assignment) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.live() {
		return false
	}
	for i := range found {
		found[i].Epoch = lastEpoch.Add(1)
		*g.owned[found[i].TopicPartition] = ownership{epoch: found[i].Epoch, topicID: found[i].TopicID}
	}
	return true
}

// findOffsets returns the assignments whose start offset it found, and an error if it could not
// find them all.
func (g *Group) findOffsets(session context.Context, parts []TopicPartition) (found []Assignment, failure error) {
	c := g.client
	cl, err := c.describe(session, topicsOf(parts))
	if err != nil {
		return nil, err
	}
	note := func(err error) {
		if failure == nil || IsFatal(err) {
			failure = err
		}
	}
	parts = slices.DeleteFunc(parts, func(tp TopicPartition) bool {
		err := cl.topic(tp.Topic).err
		if err != nil {
			note(err)
		}
		return err != nil
	})
	if len(parts) == 0 {
		return nil, failure
	}
	commits, err := g.fetchCommits(session, parts)
	if err != nil {
		return nil, err
	}
	var uncommitted []TopicPartition
	for _, tp := range parts {
		if commit, ok := commits[tp]; ok {
			delete(g.latest, tp)
			id := cl.topics[tp.Topic].id
			found = append(found, Assignment{TopicPartition: tp, TopicID: id, Offset: commit.Offset, Committed: true, Metadata: commit.Metadata, Seen: commit.seen})
			continue
		}
		uncommitted = append(uncommitted, tp)
	}
	for tp, answer := range g.findStarts(session, cl, uncommitted) {
		if answer.err != nil {
			note(answer.err)
			continue
		}
		found = append(found, Assignment{TopicPartition: tp, TopicID: cl.topics[tp.Topic].id, Offset: answer.offset})
	}
	return found, failure
}

// fetchCommits reads commits only from the coordinator that sent the assignment. A former
// coordinator that is cut off from the cluster would also respond, but with stale commits.
func (g *Group) fetchCommits(session context.Context, parts []TopicPartition) (map[TopicPartition]GroupOffset, error) {
	addr, err := g.client.coordinator(session, g.cfg.Name, g.client.cfg.RequestTimeout)
	if err != nil {
		return nil, err
	}
	if addr != g.assignedBy {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.requestRejoin()
		return nil, fmt.Errorf("the coordinator of group %q has moved since the last rebalance", g.cfg.Name)
	}
	return g.client.fetchOffsetsFrom(session, addr, g.cfg.Name, parts)
}

// findStarts finds where partitions that have no commit start.
func (g *Group) findStarts(session context.Context, cl *cluster, parts []TopicPartition) offsetAnswers {
	var atStart, atEnd []TopicPartition
	starts := offsetAnswers{}
	for _, tp := range parts {
		switch latest := g.latest[tp]; {
		case latest == nil || latest.topicID != cl.topics[tp.Topic].id:
			atStart = append(atStart, tp)
		case latest.found:
			starts[tp] = offsetAnswer{offset: latest.offset}
		default:
			atEnd = append(atEnd, tp)
		}
	}
	maps.Copy(starts, g.client.listOffsets(session, cl, atStart, logStart))
	for tp, answer := range g.client.listOffsets(session, cl, atEnd, logEnd(g.cfg.ReadCommitted)) {
		starts[tp] = answer
		g.latest[tp].found, g.latest[tp].offset = answer.err == nil, answer.offset
	}
	return starts
}
