//go:build chaos

package chaos

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"
)

// slowRate is what one connection of a slow link carries, in bytes a second.
const slowRate = 80_000

// A gate sees each chunk on a link, in both directions. It may take its time,
// and its error ends the connection.
type gate func(size int) error

func (g gate) Write(chunk []byte) (int, error) { return len(chunk), g(len(chunk)) }

// layLinks puts a relay before each node's controller, and before a listener
// that only workers use. It returns the settings that advertise the relays.
// Replication and the test's own clients do not go through them.
func (r *run) layLinks() (properties string) {
	var voters []string
	for node := 1; node <= brokerCount; node++ {
		workers := r.link(node, "PORT1", r.workerGate)
		controller := r.link(node, "CONTROLLER_PORT", func(clientID string) gate { return r.controllerGate(node, clientID) })
		properties += fmt.Sprintf("%d:advertised.listeners=PLAINTEXT://127.0.0.1:@PORT@,WORKERS://%s,CONTROLLER://%s\n", node, workers, controller)
		r.workersBrokers = append(r.workersBrokers, workers)
		voters = append(voters, fmt.Sprint(node, "@", controller))
	}
	return properties + "controller.quorum.voters=" + strings.Join(voters, ",") + "\n"
}

// link relays to one of the ports that kafka.sh picks for a node when it starts.
func (r *run) link(node int, portName string, gateFor func(clientID string) gate) (address string) {
	return r.listen(func(client net.Conn) {
		requests := bufio.NewReader(client)
		clientID, err := peekClientID(requests)
		if err != nil {
			return
		}
		ports, _ := os.ReadFile(r.path("kafka", strconv.Itoa(node), "ports"))
		for line := range strings.FieldsSeq(string(ports)) {
			if port, found := strings.CutPrefix(line, portName+"="); found {
				g := gateFor(clientID)
				relay(client, requests, "127.0.0.1:"+port, g, g)
			}
		}
	})
}

// peekClientID says who has connected, since on loopback the address does not.
func peekClientID(requests *bufio.Reader) (string, error) {
	const start = 14 // after the size, API key, version, correlation id and the id's length
	header, err := requests.Peek(start)
	if err != nil {
		return "", err
	}
	length := int(int16(binary.BigEndian.Uint16(header[start-2:])))
	if header, err = requests.Peek(start + max(length, 0)); err != nil {
		return "", err
	}
	return string(header[start:]), nil
}

// A worker's client id is its name.
func (r *run) workerGate(clientID string) gate {
	return func(size int) error {
		if delay, slow := r.slowLinks.Load(clientID); slow {
			r.tally.add(delayedChunks)
			time.Sleep(delay.(time.Duration) + time.Duration(size)*time.Second/slowRate)
		}
		return nil
	}
}

// A node's client id is its number, or "raft-client-" and its number.
func (r *run) controllerGate(to int, clientID string) gate {
	from, _ := strconv.Atoi(strings.TrimPrefix(clientID, "raft-client-"))
	return func(int) error {
		if node := int(r.cutOff.Load()); node != 0 && (node == from || node == to) {
			return errors.New("cut off")
		}
		return nil
	}
}
