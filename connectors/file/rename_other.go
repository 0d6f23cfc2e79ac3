//go:build !linux

package file

// renameNoReplace fails with fs.ErrExist if the new name is taken.
func renameNoReplace(from, to string) error { return linkAndRemove(from, to) }
