// Package shared is memory that a worker and one plugin process both see. A
// frame crosses in it with one copy, where a socket takes five.
package shared

import (
	"crypto/rand"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

const (
	// EnvKey holds the memory's file descriptor, a colon, and the token that
	// the memory starts with.
	EnvKey = "HOLDFAST_PLUGIN_FRAMES"
	// descriptor is the first one after stderr.
	descriptor = 3

	// Only pages that have been written take up memory, and Put uses the lowest free blocks. The
	// first size bytes keep their pages for the next frame. Frames that do not fit there go in the
	// overflow, whose pages are freed with them.
	size      = 32 << 20
	blockSize = 32 << 10

	overflowSize      = 1984 << 20
	overflowBlockSize = 1 << 20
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

	mu           sync.Mutex
	used         [size / blockSize]bool
	overflowUsed [overflowSize / overflowBlockSize]bool
	// abandoned closes the overflow, so that frames which are never freed cannot pile up in it.
	abandoned atomic.Bool
}

// New returns nil where the system has no such memory.
func New() *Memory {
	file, err := anonymousFile()
	if err != nil {
		return nil
	}
	m := &Memory{file: file, token: rand.Text()}
	if err = file.Truncate(size + overflowSize); err == nil {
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
	if first, ok := m.claim(m.used[:], blocks(len(frame), blockSize)); ok {
		copy(m.bytes[first*blockSize:], frame)
		return first * blockSize
	}
	return m.overflow(frame)
}

func (m *Memory) overflow(frame []byte) (start int) {
	if m.abandoned.Load() {
		return 0
	}
	first, ok := m.claim(m.overflowUsed[:], blocks(len(frame), overflowBlockSize))
	if !ok {
		return 0
	}
	start = size + first*overflowBlockSize
	if _, err := m.file.WriteAt(frame, int64(start)); err != nil {
		m.free(start, len(frame))
		return 0
	}
	return start
}

func blocks(length, each int) int { return (length + each - 1) / each }

func (m *Memory) claim(used []bool, count int) (first int, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for block, taken := range used {
		if taken {
			first = block + 1
		} else if block+1-first == count {
			for i := range count {
				used[first+i] = true
			}
			return first, true
		}
	}
	return 0, false
}

// Free releases the blocks of a frame that the plugin has finished reading.
func (m *Memory) Free(start, length int) {
	m.mapped.RLock()
	defer m.mapped.RUnlock()
	if m.bytes != nil {
		m.free(start, length)
	}
}

func (m *Memory) free(start, length int) {
	var used []bool
	if start < size {
		used = m.used[start/blockSize:][:blocks(length, blockSize)]
	} else {
		used = m.overflowUsed[(start-size)/overflowBlockSize:][:blocks(length, overflowBlockSize)]
		freePages(m.file, start, len(used)*overflowBlockSize)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(used)
}

// Abandon is told of a frame that will never be freed, as the plugin may still be reading it.
func (m *Memory) Abandon() { m.abandoned.Store(true) }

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
