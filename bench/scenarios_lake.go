package main

import (
	"fmt"
	"time"
)

const (
	throughSpool = "through the spool"
	inMemory     = "in memory"
)

func (b *bench) lakeScenarios() []scenario {
	return []scenario{b.lakeScenario(), b.hugeBatchesScenario(), b.groupsScenario(), b.spoolScenario(), b.icebergScenario(), b.avroParquetScenario()}
}

func (b *bench) lakeScenario() scenario {
	data := b.sized(dataset{smallJSON, uniform, 32_400_000, 12}, 1000)
	job := lakeJob{fileSize: max(int64(128<<20*b.scale), 64<<10)}
	size := mebibytes(job.fileSize)
	return scenario{
		name:    "lake",
		columns: []metric{files, lastFiles, nearSize, medianFile, smallestFile, largestFile, compression, memory, spooled, cpu, pluginCPU, rate},
		method: fmt.Sprintf("%s records as in bytes, on 12 partitions, become Parquet objects of nine columns on S3 (SeaweedFS), exactly once, "+
			"with file_size: %sMiB, a spool and the default memory_limit. Each partition's last file is closed by max_idle: %v, which the rate includes, "+
			"and is left out of the sizes. The file from which the worker learns how records compress is not left out.", commas(data.records), number(size), lakeIdle),
		arms:    []arm{{holdfast, data, job.holdfast}},
		targets: []target{figure(medianFile, holdfast).within(0.9*size, 1.1*size), figure(memory, holdfast).under(500)},
		once:    true,
	}
}

// longOrders is the data of the scenarios that fill the spool.
func (b *bench) longOrders() dataset { return b.sized(dataset{smallJSON, uniform, 5_760_000, 8}, 800) }

// smallLimit is a memory_limit that shrinks with the work, so that a small run spools too.
func (b *bench) smallLimit() string { return fmt.Sprintf("%.0fMiB", max(64*min(b.scale, 1), 8)) }

func (b *bench) hugeBatchesScenario() scenario {
	data := b.longOrders()
	job := spoolJob{batch: data.records / data.partitions, memoryLimit: b.smallLimit(), spool: true}
	return scenario{
		name: "huge-batches", columns: []metric{files, medianFile, memory, spooled, cpu, pluginCPU, rate},
		method: fmt.Sprintf("Each of 8 partitions has one batch of %s records, about 140 MB at full scale, which becomes a file as in bytes, "+
			"with a spool and memory_limit: %s.", commas(job.batch), job.memoryLimit),
		arms:    []arm{{holdfast, data, job.holdfast}},
		targets: []target{figure(files, holdfast).atMost(8), figure(memory, holdfast).under(250)},
	}
}

func (b *bench) groupsScenario() scenario {
	const few, many = "100 groups", "1,000 groups"
	data := b.longOrders()
	return scenario{
		name: "groups", columns: []metric{memory, spooled, files, medianFile, smallestFile, largestFile, cpu, pluginCPU},
		method: fmt.Sprintf("%s records as in bytes are grouped by a field, at least once, with a spool and the default memory_limit. Each group has records "+
			"scattered over every partition, so all stay open to the end, when max_idle closes each into a file.", commas(data.records)),
		arms:    []arm{{few, data, groupsJob{100}.holdfast}, {many, data, groupsJob{1000}.holdfast}},
		targets: []target{ratio(memory, many, few).atMost(1.2), figure(files, many).atMost(1000)},
	}
}

func (b *bench) spoolScenario() scenario {
	data := b.longOrders()
	batch, limit := data.records/data.partitions/8, b.smallLimit()
	return scenario{
		name: "spool", columns: []metric{rate, cpu, pluginCPU, memory, spooled, files, medianFile},
		method: fmt.Sprintf("%s records become files as in bytes, in batches of %s: in memory with memory_limit: 2GiB, "+
			"and through the spool with %s. The spool and the files share a disk.", commas(data.records), commas(batch), limit),
		arms: []arm{
			{inMemory, data, spoolJob{batch: batch, memoryLimit: "2GiB"}.holdfast},
			{throughSpool, data, spoolJob{batch: batch, memoryLimit: limit, spool: true}.holdfast},
		},
		targets: []target{ratio(rate, throughSpool, inMemory).atLeast(0.7), ratio(cpu, throughSpool, inMemory), ratio(memory, throughSpool, inMemory)},
	}
}

func (b *bench) icebergScenario() scenario {
	const byDefault = holdfast + ", 256MiB"
	data, interval := b.orders(1), max(time.Duration(10*float64(time.Second)*min(b.scale, 1)), 2*time.Second)
	return scenario{
		name: "iceberg", columns: []metric{cpu, pluginCPU, compilerCPU, memory, spooled, rate, files, snapshots, storedSize}, charted: []metric{cpu, memory},
		method: fmt.Sprintf("%s records as in bytes become rows of an unpartitioned Iceberg table of nine columns, in Parquet with zstd on S3 (SeaweedFS), "+
			"through Apache's REST catalog, exactly once. Both sinks commit every %v, and the rate includes the wait for the last commit. "+
			"Holdfast has a spool and memory_limit: 64MiB, or the default of 256MiB, and is timed from its start. "+
			"Kafka Connect 4.1 runs iceberg-kafka-connect 1.12.0 and JsonConverter in a warm JVM, with %d tasks and a heap of %d MiB, and is timed from the connector's creation.",
			commas(data.records), interval, b.connect.icebergTasks, b.connect.icebergHeapMiB),
		arms: []arm{
			{holdfast, data, icebergJob{interval, "64MiB"}.holdfast}, {byDefault, data, icebergJob{interval: interval}.holdfast},
			{connect, data, icebergJob{interval: interval}.connect},
		},
		targets: []target{
			target{what: "records per CPU second: holdfast ÷ connect", value: ratio(cpu, connect, holdfast).value}.atLeast(2),
			ratio(memory, holdfast, connect).atMost(1.0 / 3), ratio(cpu, byDefault, connect), ratio(memory, byDefault, connect),
		},
	}
}

func (b *bench) avroParquetScenario() scenario {
	const release, smaller = "last release", ", files of 15,000"
	job, small := parquetJob{batch: 75_000}, parquetJob{batch: 15_000}
	data := b.sized(dataset{avroOrders, uniform, 3_000_000, 8}, job.batch)
	return scenario{
		name: "avro-parquet", columns: []metric{cpu, pluginCPU, rate, memory, files, storedSize},
		method: fmt.Sprintf("%s records as in avro become Parquet files of %s rows, or fewer where an arm says so, with the schema's nine columns and the default compression, Snappy. "+
			"Today's worker and file sink, and those of the release %.7s, have one and the same config, with memory_limit: %s. "+
			"It has no DLQ, so only the release also keeps each record as it was fetched.",
			commas(data.records), commas(job.batch), lastRelease, parquetMemory),
		arms: []arm{
			{holdfast, data, job.holdfast}, {release, data, job.release},
			{holdfast + smaller, data, small.holdfast}, {release + smaller, data, small.release},
		},
		targets: []target{
			ratio(cpu, holdfast, release).atMost(0.5), ratio(cpu, holdfast+smaller, release+smaller).atMost(0.5),
			ratio(rate, holdfast, release), ratio(memory, holdfast, release), ratio(storedSize, holdfast, release),
		},
	}
}
