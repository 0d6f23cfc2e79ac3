package kafka

import (
	"errors"
	"maps"
	"slices"
	"time"
)

// knownTopics is the newest metadata that the client has seen for each topic, by name.
type knownTopics map[string]knownTopic

type knownTopic struct {
	topicInfo
	since time.Time // when it was first seen under this id
}

// comparison is some brokers' answers to one lookup. There is at least one.
type comparison struct {
	began    time.Time
	answers  []*cluster
	majority bool // most of the brokers asked have answered
	complete bool // all of them have
}

// names returns the topics that a lookup covers. For a request of all topics that includes the
// known ones, since a response that omits one says that it is gone.
func (k knownTopics) names(request *metadataRequest, answers ...*cluster) []string {
	if !request.all {
		return request.topics
	}
	names := slices.Collect(maps.Keys(k))
	for _, answer := range answers {
		names = slices.AppendSeq(names, maps.Keys(answer.topics))
	}
	return sortedSet(names)
}

// expects reports whether a response agrees with the known metadata: it has the same topics, and no
// older leader epoch or missing partition.
func (k knownTopics) expects(request *metadataRequest, answer *cluster) bool {
	return !slices.ContainsFunc(k.names(request, answer), func(name string) bool {
		known, ok := k[name]
		info := answer.topic(name)
		if ok && known.err != nil && info.err != nil {
			return known.missing() != info.missing()
		}
		return !ok || !info.sameTopic(known.topicInfo) || info.behind(known.topicInfo)
	})
}

// update merges a lookup's responses into the known metadata, and returns the result.
func (k knownTopics) update(request *metadataRequest, views comparison) *cluster {
	live := views.fromLiveBrokers()
	cl := &cluster{id: live[0].id, controller: live[0].controller, confirmed: views.majority, nodes: map[int32]node{}, topics: map[string]topicInfo{}}
	for _, answer := range live {
		cl.brokers = append(cl.brokers, answer.brokers...)
		maps.Copy(cl.nodes, answer.nodes)
	}
	cl.brokers = sortedSet(cl.brokers)
	for _, name := range k.names(request, views.answers...) {
		known, ok := k[name]
		existed := ok && known.err == nil
		info := known.topicInfo
		if !existed || known.disproved(name, views, live) {
			info, known.since = firstWithTopic(name, live), time.Now()
		}
		for _, answer := range views.answers {
			info = info.updatedBy(answer.topic(name))
		}
		switch {
		case request.all && info.missing():
			if existed {
				delete(k, name)
			}
			continue
		case !existed || info.err == nil || info.missing(): // another error says nothing of the topic
			k[name] = knownTopic{info, known.since}
		}
		cl.topics[name] = info
	}
	return cl
}

// fromLiveBrokers returns the responses of the brokers that are most likely still in the cluster:
// those that the fewest responses omit. The controller drops a broker that it cannot reach, so the
// others stop listing it, while that broker still lists them.
func (views comparison) fromLiveBrokers() (live []*cluster) {
	fewest := len(views.answers)
	for _, answer := range views.answers {
		omissions := 0
		for _, other := range views.answers {
			if !slices.Contains(other.brokers, answer.source) {
				omissions++
			}
		}
		if omissions < fewest {
			fewest, live = omissions, nil
		}
		if omissions == fewest {
			live = append(live, answer)
		}
	}
	return live
}

// disproved reports whether the brokers agree that the known topic was deleted, or deleted and
// created again.
func (known knownTopic) disproved(name string, views comparison, live []*cluster) bool {
	if !views.majority || known.since.After(views.began) {
		return false
	}
	// Without topic ids, the only sign of a topic that was created again is that every broker
	// reports lower leader epochs.
	byEpochs := known.id == [16]byte{} && views.complete
	return !slices.ContainsFunc(live, func(answer *cluster) bool {
		info := answer.topic(name)
		return info.sameTopic(known.topicInfo) && (!byEpochs || !info.behind(known.topicInfo))
	})
}

// firstWithTopic returns the first description of a topic or, if there is none, why not.
func firstWithTopic(name string, answers []*cluster) topicInfo {
	at := slices.IndexFunc(answers, func(answer *cluster) bool { return answer.topic(name).err == nil })
	return answers[max(at, 0)].topic(name)
}

func (t topicInfo) missing() bool { return errors.Is(t.err, ErrUnknownTopic) }

// sameTopic allows for a missing id, since brokers of two versions share a cluster during an upgrade.
func (t topicInfo) sameTopic(other topicInfo) bool {
	return t.err == nil && other.err == nil && !IsAnotherTopic(t.id, other.id)
}

// IsAnotherTopic reports whether two ids are known to be of different topics.
func IsAnotherTopic(a, b [16]byte) bool { return a != b && a != [16]byte{} && b != [16]byte{} }

// behind reports whether t lacks a partition or a change of leader that other has.
func (t topicInfo) behind(other topicInfo) bool {
	for i, l := range other.leaders {
		if i >= len(t.leaders) || t.leaders[i].olderThan(l) {
			return true
		}
	}
	return false
}

// updatedBy merges in other's partitions and leaders, if it is the same topic. It ignores leaders
// with older epochs (KIP-320).
func (t topicInfo) updatedBy(other topicInfo) topicInfo {
	if !t.sameTopic(other) {
		return t
	}
	leaders := slices.Clone(t.leaders) // earlier views share the old slice
	for i, l := range other.leaders {
		if i == len(leaders) {
			leaders = append(leaders, l)
		} else if !l.olderThan(leaders[i]) && (l.addr != "" || l.epoch != leaders[i].epoch) {
			leaders[i] = l
		}
	}
	if t.leaders = leaders; t.id == [16]byte{} {
		t.id = other.id
	}
	return t
}

// olderThan is false for an epoch of -1, which means that the broker gives none.
func (l leader) olderThan(other leader) bool { return l.epoch >= 0 && l.epoch < other.epoch }
