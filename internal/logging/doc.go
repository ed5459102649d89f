// Package logging writes braid's log: as plain lines for people, or as JSON. On
// a terminal it also keeps the lines above a progress bar.
package logging
