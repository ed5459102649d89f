// Package admin serves a node's status over HTTP: as JSON, as Prometheus
// metrics, as health probes and as a live page.
//
// It is given nothing but a status.Report, so it cannot steer the pipeline, and
// has no secret and no row to show.
package admin
