// Command holdfast-sink-http is the http sink as a plugin. The worker starts it.
package main

import (
	"github.com/holdfast-sink/holdfast/connectors/http"
	"github.com/holdfast-sink/holdfast/plugins/serve"
)

func main() { serve.Main(http.Plugin()) }
