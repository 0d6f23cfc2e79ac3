// Package directio writes a file past the page cache. One that is synced at once
// gains nothing from the cache, and would pay for its pages and a copy.
package directio

import "os"

// Write writes data to a new, empty file, which must still be synced. What
// cannot bypass the cache goes through it.
func Write(file *os.File, data []byte) error {
	written, err := writeAligned(file, data)
	if err == nil {
		_, err = file.Write(data[written:])
	}
	return err
}
