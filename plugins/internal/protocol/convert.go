package protocol

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

const (
	// maxText is higher than the worker's own limit, which it applies after masking secrets. A cut
	// here could split a secret, but the worker's cut then removes that part.
	maxText  = 16 << 10
	maxDelay = 24 * time.Hour
	noReason = "the sink gave no reason"
)

// Text shortens a string and makes it valid UTF-8, as a protobuf string field must be.
func Text(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxText)], "\uFFFD")
}

// EncodeOutcome is a sink's outcome as a message.
func EncodeOutcome(outcome wire.Outcome) *sinkpb.Outcome {
	encoded := &sinkpb.Outcome{Verdict: sinkpb.Verdict_VERDICT_RETRY, Message: Text(outcome.Message)}
	switch outcome.Verdict {
	case wire.Delivered:
		encoded.Verdict = sinkpb.Verdict_VERDICT_OK
	case wire.Rejected:
		encoded.Verdict, encoded.Duplicate = sinkpb.Verdict_VERDICT_REJECT, outcome.Duplicate
	case wire.Fatal:
		encoded.Verdict, encoded.Unwritten = sinkpb.Verdict_VERDICT_FATAL, outcome.Unwritten
	default:
		encoded.Unwritten = outcome.Unwritten
		delay := min(max(outcome.Delay, 0), maxDelay)
		encoded.RetryAfterMillis = uint64((delay + time.Millisecond - 1) / time.Millisecond)
	}
	return encoded
}

// DecodeOutcome reads an outcome. One that is absent or unknown is a retry.
func DecodeOutcome(encoded *sinkpb.Outcome) (outcome wire.Outcome, known bool) {
	outcome.Message = encoded.GetMessage()
	switch encoded.GetVerdict() {
	case sinkpb.Verdict_VERDICT_OK:
		return wire.Outcome{Verdict: wire.Delivered}, true
	case sinkpb.Verdict_VERDICT_RETRY:
		outcome.Unwritten = encoded.Unwritten
		outcome.Delay = time.Duration(min(encoded.RetryAfterMillis, uint64(maxDelay.Milliseconds()))) * time.Millisecond
	case sinkpb.Verdict_VERDICT_REJECT:
		outcome.Verdict, outcome.Duplicate = wire.Rejected, encoded.Duplicate
	case sinkpb.Verdict_VERDICT_FATAL:
		outcome.Verdict, outcome.Unwritten = wire.Fatal, encoded.Unwritten
	default:
		return brokenAnswer("has no known verdict (%d)", encoded.GetVerdict()), false
	}
	if outcome.Message == "" {
		outcome.Message = noReason
	}
	return outcome, true
}

// EncodeResult is a sink's result as a message.
func EncodeResult(result wire.Result) *sinkpb.WriteResponse {
	response := &sinkpb.WriteResponse{Outcome: EncodeOutcome(result.Outcome), LargestFile: result.Stored}
	for _, mark := range result.Marks {
		response.Marks = append(response.Marks, &sinkpb.Mark{Index: uint32(mark.Index), Outcome: EncodeOutcome(mark.Outcome)})
	}
	return response
}

// DecodeResult reads the answer to a write of count records. If any part of it
// makes no sense, none of it is trusted and the whole batch is retried.
func DecodeResult(response *sinkpb.WriteResponse, count int) wire.Result {
	outcome, known := DecodeOutcome(response.GetOutcome())
	result := wire.Result{Outcome: outcome}
	if !known {
		return result
	}
	result.Stored = max(response.LargestFile, 0)
	for _, mark := range response.Marks {
		if int64(mark.GetIndex()) >= int64(count) {
			return wire.Result{Outcome: brokenAnswer("marks record %d in a batch of %d", mark.GetIndex(), count)}
		}
		if outcome, known = DecodeOutcome(mark.GetOutcome()); !known {
			return wire.Result{Outcome: outcome}
		}
		result.Marks = append(result.Marks, wire.Mark{Index: int(mark.Index), Outcome: outcome})
	}
	slices.SortFunc(result.Marks, func(a, b wire.Mark) int { return a.Index - b.Index })
	for i := 1; i < len(result.Marks); i++ {
		if index := result.Marks[i].Index; index == result.Marks[i-1].Index {
			return wire.Result{Outcome: brokenAnswer("marks record %d twice", index)}
		}
	}
	return result
}

// AddRejected completes the result of a batch in pieces with the records in a bitmap, which are
// rejected for one reason. Only a delivered batch keeps its marks, which must all be rejections.
func AddRejected(result wire.Result, bitmap []byte, reason string, count int) wire.Result {
	if slices.ContainsFunc(result.Marks, func(m wire.Mark) bool { return m.Verdict != wire.Rejected }) {
		return wire.Result{Outcome: brokenAnswer("marks a record of a batch in pieces with other than REJECT")}
	}
	if result.Verdict != wire.Delivered {
		return wire.Result{Outcome: result.Outcome}
	}
	for i, eight := range bitmap {
		if last := 8*i + bits.Len8(eight) - 1; eight != 0 && last >= count {
			return wire.Result{Outcome: brokenAnswer("marks record %d in a batch of %d", last, count)}
		}
	}
	more := slices.Clone(bitmap)
	for _, mark := range result.Marks {
		if mark.Index/8 < len(more) {
			more[mark.Index/8] &^= 1 << (mark.Index % 8)
		}
	}
	at := slices.IndexFunc(more, func(eight byte) bool { return eight != 0 })
	if at < 0 {
		return result
	}
	result.More, result.MoreReason = more, cmp.Or(reason, noReason)
	if len(result.Marks) == 0 { // a result without marks is taken to have one outcome
		result.Marks = []wire.Mark{{Index: 8*at + bits.TrailingZeros8(more[at]), Outcome: wire.Outcome{Verdict: wire.Rejected, Message: result.MoreReason}}}
		more[at] &= more[at] - 1
	}
	return result
}

func brokenAnswer(format string, arguments ...any) wire.Outcome {
	return wire.Outcome{Message: "the plugin's answer " + fmt.Sprintf(format, arguments...) + "; this is a bug in the plugin"}
}

// EncodeOptions is a description of settings as messages.
func EncodeOptions(described []options.Option) (encoded []*sinkpb.Option) {
	for _, o := range described {
		option := &sinkpb.Option{
			Name: o.Name, Kind: string(o.Kind), Doc: o.Doc, DefaultValue: o.Default, Required: o.Required,
			Secret: o.Secret, Allowed: o.Enum, Min: o.Min, Max: o.Max, Fields: EncodeOptions(o.Fields), OmitIfAbsent: o.Optional,
		}
		if o.Items != nil {
			option.Items = EncodeOptions([]options.Option{*o.Items})[0]
		}
		encoded = append(encoded, option)
	}
	return encoded
}

// DecodeOptions reads a description of settings. A kind from a later version
// is read as any, which leaves its checking to the plugin.
func DecodeOptions(encoded []*sinkpb.Option) (described []options.Option) {
	for _, o := range encoded {
		option := options.Option{
			Name: o.Name, Kind: options.Kind(o.Kind), Doc: o.Doc, Default: o.DefaultValue, Required: o.Required,
			Secret: o.Secret, Enum: o.Allowed, Min: o.Min, Max: o.Max, Fields: DecodeOptions(o.Fields), Optional: o.OmitIfAbsent,
		}
		switch option.Kind {
		case options.String, options.Bool, options.Int, options.Float, options.Duration, options.Size, options.Object:
		case options.List, options.Map:
			option.Items = &options.Option{Kind: options.Any}
			if o.Items != nil {
				option.Items = &DecodeOptions([]*sinkpb.Option{o.Items})[0]
			}
		default:
			option.Kind = options.Any
		}
		described = append(described, option)
	}
	return described
}
