#!/usr/bin/env bash
# Kills a node. `cluster.sh start NODE` brings it back.
#
#   kill.sh n1|n2|n3|leader|follower|random [KILL|TERM]
source "$(dirname "$0")/lib.sh"

[[ $# == [12] && ${2:-KILL} =~ ^(KILL|TERM)$ ]] || usage
pick "$1"
node_signal "$victim" "${2:-KILL}"
echo "sent SIG${2:-KILL} to $victim"
