package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// latestStart is where a partition to which StartFromLatest applies starts.
type latestStart struct {
	topicID [16]byte
	// The log's end is found once, so that a member which loses the partition
	// before its first commit skips nothing when it gets it back.
	found  bool
	offset int64
}

// chooseLatest notes the partitions that start at their log's end: those of
// topics that the group has never read. Any other partition without a commit
// was added since, and all of its records are new. It runs before the first
// join, so that the first commit of a peer that starts together does not count.
func (g *Group) chooseLatest(term context.Context, view topicView) error {
	if !g.cfg.StartFromLatest || g.latest != nil {
		return nil
	}
	commits, err := g.client.fetchOffsets(term, g.cfg.Name, nil)
	if err != nil {
		return err
	}
	read := topicsOf(sortedPartitions(commits))
	g.latest = map[TopicPartition]*latestStart{}
	if g.cfg.Regex != nil && slices.ContainsFunc(read, g.cfg.Regex.MatchString) {
		return nil // a matching topic is added to a regex as a partition is to a topic
	}
	for _, topic := range view.topics {
		if _, isRead := slices.BinarySearch(read, topic); isRead {
			continue
		}
		info := view.cluster.topics[topic]
		for i := range info.leaders {
			g.latest[partitionOf(topic, int32(i))] = &latestStart{topicID: info.id}
		}
	}
	return nil
}

// announce tells the listener of each new partition whose offset can be found
// now. One without a leader holds up neither the rest nor a rebalance.
func (g *Group) announce(term context.Context) error {
	var waiting []TopicPartition
	g.mu.Lock()
	for tp, o := range g.owned {
		if o.epoch == 0 && !g.inDoubt() {
			waiting = append(waiting, tp)
		}
	}
	g.mu.Unlock()
	if len(waiting) == 0 {
		return nil
	}
	found, err := g.findOffsets(term, waiting)
	if len(found) == 0 || IsFatal(err) {
		return err
	}
	slices.SortFunc(found, func(a, b Assignment) int { return comparePartitions(a.TopicPartition, b.TopicPartition) })

	g.mu.Lock()
	if !g.live() {
		g.mu.Unlock()
		return errSessionExpired
	}
	for i := range found {
		found[i].Epoch = lastEpoch.Add(1)
		*g.owned[found[i].TopicPartition] = ownership{epoch: found[i].Epoch, topicID: found[i].TopicID}
	}
	g.mu.Unlock()
	g.listener.Assigned(found)
	return err
}

// findOffsets returns the assignments that it could complete, and why not the others.
func (g *Group) findOffsets(term context.Context, parts []TopicPartition) (found []Assignment, failure error) {
	c := g.client
	cl, err := c.describe(term, topicsOf(parts))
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
	commits, err := g.fetchCommits(term, parts)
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
	for tp, answer := range g.findStarts(term, cl, uncommitted) {
		if answer.err != nil {
			note(answer.err)
			continue
		}
		found = append(found, Assignment{TopicPartition: tp, TopicID: cl.topics[tp.Topic].id, Offset: answer.offset})
	}
	return found, failure
}

// fetchCommits asks only the coordinator that handed out the assignment. A
// former one that is cut off from the cluster would answer too, with old commits.
func (g *Group) fetchCommits(term context.Context, parts []TopicPartition) (map[TopicPartition]GroupOffset, error) {
	addr, err := g.client.coordinator(term, g.cfg.Name, g.client.cfg.RequestTimeout)
	if err != nil {
		return nil, err
	}
	if addr != g.assignedBy {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.requestRejoin()
		return nil, fmt.Errorf("the coordinator of group %q has moved since the last rebalance", g.cfg.Name)
	}
	return g.client.fetchOffsetsFrom(term, addr, g.cfg.Name, parts)
}

// findStarts finds where partitions that have no commit start.
func (g *Group) findStarts(term context.Context, cl *cluster, parts []TopicPartition) offsetAnswers {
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
	maps.Copy(starts, g.client.listOffsets(term, cl, atStart, logStart))
	for tp, answer := range g.client.listOffsets(term, cl, atEnd, logEnd(g.cfg.ReadCommitted)) {
		starts[tp] = answer
		g.latest[tp].found, g.latest[tp].offset = answer.err == nil, answer.offset
	}
	return starts
}
