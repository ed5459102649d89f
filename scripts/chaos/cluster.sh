#!/usr/bin/env bash
# Runs a cluster of three nodes under a bank-transfer load, to try faults on.
#
#   cluster.sh up            start it (SCENARIO and GTID as for run.sh)
#   cluster.sh status        show what each node says
#   cluster.sh start NODE    start a node that was killed
#   cluster.sh down          stop everything
#
# Logs and output are in CHAOS_DIR (bin/chaos). With BACKEND=compose, this and the
# other scripts drive docker/compose.yml, which has no load of its own.
source "$(dirname "$0")/lib.sh"

show_status() {
  local node
  for node in "${nodes[@]}"; do
    node_get "$node" /status | jq -er '"\(.node): leader \(.leader), epoch \(.epoch), checkpoint \(.checkpoint.id),"
      + " partitions \(.partitions[.node] // [])"' || echo "$node: no answer"
  done
}

case ${1:-}/$# in
up/1)
  cluster_up
  await_flow "${nodes[@]}"
  show_status
  ;;
status/1) show_status ;;
start/2) pick "$2" && node_start "$victim" ;;
down/1) cluster_down ;;
*) usage ;;
esac
