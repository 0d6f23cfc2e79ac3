// Package idle is the frame of a program that reads a topic and does nothing
// with the records.
package idle

import (
	"encoding/json"
	"flag"
	"log"
	"os"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/bench/internal/tally"
)

// Main calls read, sends its tally down file descriptor 3, and then waits to be
// measured and killed.
func Main(read func(brokers []string, topic, group string, records int) (tally.Tally, error)) {
	brokers := flag.String("brokers", "", "the brokers, with commas between them")
	topic := flag.String("topic", "", "the topic to read")
	group := flag.String("group", "", "the consumer group")
	records := flag.Int("records", 0, "how many records to read")
	flag.Parse()
	seen, err := read(strings.Split(*brokers, ","), *topic, *group, *records)
	if err == nil {
		err = json.NewEncoder(os.NewFile(3, "result")).Encode(seen)
	}
	if err != nil {
		log.Fatal(err)
	}
	time.Sleep(time.Hour)
}
