package socket

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/holdfast-sink/holdfast/plugins/internal/buffers"
)

// A message is the length of its body in 4 bytes, its kind in 1, its call's number in 8, and the body.
const headerSize = 13

type kind uint8

const (
	kindRequest kind = iota + 1
	kindCancel
	kindAnswer
	kindFailure
)

const (
	readBuffer = 32 << 10
	// A send buffer that a burst has grown beyond maxKept is freed, not reused.
	maxKept = 1 << 20
	// Messages that follow each other within busyGap are worth gathering into one system call.
	busyGap = 100 * time.Microsecond
)

var (
	le   = binary.LittleEndian
	pool buffers.Pool
)

type message struct {
	kind kind
	call uint64
	body *[]byte // from the pool
}

// conn is one end of the socket. Any number of goroutines may send, and one receives.
type conn struct {
	socket net.Conn
	raw    syscall.RawConn

	mu sync.Mutex
	// queued has the messages that follow those being written, and spare is its next buffer.
	queued, spare []byte
	// flushing says that some goroutine will write what is queued.
	flushing bool
	flushed  time.Time
}

// receive passes on each message, until the socket ends or carries a kind that is not expected.
func (c *conn) receive(each func(message), expected ...kind) error {
	reader, header := bufio.NewReaderSize(c.socket, readBuffer), make([]byte, headerSize)
	for {
		if _, err := io.ReadFull(reader, header); err != nil {
			return err
		}
		// The kind is checked first, or stray text would pass for the start of a huge message.
		m, length := message{kind: kind(header[4]), call: le.Uint64(header[5:])}, le.Uint32(header)
		if !slices.Contains(expected, m.kind) {
			return fmt.Errorf("a message is of the unknown kind %d", m.kind)
		} else if length > math.MaxInt32 {
			return fmt.Errorf("a message claims %d bytes", length)
		}
		m.body = pool.Get(int(length))
		if _, err := io.ReadFull(reader, *m.body); err != nil {
			return err
		}
		each(m)
	}
}

// send copies a message, and never waits for the other end. If the socket fails it is closed,
// which ends receive.
func (c *conn) send(kind kind, call uint64, body []byte) {
	c.mu.Lock()
	c.queued = le.AppendUint64(append(le.AppendUint32(c.queued, uint32(len(body))), byte(kind)), call)
	c.queued = append(c.queued, body...)
	if c.flushing {
		c.mu.Unlock()
		return
	}
	c.flushing = true
	busy := time.Since(c.flushed) < busyGap
	c.mu.Unlock()
	if busy {
		runtime.Gosched() // lets the goroutines that are ready add their messages
	}

	data, written := c.next(nil), 0
	_ = c.raw.Write(func(fd uintptr) bool {
		written, _ = syscall.Write(int(fd), data) // drain meets any error again
		return true
	})
	if written == len(data) {
		data, written = c.next(data), 0
	}
	if data != nil {
		go c.drain(data, max(written, 0))
	}
}

// drain writes the rest of data and all that is queued after it, however long that takes.
func (c *conn) drain(data []byte, written int) {
	for ; data != nil; data, written = c.next(data), 0 {
		if _, err := c.socket.Write(data[written:]); err != nil {
			_ = c.socket.Close()
		}
	}
}

// next takes back a buffer that has been written, and returns the next to write. If that is nil,
// the flush is over.
func (c *conn) next(written []byte) (data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if written != nil && cap(written) <= maxKept {
		c.spare = written[:0]
	}
	if len(c.queued) == 0 {
		c.flushing, c.flushed = false, time.Now()
		return nil
	}
	data, c.queued, c.spare = c.queued, c.spare, nil
	return data
}
