// Package fault sorts errors by what should happen next. An error that is not
// marked here is taken to be passing: the epoch ends, and a new one replays.
package fault

import (
	"errors"
	"fmt"
)

// The exit codes.
const (
	ExitFailed = 1
	ExitUsage  = 2
	ExitPerson = 3
)

type final struct {
	error
	code int
}

func (f final) Unwrap() error { return f.error }

// Fatal makes an error that replay would only repeat.
func Fatal(format string, args ...any) error {
	return final{fmt.Errorf(format, args...), ExitFailed}
}

// Usage makes an error that lies in the flags or the config file.
func Usage(format string, args ...any) error {
	return final{fmt.Errorf(format, args...), ExitUsage}
}

// NeedsPerson makes an error that waits for a decision: a gap, a rejected row,
// differences found.
func NeedsPerson(format string, args ...any) error {
	return final{fmt.Errorf(format, args...), ExitPerson}
}

// IsFinal reports whether err should stop the process instead of being retried.
func IsFinal(err error) bool {
	return errors.As(err, new(final))
}

// ExitCode is the code with which a process that ends in err exits.
func ExitCode(err error) int {
	var f final
	switch {
	case err == nil:
		return 0
	case errors.As(err, &f):
		return f.code
	default:
		return ExitFailed
	}
}

// Final makes err stop the process, keeping the exit code that it may have.
func Final(err error) error {
	if err == nil || IsFinal(err) {
		return err
	}
	return final{err, ExitFailed}
}
