// Command playground is a Kafka broker for the tutorial. It keeps everything in
// memory, and each line that is typed becomes a record of the topic orders.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	port := flag.Int("port", 9092, "the port to listen on, at 127.0.0.1")
	flag.Parse()
	broker, err := kfake.NewCluster(kfake.Ports(*port), kfake.SeedTopics(1, "orders"))
	if err != nil {
		log.Fatalf("%v; choose another port with -port", err)
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic("orders"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("A broker is at %s. Each line that you type becomes a record of the topic orders.\n", broker.ListenAddrs()[0])
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		record, err := producer.ProduceSync(context.Background(), kgo.StringRecord(lines.Text())).First()
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("offset", record.Offset)
	}
	if err := lines.Err(); err != nil {
		log.Fatal(err)
	}
}
