package config

import "github.com/holdfast-sink/holdfast/internal/origin"

func init() {
	origin.ParseAlone = func(data []byte) (any, error) { return parse("", data, nil) }
}
