package main

import "slices"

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

// bucketPercentile returns the bound of the bucket that holds a percentile.
// Interpolating would claim a precision that the histogram lacks.
func bucketPercentile(buckets []bucket, p int) float64 {
	rank := buckets[len(buckets)-1].count * float64(p) / 100
	return buckets[slices.IndexFunc(buckets, func(b bucket) bool { return b.count >= rank })].bound
}
