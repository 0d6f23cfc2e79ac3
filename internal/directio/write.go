// Package directio writes files with O_DIRECT, bypassing the page cache. A file that is synced at
// once gains nothing from the cache, which costs memory and a copy.
package directio

import "os"

// Write appends data to a file, which must still be synced. What
// cannot bypass the cache goes through it.
func Write(file *os.File, data []byte) error {
	written, err := writeAligned(file, data)
	if err == nil {
		_, err = file.Write(data[written:])
	}
	return err
}
