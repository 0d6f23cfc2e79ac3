package main

import (
	"errors"
	"log"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// lakeIdle closes each partition's last file.
const lakeIdle = 10 * time.Second

// lakeJob writes Parquet objects of a given size, exactly once.
type lakeJob struct{ fileSize int64 }

func (j lakeJob) holdfast(t *trial) sample {
	store := t.newStore()
	var columns []object
	for _, c := range orderColumns {
		columns = append(columns, object{"name": c.name, "type": c.parquet})
	}
	sink := object{
		"bucket": store.bucket, "prefix": t.id, "name": "{partition}/{first_offset}-{batch_id}.{ext}",
		"format": "parquet", "parquet": object{"columns": columns},
	}
	maps.Copy(sink, store.options())
	w := t.startWorker(workerConfig{plugin: "./cmd/holdfast-sink-s3", spool: true, sink: object{"config": sink}, connector: object{
		"value": object{"format": "json"}, "delivery": object{"guarantee": "exactly_once"},
		"aggregation": object{"file_size": j.fileSize, "max_idle": lakeIdle.String()},
	}})
	s := w.measureUntil(w.committedAll)

	keys := store.keys()
	sizes, asJSON := store.checkParquet(keys)
	var full []float64
	s[files], s[nearSize] = float64(len(keys)), 0
	for i, key := range keys {
		log.Printf("%s: %s MiB", key, number(sizes[i]))
		s[storedSize] += sizes[i]
		if i+1 == len(keys) || path.Dir(keys[i+1]) != path.Dir(key) {
			s[lastFiles]++
			continue
		}
		if full = append(full, sizes[i]); math.Abs(sizes[i]/mebibytes(j.fileSize)-1) <= 0.1 {
			s[nearSize]++
		}
	}
	if len(full) == 0 {
		check(errors.New("file_size closed no file"))
	}
	s.addSizes(full)
	s[compression] = asJSON / s[storedSize]
	return s
}

const (
	lastRelease = "a9e263bda9e447f5546bd3f989be69344651ebee"
	// parquetMemory lets every partition fill its batches.
	parquetMemory = "1GiB"
)

// parquetJob turns Avro into Parquet files, whose columns follow from the schema.
type parquetJob struct{ batch int }

func (j parquetJob) holdfast(t *trial) sample { return j.run(t, "") }

func (j parquetJob) release(t *trial) sample {
	return j.run(t, must(testenv.BuildRelease(lastRelease)))
}

func (j parquetJob) run(t *trial, bin string) sample {
	out := t.newFolder()
	w := t.startWorker(workerConfig{
		bin: bin, plugin: fileSink, memoryLimit: parquetMemory, sink: object{"config": object{"dir": out.dir, "format": "parquet"}},
		connector: object{"value": object{"format": "avro"}, "aggregation": object{"max_records": j.batch, "max_bytes": "64MiB", "max_wait": "10m"}},
	})
	s := t.measureFromStart(w.process, out)
	w.finish(t.data.records)

	names := must(filepath.Glob(filepath.Join(out.dir, "*")))
	sizes, _ := t.checkParquet(names, os.ReadFile)
	s[files] = float64(len(names))
	for _, size := range sizes {
		s[storedSize] += size
	}
	return s
}
