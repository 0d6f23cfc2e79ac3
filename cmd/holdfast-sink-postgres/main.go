// Command holdfast-sink-postgres is the postgres sink as a plugin. The worker starts it.
package main

import (
	"github.com/holdfast-sink/holdfast/connectors/postgres"
	"github.com/holdfast-sink/holdfast/plugins/serve"
)

func main() { serve.Main(postgres.Plugin()) }
