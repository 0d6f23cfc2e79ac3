package main

import "fmt"

const (
	holdfast = "holdfast"
	connect  = "connect"
	floor    = "floor"
	franzGo  = "idle franz-go"
	kafkaGo  = "idle kafka-go"
)

var costColumns = []metric{rate, cpu, pluginCPU, memory, sharedMemory, drainTime, files}

func (b *bench) fileScenarios() []scenario {
	return append(b.againstConnect(), b.startScenario(), b.backlogScenario(), b.allocationsScenario(), b.exactlyOnceScenario(), b.mergeScenario())
}

// orders is the data of the scenario bytes, with that many times its records.
func (b *bench) orders(times int) dataset {
	d := b.sized(dataset{smallJSON, uniform, 3_000_000, 8}, 1000)
	d.records *= times
	return d
}

func (b *bench) againstConnect() []scenario {
	orders, asBytes := b.orders(1), fileJob{batch: 1000}
	versus := func(name string, data dataset, job fileJob, method string) scenario {
		s := scenario{
			name: name, method: commas(data.records) + " " + method,
			columns: []metric{rate, cpu, pluginCPU, compilerCPU, memory, sharedMemory, drainTime, files}, charted: []metric{rate, cpu, memory},
			arms:    []arm{{holdfast, data, job.holdfast}, {connect, data, job.connect}},
			targets: []target{ratio(rate, holdfast, connect), ratio(cpu, holdfast, connect), ratio(memory, holdfast, connect).atMost(0.25)},
		}
		if job.form == verbatim {
			s.arms = append(s.arms, arm{floor, data, job.floor}, arm{franzGo, data, idleLoop("franz-go")}, arm{kafkaGo, data, idleLoop("kafka-go")})
			s.targets = append(s.targets, ratio(cpu, holdfast, franzGo), ratio(cpu, holdfast, kafkaGo), ratio(cpu, holdfast, floor), ratio(rate, holdfast, floor))
		}
		return s
	}

	plain := versus("bytes", orders, asBytes,
		"JSON records of about 200 bytes on 8 partitions, lz4, become one file for each 1,000 records of a partition: written, synced, renamed, and the folder synced. "+
			"Connect is timed in a warm JVM from when its tasks have their partitions, and every other arm from its process's start; the idle loops write nothing.")
	plain.targets = []target{
		ratio(rate, holdfast, connect).atLeast(2), ratio(cpu, holdfast, connect).atMost(1.0 / 3), ratio(memory, holdfast, connect).atMost(0.25),
		ratio(cpu, holdfast, franzGo).atMost(2), ratio(cpu, holdfast, kafkaGo), ratio(cpu, holdfast, floor).atMost(1.3), ratio(rate, holdfast, floor),
	}
	reshaped := versus("decoded", orders, fileJob{form: transformed, batch: 1000},
		"records as in bytes, decoded as JSON, with one field dropped, one renamed and one inserted. "+
			"Connect uses JsonConverter, ReplaceField and InsertField, and its sink writes the result with Jackson. "+
			"Batches of 8,000 leave out most of the cost of making files; the last of a partition waits for max_wait, which lowers their rate. "+
			"Only the arm that says so has a DLQ, for which each record is also kept as it was fetched.")
	const large, withDLQ = holdfast + ", batches of 8,000", holdfast + ", batches of 8,000, a DLQ"
	reshaped.arms = append(reshaped.arms,
		arm{large, orders, fileJob{form: transformed, batch: 8000}.holdfast},
		arm{withDLQ, orders, fileJob{form: transformed, batch: 8000, hasDLQ: true}.holdfast},
		arm{franzGo, orders, idleLoop("franz-go")})
	reshaped.targets[0] = reshaped.targets[0].atLeast(8)
	reshaped.targets = append(reshaped.targets, ratio(cpu, large, franzGo).atMost(3), ratio(cpu, withDLQ, franzGo))

	// Below full scale, smaller files keep 1,000 partitions from needing a million records.
	wideBatch := max(int(1000*min(b.scale, 1)), 20)
	return []scenario{
		plain, reshaped,
		versus("large", b.sized(dataset{largeJSON, uniform, 96_000, 8}, 400), fileJob{batch: 400},
			"records of 10 KB, otherwise as in bytes. A file holds 400, which is what fits the default max_bytes."),
		versus("avro", b.sized(dataset{avroOrders, uniform, 3_000_000, 8}, 1000), fileJob{form: decoded, batch: 1000},
			"Avro records with a schema registry, written as JSON lines, otherwise as in bytes. "+
				"Connect uses a minimal converter on Apache Avro's fast reader, not Confluent's."),
		versus("partitions", b.sized(dataset{smallJSON, uniform, 3_000_000, 1000}, wideBatch), fileJob{batch: wideBatch},
			fmt.Sprintf("records on 1,000 partitions, in files of %s, otherwise as in bytes.", commas(wideBatch))),
	}
}

func (b *bench) startScenario() scenario {
	data, job := b.sized(dataset{smallJSON, uniform, 80_000, 8}, 1000), fileJob{batch: 1000}
	return scenario{
		name: "start", columns: []metric{firstDelivery}, charted: []metric{firstDelivery},
		method: "The time from a process's start to its first finished file, with a backlog waiting and a new consumer group. " +
			"Connect runs standalone with one task, its connector on the command line and plugin.discovery=service_load.",
		arms:    []arm{{holdfast, data, job.holdfast}, {connect, data, job.connectCold}},
		targets: []target{ratio(firstDelivery, holdfast, connect).atMost(0.1)},
	}
}

func (b *bench) backlogScenario() scenario {
	const once, tenfold = holdfast + " 1x", holdfast + " 10x"
	job := fileJob{batch: 1000}
	return scenario{
		name: "backlog", columns: costColumns,
		method: fmt.Sprintf("The job of bytes with %s records, and with ten times as many. Only growth counts against the targets.", commas(b.orders(1).records)),
		arms:   []arm{{once, b.orders(1), job.holdfast}, {tenfold, b.orders(10), job.holdfast}},
		targets: []target{
			ratio(memory, tenfold, once).atMost(1.2),
			target{what: "time a record: 10x ÷ 1x", value: ratio(rate, once, tenfold).value}.atMost(1.2),
			ratio(cpu, tenfold, once),
		},
	}
}

func (b *bench) allocationsScenario() scenario {
	return scenario{
		name: "allocations", columns: []metric{allocations, workerAllocs, pluginAllocs},
		method: "Heap allocations over the last three quarters of the job of bytes, those of one scrape included. " +
			"The worker's come from /metrics, and the plugin's from the file sink wrapped in a counter.",
		arms:    []arm{{holdfast, b.orders(1), fileJob{batch: 1000}.allocations}},
		targets: []target{figure(allocations, holdfast).under(0.1)},
	}
}

func (b *bench) exactlyOnceScenario() scenario {
	const atLeastOnce, exactlyOnce = "at_least_once", "exactly_once"
	return scenario{
		name: "exactly-once", columns: costColumns,
		method: "The job of bytes under each guarantee. The file sink is wrapped in a counter, which must see a seal on every batch or on none.",
		arms: []arm{
			{atLeastOnce, b.orders(1), fileJob{batch: 1000}.guaranteed},
			{exactlyOnce, b.orders(1), fileJob{batch: 1000, exactlyOnce: true}.guaranteed},
		},
		targets: []target{ratio(rate, exactlyOnce, atLeastOnce).atLeast(0.8)},
	}
}
