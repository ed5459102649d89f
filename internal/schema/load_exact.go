package schema

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/braidcdc/braid/internal/dsn"
)

// doubt says what information_schema may have lost of a column. Its text is
// utf8mb3, so it shows an emoji or a stray byte as "?". It cuts a binary default
// short, and may give a TIMESTAMP's in the zone of the session that set it.
type doubt struct {
	column          int
	labels, initial bool
}

func doubtOf(c *Column, at int) doubt {
	d := doubt{column: at}
	// These character sets hold nothing that utf8mb3 lacks.
	if c.Charset != "binary" && c.Charset != "" && maxCharBytes(c.Charset) < 4 {
		return d
	}
	d.labels = slices.ContainsFunc(c.Labels, mayBeLossy)
	if c.Default != nil && !c.Default.Expression {
		d.initial = mayBeLossy(string(c.Default.Value)) || c.Type.isBytes() && len(c.Default.Value) > 0 ||
			c.Type == Timestamp && !bytes.HasPrefix(c.Default.Value, []byte("0000"))
	}
	return d
}

func mayBeLossy(text string) bool { return strings.Contains(text, "?") }

// settle asks the server for the exact labels and default of a column.
func (l *loader) settle(ctx context.Context, t *Table, d doubt) error {
	c := &t.Columns[d.column]
	if d.labels {
		if err := l.readLabels(ctx, t, c); err != nil {
			return err
		}
	}
	if !d.initial {
		return nil
	}
	// The join gives a row even for an empty table, where only a nullable column's default shows.
	var value []byte
	query := fmt.Sprintf("SELECT DEFAULT(t.%s) FROM (SELECT 1) one LEFT JOIN %s t ON TRUE LIMIT 1", dsn.Quote(c.Name), t.quoted())
	err := l.conn.QueryRowContext(ctx, query).Scan(&value)
	if value != nil {
		c.Default = &Default{Value: value}
	}
	return optional(err)
}

// readLabels tries each way to turn a member's number into its label, best
// first. Each ends in a query for pairs of a number and a label.
func (l *loader) readLabels(ctx context.Context, t *Table, c *Column) error {
	members := map[uint64]int{}
	var numbers []string
	for i, label := range c.Labels {
		number := uint64(i + 1)
		if c.Type == Set {
			number = 1 << i
		}
		if mayBeLossy(label) {
			members[number], numbers = i, append(numbers, strconv.FormatUint(number, 10))
		}
	}
	read := func(query string) error {
		var number uint64
		var label string
		return l.each(ctx, query, []any{&number, &label}, func() { takeLabels(c, members, number, label) })
	}
	table, column := t.quoted(), dsn.Quote(c.Name)
	if l.catalog.server.MariaDB {
		// The first member of a recursive union fixes the column's type, and the second is stored in it.
		return optional(read(fmt.Sprintf(`WITH RECURSIVE r (n, v) AS (
			SELECT CAST(NULL AS UNSIGNED) | 0, t.%s FROM (SELECT 1) one LEFT JOIN %s t ON FALSE
			UNION ALL SELECT m.n, m.n FROM r, (SELECT %s AS n) m WHERE r.n IS NULL)
			SELECT n, v FROM r WHERE n IS NOT NULL`, column, table, strings.Join(numbers, " AS n UNION SELECT "))))
	}
	err := l.inScratchTable(ctx, t, c, numbers, read)
	if dsn.ErrorCode(err) == 0 && !errors.Is(err, errWouldBeLogged) {
		return err
	}
	// With SELECT alone, only the labels that are in use can be had.
	return optional(read(fmt.Sprintf(
		"SELECT /*+ MAX_EXECUTION_TIME(5000) */ DISTINCT CAST(%[1]s AS UNSIGNED), %[1]s FROM %[2]s WHERE %[1]s IS NOT NULL", column, table)))
}

// takeLabels keeps the doubted labels in a column's value.
func takeLabels(c *Column, members map[uint64]int, number uint64, value string) {
	if c.Type == Enum {
		if i, ok := members[number]; ok {
			c.Labels[i] = value
		}
		return
	}
	for label := range strings.SplitSeq(value, ",") {
		lowest := number & -number
		if i, ok := members[lowest]; ok {
			c.Labels[i] = label
		}
		number -= lowest
	}
}

var errWouldBeLogged = errors.New("a temporary table would reach the binlog")

// inScratchTable stores the numbers in a temporary copy of the column, which
// only this session sees, and reads them back.
func (l *loader) inScratchTable(ctx context.Context, t *Table, c *Column, numbers []string, read func(string) error) error {
	if _, err := l.conn.ExecContext(ctx, "SET sql_log_bin = 0"); optional(err) != nil {
		return err
	}
	var unlogged bool
	err := l.conn.QueryRowContext(ctx, "SELECT NOT @@sql_log_bin /*!80000 OR @@binlog_format = 'ROW' */").Scan(&unlogged)
	if err != nil {
		return err
	}
	if !unlogged {
		return errWouldBeLogged
	}
	scratch := Name{t.DB, "_braid_labels"}.quoted()
	for _, statement := range []string{
		"DROP TEMPORARY TABLE IF EXISTS " + scratch,
		fmt.Sprintf("CREATE TEMPORARY TABLE %s (PRIMARY KEY (v)) SELECT %s AS v FROM %s LIMIT 0", scratch, dsn.Quote(c.Name), t.quoted()),
		fmt.Sprintf("INSERT INTO %s VALUES (%s)", scratch, strings.Join(numbers, "), (")),
	} {
		if _, err := l.conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return read("SELECT CAST(v AS UNSIGNED), v FROM " + scratch)
}
