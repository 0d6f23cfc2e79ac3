package connectors

import "strconv"

// Secret is a setting that is masked wherever it is printed, logged or
// marshalled. Convert it to a string to use it.
type Secret string

const secretMask = "********"

// String returns a mask.
func (Secret) String() string { return secretMask }

// GoString returns a mask.
func (Secret) GoString() string { return secretMask }

// MarshalText returns a mask.
func (Secret) MarshalText() ([]byte, error) { return []byte(secretMask), nil }

// ByteSize is a setting written as 4096, 64KiB or 4MB.
type ByteSize int64

// String returns the size in the largest binary unit that divides it.
func (s ByteSize) String() string {
	count, unit := int64(s), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if count == 0 || count%1024 != 0 {
			break
		}
		count, unit = count/1024, larger
	}
	return strconv.FormatInt(count, 10) + unit
}
