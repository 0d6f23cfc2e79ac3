// Command holdfast-sink-file is the file sink as a plugin. The worker starts it.
package main

import (
	"github.com/holdfast-sink/holdfast/connectors/file"
	"github.com/holdfast-sink/holdfast/plugins/serve"
)

func main() { serve.Main(file.Plugin()) }
