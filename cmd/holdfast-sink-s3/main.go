// Command holdfast-sink-s3 is the s3 sink as a plugin. The worker starts it.
package main

import (
	"github.com/holdfast-sink/holdfast/connectors/s3"
	"github.com/holdfast-sink/holdfast/plugins/serve"
)

func main() { serve.Main(s3.Plugin()) }
