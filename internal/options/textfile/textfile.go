// Package textfile reads settings files however an editor saved them.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Read returns a file's bytes, or an error if there are more than limit.
func Read(path string, limit connectors.ByteSize) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > int(limit) {
		return nil, fmt.Errorf("%s is larger than the limit of %s", path, limit)
	}
	return data, nil
}

// Decode turns UTF-16 and UTF-32 into UTF-8, and drops a byte order mark.
// Other bytes are left as they are, so the result may not be valid UTF-8.
func Decode(data []byte) string {
	if wide := wideEncoding(data); wide != nil {
		if decoded, err := wide.NewDecoder().Bytes(data); err == nil {
			data = decoded
		}
	}
	return strings.TrimLeft(string(data), "\ufeff")
}

// wideEncoding goes by the byte order mark, or else by the zero bytes around
// a first character in ASCII.
func wideEncoding(data []byte) encoding.Encoding {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case len(data) < 2:
		return nil
	case starts("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case starts("\xff\xfe"), data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case starts("\xfe\xff"), data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// UnixLines ends every line with \n, and drops DOS's end-of-file mark.
func UnixLines(text string) string { return strings.TrimSuffix(lineEnds.Replace(text), "\x1a") }
