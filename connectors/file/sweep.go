package file

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/holdfast-sink/holdfast/internal/sleep"
)

// A draft is the temporary file that is renamed once it is complete. Its writer locks it, so one
// that is old and unlocked was left by a process that died. Removing a live draft by mistake loses
// nothing: its rename fails, and the batch is written again.
const (
	draftPrefix = ".holdfast-"
	draftSuffix = ".tmp"

	abandonedAfter = time.Minute
	sweepInterval  = 10 * time.Minute
)

func tryLock(file *os.File) error { return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) }

// linkAndRemove is a rename that cannot replace, on any POSIX file system.
func linkAndRemove(from, to string) error {
	if err := os.Link(from, to); err != nil {
		return err
	}
	_ = os.Remove(from) // if this fails, the sweep removes it
	return nil
}

// startSweeping removes abandoned drafts in the background, since listing a
// large folder must not delay the first write.
func startSweeping(root string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var sweeper sync.WaitGroup
	sweeper.Go(func() {
		for live := true; live; live = sleep.For(ctx, sweepInterval) {
			sweep(ctx, root)
		}
	})
	return func() {
		cancel()
		sweeper.Wait()
	}
}

// sweep ignores errors: a draft that stays harms nothing, and is tried again.
func sweep(ctx context.Context, root string) {
	dir, err := os.Open(root)
	if err != nil {
		return
	}
	defer dir.Close()
	for err == nil && ctx.Err() == nil {
		var entries []os.DirEntry
		entries, err = dir.ReadDir(1024)
		for _, entry := range entries {
			if name := entry.Name(); entry.Type().IsRegular() && strings.HasPrefix(name, draftPrefix) && strings.HasSuffix(name, draftSuffix) {
				removeIfAbandoned(filepath.Join(root, name))
			}
		}
	}
}

func removeIfAbandoned(path string) {
	if info, err := os.Lstat(path); err != nil || time.Since(info.ModTime()) < abandonedAfter {
		return
	}
	draft, err := os.OpenFile(path, os.O_WRONLY, 0) // NFS locks only what is open for writing
	if err != nil {
		return
	}
	defer draft.Close()
	if !errors.Is(tryLock(draft), unix.EWOULDBLOCK) {
		_ = os.Remove(path)
	}
}
