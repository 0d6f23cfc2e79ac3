package main

import (
	"fmt"
	"time"
)

const (
	// paceCapacity is no power of two, or the adaptive limit would land on it by doubling.
	paceCapacity    = 24
	paceCeiling     = 256
	paceQuota       = 100
	defaultInFlight = 16
)

func (b *bench) seconds(n float64) time.Duration {
	return max(time.Duration(n*b.scale*float64(time.Second)), 4*httpDelay)
}

func (b *bench) adaptiveScenario() scenario {
	long, short := b.seconds(10), b.seconds(2)
	s := scenario{
		name: "adaptive", columns: []metric{rate, refusedShare, halvedRate, halvedRefusedShare, answerTime, lastLimit},
		method: fmt.Sprintf("Single records go in key order to the 50 ms destination, which serves %d at once and either refuses others with 503 or queues them. "+
			"Against concurrency: adaptive with max_in_flight: %d, it does so for %v, and then serves %d for as long. "+
			"A fixed setting has nothing to learn, so its phases last %v. Rates are over the second half of a phase, and refusals over all of it. "+
			"The best fixed setting is the faster of the ceiling and the phase's own capacity, which no one setting could match in both phases.",
			paceCapacity, paceCeiling, long, paceCapacity/2, short),
	}
	for _, kind := range []string{"refuses", "queues"} {
		add := func(setting string, j paceJob) string {
			j.queues = kind == "queues"
			s.arms = append(s.arms, j.arm(kind+", "+setting))
			return kind + ", " + setting
		}
		fixedAt := func(capacity int) string {
			return add(fmt.Sprintf("fixed at a capacity of %d", capacity), paceJob{limits: limits{capacity: capacity, phase: short}, inFlight: capacity})
		}
		adaptive := add("adaptive", paceJob{limits: limits{capacity: paceCapacity, phase: long, halves: true}, inFlight: paceCeiling, adaptive: true})
		whole, half := fixedAt(paceCapacity), fixedAt(paceCapacity/2)
		ceiling := add("fixed at the ceiling", paceJob{limits: limits{capacity: paceCapacity, phase: short, halves: true}, inFlight: paceCeiling})
		ofBest := func(m metric, atCapacity string) target {
			return target{
				what:  fmt.Sprintf("%s: %s ÷ the best fixed", m, adaptive),
				value: func(of medians) float64 { return of(adaptive, m) / max(of(atCapacity, rate), of(ceiling, m)) },
			}.atLeast(0.9)
		}
		s.targets = append(s.targets, ofBest(rate, whole), ofBest(halvedRate, half))
		if kind == "refuses" {
			s.targets = append(s.targets, figure(refusedShare, adaptive).under(2), figure(halvedRefusedShare, adaptive).under(2))
		}
	}
	return s
}

func (b *bench) quotaScenario() scenario {
	const limited, adaptive = "rate_limit", "adaptive"
	long, short := limits{quota: paceQuota, phase: b.seconds(10)}, limits{quota: paceQuota, phase: b.seconds(4)}
	return scenario{
		name: "quota", columns: []metric{rate, refusedShare, secondsBurst, tenthsBurst, lastLimit},
		method: fmt.Sprintf("As adaptive, but the destination takes %d requests in any second, and refuses others with 429 and no Retry-After. "+
			"One arm has that as its rate_limit, one has only concurrency: adaptive, and one has the default %d in flight. "+
			"The adaptive arm runs for %v, and the others for %v. Bursts count refused requests too.", paceQuota, defaultInFlight, long.phase, short.phase),
		arms: []arm{
			paceJob{limits: short, inFlight: defaultInFlight, rateLimit: paceQuota}.arm(limited),
			paceJob{limits: long, inFlight: paceCeiling, adaptive: true}.arm(adaptive),
			paceJob{limits: short, inFlight: defaultInFlight}.arm("neither"),
		},
		targets: []target{
			figure(rate, limited).atLeast(0.95 * paceQuota), figure(secondsBurst, limited).atMost(paceQuota), figure(refusedShare, limited),
			figure(rate, adaptive), figure(refusedShare, adaptive),
		},
	}
}
