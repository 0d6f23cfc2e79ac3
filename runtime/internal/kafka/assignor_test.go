package kafka

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// settle runs rounds as a group would, until nobody has anything to revoke. It returns how many partitions were revoked.
func settle(t *testing.T, members []subscription, counts map[string]int) (revoked, rounds int) {
	t.Helper()
	for again := true; again; rounds++ {
		if rounds == 6 {
			t.Fatal("the assignment does not settle")
		}
		again = false
		owner := map[TopicPartition]int{}
		for m, member := range members {
			for _, tp := range member.owned {
				owner[tp] = m
			}
		}
		for m, parts := range assign(members, counts) {
			kept := 0
			for _, tp := range parts {
				if o, owned := owner[tp]; owned && o != m {
					t.Fatalf("%v went to member %d while %d had it", tp, m, o)
				} else if owned {
					kept++
				}
				owner[tp] = m
				if !slices.Contains(members[m].topics, tp.Topic) {
					t.Fatalf("%v went to member %d, which does not read it", tp, m)
				}
			}
			revoked += len(members[m].owned) - kept
			again = again || kept < len(members[m].owned)
			members[m].owned = parts
		}
	}
	return revoked, rounds
}

func checkCompleteAndBalanced(t *testing.T, members []subscription, counts map[string]int) {
	t.Helper()
	owned := map[string]int{}
	for _, member := range members {
		for _, tp := range member.owned {
			owned[tp.Topic]++
		}
		for _, other := range members {
			if len(member.owned) > len(other.owned)+1 &&
				slices.ContainsFunc(member.owned, func(tp TopicPartition) bool { return slices.Contains(other.topics, tp.Topic) }) {
				t.Fatalf("a member has %d partitions, and one with %d could take some", len(member.owned), len(other.owned))
			}
		}
	}
	for _, member := range members {
		for _, topic := range member.topics {
			if owned[topic] != counts[topic] {
				t.Fatalf("%d of the %d partitions of %s are owned", owned[topic], counts[topic], topic)
			}
		}
	}
}

func TestAssignThroughChurn(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, alike := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
			counts, total := map[string]int{}, 0
			for i := range 1 + random.IntN(5) {
				n := random.IntN(20)
				counts[fmt.Sprint("topic", i)], total = n, total+n
			}
			var members []subscription
			for range 12 {
				mayMove := 0
				if len(members) > 1 && random.IntN(3) == 0 {
					i := random.IntN(len(members))
					members = slices.Delete(members, i, i+1)
				} else {
					topics := slices.DeleteFunc(slices.Sorted(maps.Keys(counts)), func(string) bool { return !alike && random.IntN(2) == 0 })
					members = append(members, subscription{topics: topics})
					mayMove = total / len(members)
				}
				revoked, rounds := settle(t, members, counts)
				checkCompleteAndBalanced(t, members, counts)
				if alike && (revoked > mayMove || rounds > 2) {
					t.Fatalf("%d partitions moved in %d rounds, where %d would do", revoked, rounds, mayMove)
				}
			}
		})
	}
}

func TestAssignSpreadsEachTopic(t *testing.T) {
	counts, topics := map[string]int{"busy": 2000, "calm": 2000}, []string{"busy", "calm"}
	members := []subscription{{topics: topics}}
	settle(t, members, counts)
	for range 19 {
		members = append(members, subscription{topics: topics})
	}
	settle(t, members, counts)
	for m, member := range members {
		for topic, indexes := range byTopic(member.owned) {
			if len(indexes) < 99 || len(indexes) > 101 {
				t.Errorf("member %d has %d partitions of %s", m, len(indexes), topic)
			}
		}
	}
}

func TestAssignWithRivalClaims(t *testing.T) {
	counts, topics, claimed := map[string]int{"t": 1}, []string{"t"}, []TopicPartition{partitionOf("t", 0)}
	got := assign([]subscription{{topics, claimed, 4}, {topics, claimed, 5}}, counts)
	if len(got[0]) != 0 || len(got[1]) != 1 {
		t.Errorf("the later generation should keep it: %v", got)
	}
	got = assign([]subscription{{topics, claimed, 5}, {topics, claimed, 5}}, counts)
	if len(got[0])+len(got[1]) != 0 {
		t.Errorf("both should let go: %v", got)
	}
}
