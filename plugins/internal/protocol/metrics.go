package protocol

import (
	"github.com/holdfast-sink/holdfast/internal/meter"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

// maxMetrics is the size of the largest MetricsResponse. It holds as many series as are allowed,
// each of the largest size.
const maxMetrics = 2 << 20

// EncodeMetrics is a registry's samples as a message.
func EncodeMetrics(samples []meter.Sample, refused error) *sinkpb.MetricsResponse {
	response := &sinkpb.MetricsResponse{}
	if refused != nil {
		response.Refused = Text(refused.Error())
	}
	for _, sample := range samples {
		series := &sinkpb.Series{Name: sample.Name, Help: sample.Help, Value: sample.Value}
		for _, label := range sample.Labels {
			series.Labels = append(series.Labels, &sinkpb.Label{Name: label.Name, Value: label.Value})
		}
		response.Series = append(response.Series, series)
	}
	return response
}

// DecodeMetrics reads a response's series, up to the first that is one too many. It checks nothing.
func DecodeMetrics(response *sinkpb.MetricsResponse) (samples []meter.Sample) {
	all := response.GetSeries()
	for _, series := range all[:min(len(all), meter.MaxSeries+1)] {
		sample := meter.Sample{Name: series.Name, Help: series.Help, Value: series.Value}
		for _, label := range series.Labels {
			sample.Labels = append(sample.Labels, meter.Label{Name: label.Name, Value: label.Value})
		}
		samples = append(samples, sample)
	}
	return samples
}
