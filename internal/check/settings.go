package check

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/braidcdc/braid/internal/schema"
)

// A day lets a pipeline that stopped at night be mended next morning. The cure
// asks for a week, which also covers a long weekend.
const (
	leastRetention   = 24 * time.Hour
	advisedRetention = 7 * 24 * time.Hour
)

const variablesQuery = `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'basedir', 'datadir', 'hostname', 'port',
	'server_id', 'server_uuid', 'log_bin', 'binlog_format', 'binlog_row_image', 'gtid_mode', 'read_only', 'log_slave_updates',
	'log_replica_updates', 'binlog_expire_logs_seconds', 'binlog_expire_logs_auto_purge', 'lower_case_table_names')`

type server struct {
	schema.Server
	variables map[string]string
	// onlyDatabases and ignoredDatabases are binlog-do-db and binlog-ignore-db.
	onlyDatabases, ignoredDatabases []string
	// rdsHours is nil but on Amazon RDS, where "" stands for its default, NULL.
	rdsHours *string
}

func readServer(ctx context.Context, db *sql.DB) (*server, error) {
	rows, err := query(ctx, db, variablesQuery)
	variables := map[string]string{}
	for _, row := range rows {
		variables[strings.ToLower(row[0])] = row[1]
	}
	return newServer(variables), err
}

func newServer(variables map[string]string) *server {
	return &server{Server: schema.ParseVersion(variables["version"]), variables: variables}
}

// readBinlogRules ignores errors: they mean a missing right, which is reported
// from the grants, or a server that is not on RDS.
func (s *server) readBinlogRules(ctx context.Context, db *sql.DB) {
	statement := "SHOW MASTER STATUS"
	if !s.MariaDB && s.Version >= 80200 {
		statement = "SHOW BINARY LOG STATUS"
	}
	if rows, _ := query(ctx, db, statement); len(rows) > 0 && len(rows[0]) >= 4 {
		comma := func(r rune) bool { return r == ',' }
		s.onlyDatabases, s.ignoredDatabases = strings.FieldsFunc(rows[0][2], comma), strings.FieldsFunc(rows[0][3], comma)
	}
	rows, _ := query(ctx, db, "CALL mysql.rds_show_configuration")
	for _, row := range rows {
		if len(row) >= 2 && row[0] == "binlog retention hours" {
			s.rdsHours = &row[1]
		}
	}
}

// identity is the same under all addresses of one server. The UUID would not do
// alone: MariaDB has none, and a cloned data folder keeps it.
func (s *server) identity() string {
	v := s.variables
	return strings.Join([]string{v["server_uuid"], v["server_id"], v["hostname"], v["port"], v["datadir"]}, " ")
}

func (s *server) describe() string {
	number, _, _ := strings.Cut(s.variables["version"], "-")
	switch {
	case s.MariaDB:
		return "MariaDB " + number
	case s.variables["gtid_mode"] == "ON":
		return "MySQL " + number + " with GTIDs"
	default:
		return "MySQL " + number + " without GTIDs"
	}
}

func (s *server) onRDS() bool {
	return s.rdsHours != nil || strings.HasPrefix(s.variables["basedir"], "/rdsdbbin/")
}

func (s *server) logs(database string) bool {
	if len(s.onlyDatabases) > 0 {
		return slices.Contains(s.onlyDatabases, database)
	}
	return !slices.Contains(s.ignoredDatabases, database)
}

// set is the cure that changes a variable for good.
func (s *server) set(variable, value string) (cure string, sql []string) {
	switch {
	case s.onRDS():
		return fmt.Sprintf("set %s to %s in the instance's parameter group", variable, value), nil
	case s.MariaDB || s.Version < 80000:
		return fmt.Sprintf("put %s=%s in my.cnf, and run", variable, value), []string{"SET GLOBAL " + variable + " = " + value}
	default:
		return "run", []string{"SET PERSIST " + variable + " = " + value}
	}
}

func (s *source) judgeVersion() {
	const supported = "braid is made for MySQL 5.7, 8.0, 8.4 and 9, and MariaDB 10.11"
	switch v := s.server; {
	case !v.MariaDB && v.Version < 50700:
		s.add(Failure, "version "+v.variables["version"]+" is too old", "upgrade the server; "+supported)
	case v.MariaDB && v.Version/100 != 1011, !v.MariaDB && v.Version >= 100000:
		s.add(Warning, "version "+v.variables["version"]+" is untested", "compare the result with `braid verify`; "+supported)
	}
}

func (s *source) judgeBinlog() {
	v := s.server.variables
	if v["log_bin"] != "ON" {
		cure := "restart the server with --log-bin, --binlog-format=ROW and a --server-id"
		if s.server.onRDS() {
			cure = "turn on the instance's automated backups, or on Aurora set binlog_format to ROW in the cluster's parameter group"
		}
		s.add(Failure, "the binlog is off", cure)
	}
	if v["server_id"] == "0" {
		cure, sql := s.server.set("server_id", "1")
		s.add(Failure, "server_id is 0, so the server sends its binlog to nobody", cure, sql...)
	}
	const reconnect = " (sessions that are open keep the old value, so reconnect the writers after the cure)"
	if v["binlog_format"] != "ROW" {
		cure, sql := s.server.set("binlog_format", "'ROW'")
		s.add(Failure, "binlog_format is "+v["binlog_format"]+", so changes may be logged without their rows"+reconnect, cure, sql...)
	}
	if v["binlog_row_image"] != "FULL" {
		cure, sql := s.server.set("binlog_row_image", "'FULL'")
		s.add(Failure, "binlog_row_image is "+v["binlog_row_image"]+", so rows may lack columns"+reconnect, cure, sql...)
	}
	if v["read_only"] != "OFF" && (v["log_slave_updates"] == "OFF" || v["log_replica_updates"] == "OFF") {
		s.add(Warning, "the server is read-only, as a replica is, but leaves replicated changes out of its binlog",
			"restart it with --log-slave-updates, or read from the primary")
	}
}

func (s *source) judgeRetention() {
	if s.server.onRDS() {
		s.judgeRDSRetention()
		return
	}
	v := s.server.variables
	seconds, _ := strconv.ParseFloat(v["binlog_expire_logs_seconds"], 64)
	kept := time.Duration(seconds) * time.Second
	// The older expire_logs_days is never below a day without this variable showing it.
	if kept > 0 && kept < leastRetention && v["binlog_expire_logs_auto_purge"] != "OFF" {
		cure, sql := s.server.set("binlog_expire_logs_seconds", fmt.Sprint(int(advisedRetention.Seconds())))
		s.add(Warning, fmt.Sprintf("binlogs are kept for only %s, so a longer stop loses changes", kept), cure, sql...)
	}
}

// judgeRDSRetention is needed because RDS heeds no variable: by default it
// purges a binlog as soon as it can.
func (s *source) judgeRDSRetention() {
	cure := fmt.Sprintf("CALL mysql.rds_set_configuration('binlog retention hours', %d)", int(advisedRetention.Hours()))
	if s.server.rdsHours == nil {
		s.add(Warning, "this account cannot read how long RDS keeps binlogs, which by default is not at all", "unless it is set, run", cure)
	} else if hours, _ := strconv.Atoi(*s.server.rdsHours); time.Duration(hours)*time.Hour < leastRetention {
		s.add(Warning, fmt.Sprintf("RDS keeps binlogs for %d hours, so a longer stop loses changes", hours), "run", cure)
	}
}
