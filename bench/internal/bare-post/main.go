// Command bare-post posts each line of a file with net/http, and does nothing else. It then waits
// to be measured and killed.
package main

import (
	"bytes"
	"flag"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

func main() {
	url := flag.String("url", "", "where to post")
	path := flag.String("lines", "", "the file of bodies")
	inFlight := flag.Int("in-flight", 1, "how many requests at once")
	flag.Parse()
	text, err := os.ReadFile(*path)
	if err != nil {
		log.Fatal(err)
	}
	bodies := slices.Collect(bytes.Lines(text))
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: *inFlight, DisableCompression: true}}
	var taken atomic.Int64
	for range *inFlight {
		go func() {
			for next := taken.Add(1); next <= int64(len(bodies)); next = taken.Add(1) {
				post(client, *url, bodies[next-1])
			}
		}()
	}
	time.Sleep(time.Hour)
}

func post(client *http.Client, url string, body []byte) {
	response, err := client.Post(url, "application/x-ndjson", bytes.NewReader(body))
	if err != nil {
		log.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, response.Body)
	if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
		log.Fatal(response.Status)
	}
}
