#!/usr/bin/env bash
# Cuts a node off from its peers or from the state store, for some seconds (10).
#
#   cut.sh n1|n2|n3|leader|follower|random peers|store [SECONDS]
source "$(dirname "$0")/lib.sh"

[[ $# == [23] && $2 =~ ^(peers|store)$ && ${3:-10} =~ ^[0-9]+$ ]] || usage
from=$2
pick "$1"
node_cut "$victim" "$from"
trap 'node_heal "$victim" "$from" && echo "reconnected $victim"' EXIT
echo "cut $victim off from the $from"
sleep "${3:-10}"
