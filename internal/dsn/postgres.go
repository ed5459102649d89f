package dsn

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/braidcdc/braid/internal/fault"
)

// PostgresConfig returns the settings for one connection. Its session uses UTF-8
// and UTC. Errors from connecting should go through ExplainPostgres.
func (u *URL) PostgresConfig() (*pgx.ConnConfig, error) {
	tlsConfig, err := u.TLS()
	if err != nil {
		return nil, err
	}
	// pgx takes only a config that it has parsed. The password stays out of the
	// text, which pgx quotes in its errors.
	address := url.URL{Scheme: Postgres, Host: u.Address(), RawQuery: "sslmode=disable"}
	config, err := pgx.ParseConfig(address.String())
	if err != nil {
		return nil, fault.Usage("cannot use %s: %w", u, err)
	}
	if u.User != "" {
		config.User = u.User
	}
	config.Database, config.Password = u.Path, u.Password()
	config.ConnectTimeout = DialTimeout
	config.TLSConfig, config.Fallbacks = tlsConfig, nil
	if u.SSLMode() == SSLPreferred {
		config.Fallbacks = []*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port}}
	}
	config.RuntimeParams = map[string]string{
		"application_name":            "braid",
		"client_encoding":             "UTF8",
		"standard_conforming_strings": "on",
		"timezone":                    "UTC",
	}
	return config, nil
}

// SQLState is PostgreSQL's code for err, or empty.
func SQLState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// ExplainPostgres is Explain for a PostgreSQL server.
func (u *URL) ExplainPostgres(err error) error {
	const badAccount, badPassword, noDatabase = "28000", "28P01", "3D000"
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); !connecting || fault.IsFinal(err) {
		return err
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch refusal.Code {
		case badAccount, badPassword:
			return fault.Fatal("%s refused the login: %w: check the user, the password and pg_hba.conf", u, refusal)
		case noDatabase:
			return fault.Fatal("%s has no such database: correct the URL, or run CREATE DATABASE %s",
				u, pgx.Identifier{u.Path}.Sanitize())
		}
		return fmt.Errorf("%s refused the connection: %w", u, refusal)
	}
	// pgx has no sentinel for this error.
	if u.SSLMode() != SSLPreferred && strings.Contains(err.Error(), "server refused TLS") {
		return fault.Fatal("%s offers no TLS: give the server a certificate, or use ssl-mode=preferred", u)
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return u.Explain(e)
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return u.Explain(e)
	}
	return err
}
