// Holdfast moves Kafka records into other systems through sink plugins.
package main

import "github.com/holdfast-sink/holdfast/runtime/cli"

func main() { cli.Main() }
