package main

import (
	"bytes"
	"io"
	"os/exec"
	"strconv"
)

func (l *lab) compareCopies() {
	for _, w := range []workload{l.bulkTenth(), l.bulk()} {
		s := l.serve(w)
		rows := must(strconv.Atoi(value(s.Server, "SELECT COUNT(*) FROM bench.orders")))
		programs := []program{{
			name: "braid", want: rows, count: countLines,
			command: func() *exec.Cmd {
				return exec.Command(l.binary, "run", "--source", plainURL(s.Server), "--tables", "bench.orders",
					"--from", "snapshot", "--until", "caught-up", "--state", l.tempDir())
			},
		}, {
			name: "mysqldump --single-transaction", want: rows, count: countDumpedRows,
			command: func() *exec.Cmd {
				return mysqlTool("mysqldump", s, "--single-transaction", "--set-gtid-purged=OFF", "bench", "orders")
			},
		}}
		standings(count(rows)+" rows", "Rows", programs, l.race(programs...))
	}
}

// countDumpedRows relies on no value of the workload holding "),(".
func countDumpedRows(r io.Reader) int {
	return sumLines(r, func(line []byte) int {
		if !bytes.HasPrefix(line, []byte("INSERT INTO")) {
			return 0
		}
		return 1 + bytes.Count(line, []byte("),("))
	})
}
