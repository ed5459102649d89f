package format

import "github.com/braidcdc/braid/internal/row"

// Encoder turns changes into the bytes that one kind of sink takes. It is safe
// for concurrent use, does no I/O, and gives the same bytes on every node.
type Encoder interface {
	// Table compiles an encoder for one version of one table.
	Table(source string, plan *row.Plan) (TableEncoder, error)
	// Control appends a control event. It appends nothing if the format has no
	// such event.
	Control(dst []byte, c *Control) ([]byte, error)
}

// TableEncoder encodes the rows of one table version, on one goroutine at a time.
type TableEncoder interface {
	// Append appends all the output of one change, without allocating.
	Append(dst []byte, c *Change) ([]byte, error)
	// Overhead is the most output of one change that does not grow with the
	// size of its images: names, labels, envelope. Credits are charged by it.
	Overhead() int
}
