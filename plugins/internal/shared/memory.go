// Package shared is memory that a worker and one plugin process both see. A
// frame crosses in it with one copy, where a socket takes five.
package shared

import (
	"crypto/rand"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

const (
	// EnvKey holds the memory's file descriptor, a colon, and the token that
	// the memory starts with.
	EnvKey = "HOLDFAST_PLUGIN_FRAMES"
	// descriptor is the first one after stderr.
	descriptor = 3

	// Only pages that have been written take up memory, and Put uses the lowest free blocks.
	size      = 32 << 20
	blockSize = 32 << 10
)

// Memory is the worker's side. It is safe for concurrent use, and a nil one
// has no room.
type Memory struct {
	file  *os.File
	token string

	// Put holds a read lock on mapped while it copies, and Close takes the write lock to wait for
	// it.
	mapped sync.RWMutex
	bytes  []byte

	mu   sync.Mutex
	used [size / blockSize]bool
}

// New returns nil where the system has no such memory.
func New() *Memory {
	file, err := anonymousFile()
	if err != nil {
		return nil
	}
	m := &Memory{file: file, token: rand.Text()}
	if err = file.Truncate(size); err == nil {
		m.bytes, err = mapFile(int(file.Fd()), size)
	}
	if err != nil {
		_ = file.Close()
		return nil
	}
	copy(m.bytes, m.token)
	m.used[0] = true
	return m
}

func mapFile(fd, length int) ([]byte, error) {
	return syscall.Mmap(fd, 0, length, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
}

// Offer returns what a child process must inherit to attach to the memory.
func (m *Memory) Offer() (files []*os.File, env []string) {
	if m == nil {
		return nil, nil
	}
	return []*os.File{m.file}, []string{EnvKey + "=" + strconv.Itoa(descriptor) + ":" + m.token}
}

// Attach returns the memory that the worker offered this process, or nil. It checks the token,
// because a wrapper script may have reused the descriptor for another file.
func Attach() []byte {
	number, token, _ := strings.Cut(os.Getenv(EnvKey), ":")
	fd, err := strconv.Atoi(number)
	var stat syscall.Stat_t
	if err != nil || token == "" || syscall.Fstat(fd, &stat) != nil || stat.Size < int64(len(token)) {
		return nil
	}
	bytes, err := mapFile(fd, int(stat.Size)) // another release's worker may offer another size
	if err != nil {
		return nil
	}
	if string(bytes[:len(token)]) != token {
		_ = syscall.Munmap(bytes)
		return nil
	}
	_ = syscall.Close(fd)
	return bytes
}

// Put copies a frame in, and returns where it starts: 0 if there is no room.
func (m *Memory) Put(frame []byte) (start int) {
	if m == nil {
		return 0
	}
	m.mapped.RLock()
	defer m.mapped.RUnlock()
	if m.bytes == nil {
		return 0
	}
	if start = m.claim(blocks(len(frame))) * blockSize; start > 0 {
		copy(m.bytes[start:], frame)
	}
	return start
}

func blocks(length int) int { return (length + blockSize - 1) / blockSize }

func (m *Memory) claim(count int) (first int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for block, used := range &m.used {
		if used {
			first = block + 1
		} else if block+1-first == count {
			for i := range count {
				m.used[first+i] = true
			}
			return first
		}
	}
	return 0
}

// Free releases the blocks of a frame that the plugin has finished reading.
func (m *Memory) Free(start, length int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.used[start/blockSize:][:blocks(length)])
}

// Close unmaps the memory.
func (m *Memory) Close() {
	if m == nil {
		return
	}
	m.mapped.Lock()
	defer m.mapped.Unlock()
	if m.bytes != nil {
		_, _ = syscall.Munmap(m.bytes), m.file.Close()
		m.bytes = nil
	}
}
