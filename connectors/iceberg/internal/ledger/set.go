package ledger

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"errors"
	"io"
)

// maxSetBytes has a bit for more records than any batch holds.
const maxSetBytes = 16 << 20

// Set holds places in a batch, a bit for each, from the lowest bit of the first
// byte. It is stored deflated, in base64.
type Set []byte

// Add puts a place in the set.
func (s *Set) Add(place int) {
	*s = append(*s, make([]byte, max(0, place/8+1-len(*s)))...)
	(*s)[place/8] |= 1 << (place % 8)
}

// Has reports whether a place is in the set.
func (s Set) Has(place int) bool { return place/8 < len(s) && s[place/8]&(1<<(place%8)) != 0 }

// Merge adds another set's places, and reports whether any was new.
func (s *Set) Merge(other Set) (grew bool) {
	*s = append(*s, make([]byte, max(0, len(other)-len(*s)))...)
	for i, b := range other {
		grew = grew || b&^(*s)[i] != 0
		(*s)[i] |= b
	}
	return grew
}

// MarshalText implements encoding.TextMarshaler.
func (s Set) MarshalText() ([]byte, error) {
	var packed bytes.Buffer
	deflater, _ := flate.NewWriter(&packed, flate.DefaultCompression) // only a bad level fails
	_, err := deflater.Write(s)
	err = errors.Join(err, deflater.Close())
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s, err = io.ReadAll(io.LimitReader(flate.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(text))), maxSetBytes))
	return err
}
