// Command holdfast-sink-opensearch is the opensearch sink as a plugin. The worker starts it.
package main

import (
	"github.com/holdfast-sink/holdfast/connectors/opensearch"
	"github.com/holdfast-sink/holdfast/plugins/serve"
)

func main() { serve.Main(opensearch.Plugin()) }
