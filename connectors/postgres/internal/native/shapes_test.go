package native

import "testing"

// These types need extensions that the tests' server lacks, or are written in a way of their own.
func TestShapes(t *testing.T) {
	const point4326 = "0101000020e6100000000000000000f03f0000000000000040"
	for _, c := range []struct{ to, value, want string }{
		{"geography", `{"wkb":"AQEAACDmEAAAAAAAAAAA8D8AAAAAAAAAQA==","srid":4326}`, point4326},
		{"geometry", `{"wkb":"AQEAAAAAAAAAAADwPwAAAAAAAABA","srid":4326}`, point4326},
		{"sparsevec", `{"dimensions":5,"vector":[[1,0.1],[5,-2.0]]}`, "{1:0.1,5:-2.0}/5"},
		{"polygon", `{"wkb":"AQMAAAABAAAABAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAADwPwAAAAAAAPA/AAAAAAAAAEAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="}`, "((0,0),(1,1),(2,0))"},
	} {
		if got, err := Append(nil, []byte(c.value), plainType, named(c.to)); err != nil || string(got) != c.want {
			t.Errorf("%s: got %s, %v; want %s", c.to, got, err, c.want)
		}
	}
}
