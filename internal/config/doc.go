// Package config turns flags, variables and the config file into Settings that
// are checked together, before anything is opened.
//
//	command line ─┐
//	BRAID_* ──────┼─▶ Flags ─▶ Flags.Settings ─▶ Settings
//	--config ─────┘
//
// kong fills Flags from the command line, and asks the Resolver for whatever
// that leaves unset. Any value may turn out to be a password in the wrong place,
// so errors quote values only through Scrub.
package config
