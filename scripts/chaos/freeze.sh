#!/usr/bin/env bash
# Freezes a node for some seconds (10), as a long pause of its machine would.
#
#   freeze.sh n1|n2|n3|leader|follower|random [SECONDS]
source "$(dirname "$0")/lib.sh"

[[ $# == [12] && ${2:-10} =~ ^[0-9]+$ ]] || usage
pick "$1"
node_signal "$victim" STOP
trap 'node_signal "$victim" CONT && echo "thawed $victim"' EXIT
echo "froze $victim"
sleep "${2:-10}"
