// Package config turns flags, variables and the config file into Settings that
// are checked together, before anything is opened.
package config

import (
	"time"

	"github.com/braidcdc/braid/internal/dsn"
)

// Settings describes one pipeline, and this node's part in it.
type Settings struct {
	Pipeline string
	Sources  []Source

	DropColumns, HashColumns []string
	HashKey                  []byte
	// CopyNewTables is --new-tables copy.
	CopyNewTables bool

	// Sink is nil for stdout.
	Sink          *dsn.URL
	Target        string
	Format        string
	FormatOptions map[string]string
	Emit          Emit
	// State is nil if there is none. A folder is a file URL.
	State *dsn.URL

	Until    Until
	OnGap    Action
	OnReject Action

	// MarkerMode is --checkpoint marker.
	MarkerMode         bool
	CheckpointInterval time.Duration
	AlignTimeout       time.Duration

	SnapshotChunkRows, SnapshotReaders int
	// SnapshotRate is in rows a second. Zero means no limit.
	SnapshotRate int

	Parallel                     bool
	Partitions, Workers, Mailbox int

	HTTP    string
	Node    string
	Cluster *Cluster
}

// Source is one --source, with the flags that apply to it.
type Source struct {
	Name string
	URL  *dsn.URL
	// From is a --from value whose form is valid.
	From string
	// Tables has its default filled in. Exclude also covers the tables of a
	// sink or a state on this same address.
	Tables, Exclude []string
}

// Emit says which control events are written.
type Emit struct {
	DDL, Txn, Heartbeat, Watermark, Checkpoint bool
}

// Until says when a run ends by itself. The zero value runs on.
type Until struct {
	CaughtUp bool
	Marker   string
}

// Action is a value of --on-gap or --on-reject.
type Action string

// The actions.
const (
	Stop   Action = "stop"
	Skip   Action = "skip"
	Recopy Action = "recopy"
)

// Cluster is this node's place among its peers.
type Cluster struct {
	Gossip, Actors string
	Advertise      string
	Join           []string
	// Secret is nil only if every address is loopback.
	Secret []byte
}
