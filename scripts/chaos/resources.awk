# Says whether each node's use of resources stays flat. It reads lines of
#
#   node  process-id  metric  value
#
# and judges the longest-lived process of each node, since a new one starts afresh.
# Peaks are compared, because a leader needs more than a follower.
BEGIN {
  split("process_resident_memory_bytes go_goroutines process_open_fds", metrics)
  split("MiB goroutines descriptors", units)
  split("1048576 1 1", scales)
  split("32 40 16", slacks)
  least = 9
}

{
  n = ++count[$1, $2, $3]
  value[$1, $2, $3, n] = $4
  if (n > longest[$1]) { longest[$1] = n; process[$1] = $2 }
}

function peak(node, m, from, to,    i, top) {
  for (i = from; i <= to; i++)
    if (value[node, process[node], metrics[m], i] + 0 > top) top = value[node, process[node], metrics[m], i] + 0
  return top / scales[m]
}

END {
  for (i = 1; ("n" i) in longest; i++) {
    node = "n" i
    n = longest[node]
    half = int((n + 1) / 2)
    verdict = n < least ? "too short-lived to judge" : "flat"
    printf "%s, over %d samples:", node, n
    for (m = 1; m <= 3; m++) {
      early = peak(node, m, 1, half)
      late = peak(node, m, n - half + 1, n)
      printf " %.0f -> %.0f %s,", early, late, units[m]
      if (n >= least && late > 1.25 * early + slacks[m]) { verdict = "GROWING"; failed = 1 }
    }
    print " " verdict
  }
  exit failed
}
