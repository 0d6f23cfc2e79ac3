// Command holdfast-sink-iceberg is the iceberg sink as a plugin. The worker starts it.
package main

import (
	"github.com/holdfast-sink/holdfast/connectors/iceberg"
	"github.com/holdfast-sink/holdfast/plugins/serve"
)

func main() { serve.Main(iceberg.Plugin()) }
