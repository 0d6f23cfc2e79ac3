package main

import (
	"errors"
	"fmt"
	"time"
)

var (
	bothKeys     = []keyDistribution{uniform, zipf}
	bothTimes    = []responseTimes{steady, longTailed}
	drainColumns = []metric{rate, recordsSent, inFlight, batchSize, drainTime, residenceMean, residenceP99, cpu}
)

func (b *bench) httpScenarios() []scenario {
	return []scenario{b.inFlightScenario(), b.skewScenario(), b.adaptiveScenario(), b.quotaScenario(), b.instancesScenario(), b.latencyScenario(), b.memoryScenario()}
}

// onePartition keeps least records at any scale, so that checkMode has enough batches to judge.
func (b *bench) onePartition(keys keyDistribution, records, least int) dataset {
	d := b.sized(dataset{smallJSON, keys, records, 1}, 100)
	d.records = max(d.records, least)
	return d
}

func (b *bench) inFlightScenario() scenario {
	const slots = 200
	s := scenario{
		name: "in-flight", columns: drainColumns,
		method: "One partition goes to an HTTP destination that takes 50 ms, in batches of one, with 200 in flight and key ordering, timed from the first request to the last answer. " +
			"Long-tailed times are log-normal with the same mean and a p99 of 310 ms; of 100,000 Zipf keys, the hottest caps the rate near 240 a second. " +
			"CPU counts from the worker's start, which weighs on a short job. Residence runs from fetch to settlement, and its p99 is the bound of a bucket in the worker's histogram.",
	}
	for _, keys := range bothKeys {
		data := b.onePartition(keys, map[keyDistribution]int{uniform: 24_000, zipf: 800}[keys], 400)
		for _, times := range bothTimes {
			job := httpJob{ordering: "key", batch: 1, inFlight: slots, times: times, fillsSlots: keys == uniform && b.scale >= 1}
			s.arms = append(s.arms, arm{fmt.Sprintf("%s, %s", keys, times), data, job.drain})
		}
	}
	ofIdeal := func(arm string) target {
		return target{
			what:  fmt.Sprintf("%s: %s ÷ the ideal 4,000", rate, arm),
			value: func(of medians) float64 { return of(arm, rate) / (slots / httpDelay.Seconds()) },
		}
	}
	s.targets = []target{ofIdeal(s.arms[0].name).atLeast(0.9), ofIdeal(s.arms[1].name), figure(cpu, s.arms[0].name).atMost(80_000)}
	return s
}

func (b *bench) skewScenario() scenario {
	s := scenario{
		name: "skew", columns: drainColumns,
		method: "As in-flight, with batches of 100 and a max_wait of 100 ms. " +
			"With Zipf keys (exponent 1, 100,000 keys), the hottest caps key ordering near 12 times partition ordering. " +
			"Connect has one task for a partition, which posts one batch at a time.",
	}
	add := func(name string, keys keyDistribution, records int, run func(*trial) sample) string {
		s.arms = append(s.arms, arm{name, b.onePartition(keys, records, 1000), run})
		return name
	}
	for _, times := range bothTimes {
		byPartition := httpJob{ordering: "partition", batch: 100, inFlight: 200, times: times}
		byKey := httpJob{ordering: "key", batch: 100, inFlight: 200, times: times}
		serial := add(fmt.Sprintf("partition, zipf, %s", times), zipf, 6000, byPartition.drain)
		skewed := add(fmt.Sprintf("key, zipf, %s", times), zipf, 100_000, byKey.drain)
		even := add(fmt.Sprintf("key, uniform, %s", times), uniform, 200_000, byKey.drain)
		if times != steady {
			s.targets = append(s.targets, ratio(rate, skewed, serial), ratio(rate, even, serial))
			continue
		}
		byKey.inFlight = defaultInFlight
		narrow := add(fmt.Sprintf("%s, %d in flight", skewed, byKey.inFlight), zipf, 100_000, byKey.drain)
		rival := add(connect+", zipf, steady", zipf, 6000, byPartition.connect)
		s.targets = append(s.targets, ratio(rate, skewed, serial).atLeast(8), ratio(rate, narrow, serial).atLeast(10), ratio(rate, even, serial), ratio(rate, skewed, rival))
	}
	return s
}

func (b *bench) instancesScenario() scenario {
	s := scenario{
		name: "instances", columns: []metric{rate, recordsSent, slowShare, drainTime, residenceMean, residenceP99},
		method: "Four instances of a sink each write one batch of 100 at a time, with no ordering and 16 batches in flight. " +
			"Three take 10 ms on average and one takes 100 ms, so the best possible gain over round robin is 7.75.",
	}
	for _, times := range bothTimes {
		add := func(balance string, records int) string {
			name := fmt.Sprintf("%s, %s", balance, times)
			job := httpJob{ordering: "none", batch: 100, inFlight: 16, times: times, balance: balance}
			s.arms = append(s.arms, arm{name, b.onePartition(uniform, records, 4000), job.drain})
			return name
		}
		gain := ratio(rate, add("least_backlog", 120_000), add("round_robin", 12_000))
		if times == steady {
			gain = gain.atLeast(5)
		}
		s.targets = append(s.targets, gain)
	}
	return s
}

func (b *bench) latencyScenario() scenario {
	sending := time.Duration(float64(4*time.Second) * b.scale)
	s := scenario{
		name:    "latency",
		columns: []metric{rate, offeredRate, batchSize, residenceMean, residenceP99, drainTime, endToEndP50, endToEndP99, destinationP99},
		method: fmt.Sprintf("One partition goes to the 50 ms destination in key order, in batches of 100 with 16 in flight and a max_wait of %v: first a backlog, whose rate from first request to last answer is the capacity, "+
			"and then %v of arrivals at a fixed share of it. End to end runs from when a record was due to be sent to the destination's answer, "+
			"and drain, after arrivals, from when the last was due. At these rates a batch can fill long before max_wait.", httpMaxWait, sending),
	}
	// Each load takes an arm, so the one near the capacity is kept for the harder keys.
	loads := map[keyDistribution][]float64{uniform: {70}, zipf: {70, 90}}
	for _, keys := range bothKeys {
		for _, times := range bothTimes {
			job := httpJob{ordering: "key", batch: 100, inFlight: 16, times: times}
			var capacities []float64
			s.arms = append(s.arms, arm{fmt.Sprintf("%s, %s, capacity", keys, times), b.onePartition(keys, 80_000, 1000), func(t *trial) sample {
				measured := job.drain(t)
				capacities = append(capacities, measured[rate])
				return measured
			}})
			for _, percent := range loads[keys] {
				name := fmt.Sprintf("%s, %s, %.0f%%", keys, times, percent)
				s.arms = append(s.arms, arm{name: name, run: func(t *trial) sample {
					if len(capacities) == 0 {
						check(errors.New("the capacity is not known; let -arms match that arm too"))
					}
					perSecond := spreadOf(capacities).Median * percent / 100
					t.data = dataset{smallJSON, keys, max(int(perSecond*sending.Seconds()), 1000), 1}
					return job.atRate(t, perSecond)
				}})
				if percent == 70 {
					s.targets = append(s.targets, target{
						what: fmt.Sprintf("end to end p99 ÷ (max_wait + destination p99 + 20 ms): %s", name),
						value: func(of medians) float64 {
							return of(name, endToEndP99) / (milliseconds(httpMaxWait) + of(name, destinationP99) + 20)
						},
					}.atMost(1))
				}
			}
		}
	}
	return s
}

func (b *bench) memoryScenario() scenario {
	const incompressible, compressible = "incompressible", "thousandfold"
	return scenario{
		name: "memory", columns: []metric{memory, recoveryMemory, recordsRead},
		method: "A backlog of 1 GiB on 32 partitions, as random records of 1 KiB or as records of 64 KiB that zstd shrinks over a thousandfold, " +
			"meets memory_limit: 64MiB and an HTTP destination that answers 503. The peak is taken once reading has stood still for four seconds; then the destination recovers and must get every record.",
		arms: []arm{
			{incompressible, b.sized(dataset{noise, uniform, 1 << 30 / noiseSize, 32}, 16), deadSink},
			{compressible, b.sized(dataset{padding, uniform, 1 << 30 / paddingSize, 32}, 16), deadSink},
		},
		targets: []target{figure(memory, incompressible).under(200), figure(memory, compressible).under(200)},
	}
}
