package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes bounds every file that this package reads.
const maxFileBytes = 256 << 10

// Error is an invalid setting. Its text is one line with the location, the cause and the fix.
type Error struct {
	// Location is a file, a file and line, or an environment variable; "" if none applies.
	Location string
	Message  string
}

func (e *Error) Error() string {
	if e.Location == "" {
		return e.Message
	}
	return e.Location + ": " + e.Message
}

func errorf(location, format string, args ...any) error {
	return &Error{Location: location, Message: fmt.Sprintf(format, args...)}
}

func formatLocation(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// readTextFile reads the file at path. settingName is the setting that an error tells the user to check.
func readTextFile(path, settingName string) (string, error) {
	var data []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return "", errorf(path, "%v: check %s and the file's permissions", pathErr.Err, settingName)
	}
	return decodeText(path, data)
}

// decodeText decodes data as UTF-8, or as UTF-16 with a BOM, and normalizes its line endings.
func decodeText(name string, data []byte) (string, error) {
	if len(data) > maxFileBytes {
		return "", errorf(name, "the file is larger than %d KiB: is it the right one?", maxFileBytes>>10)
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if invalidOffset := strings.IndexAny(text, "\x00\uFFFD"); invalidOffset >= 0 || err != nil {
		return "", errorf(formatLocation(name, 1+strings.Count(text[:max(invalidOffset, 0)], "\n")),
			"this is not UTF-8 text: save the file as UTF-8")
	}
	return text, nil
}
