package main

import (
	"math"
	"slices"
)

// spread sums up the runs of one measurement.
type spread struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

func spreadOf(values []float64) spread {
	sorted := slices.Sorted(slices.Values(values))
	n := len(sorted)
	return spread{Median: (sorted[(n-1)/2] + sorted[n/2]) / 2, Min: sorted[0], Max: sorted[n-1]}
}

// percentile returns the least value that p percent of the values do not exceed.
func percentile(values []float64, p int) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[max((len(sorted)*p+99)/100, 1)-1]
}

// bucket counts the values up to its bound, as in Prometheus.
type bucket struct{ bound, count float64 }

// bucketPercentile interpolates within a bucket, as Prometheus does.
func bucketPercentile(buckets []bucket, p int) float64 {
	rank := buckets[len(buckets)-1].count * float64(p) / 100
	var below bucket
	for _, b := range buckets {
		if b.count >= rank && b.count > 0 && !math.IsInf(b.bound, 1) {
			return below.bound + (b.bound-below.bound)*(rank-below.count)/(b.count-below.count)
		}
		if !math.IsInf(b.bound, 1) {
			below = b
		}
	}
	return below.bound
}
