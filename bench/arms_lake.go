package main

import (
	"errors"
	"log"
	"maps"
	"math"
	"path"
	"time"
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
