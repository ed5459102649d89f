# shellcheck shell=bash disable=SC2154 # The ports and dir are local.sh's.
# The local cluster's network, and how it is cut. No packet leaves this machine.
#
# As root, each node has a network namespace, bridged to a hub namespace that
# holds the servers. Otherwise all is on loopback, and each node has two relays
# that a cut freezes. A relay cannot tell who calls, so cutting one node from its
# peers then parts the other two as well.

# Commands that must reach the cluster begin with in_hub.
in_hub=()
[[ ${network:-} != namespaces ]] || in_hub=(ip netns exec "$hub")

can_use_namespaces() {
  ((EUID == 0)) && command -v ip >/dev/null && ip netns add "$hub" 2>/dev/null || return 1
  local status=0
  ip -n "$hub" link add switch type bridge 2>/dev/null || status=1
  ip netns delete "$hub"
  return $status
}

# shellcheck disable=SC2034 # local.sh reads in_hub.
choose_network() {
  hub=braid-chaos-$$ network=${NETWORK:-}
  if [[ -z $network ]]; then
    if can_use_namespaces; then network=namespaces; else network=relays; fi
  fi
  case $network in
  namespaces) net=10.77.0 in_hub=(ip netns exec "$hub") ;;
  # The process id keeps two clusters on one machine apart.
  relays) net=127.$((1 + $$ / 256 % 250)).$(($$ % 256)) in_hub=() ;;
  *) die "NETWORK must be namespaces or relays" ;;
  esac
}

# enter NODE sets in_node, with which the node's command begins.
# shellcheck disable=SC2034 # local.sh reads it.
enter() {
  in_node=()
  [[ $network == relays ]] || in_node=(ip netns exec "$hub-$1")
}

# public_host NODE is where its peers find it.
public_host() {
  if [[ $network == relays ]]; then echo "$net.2${1#n}"; else echo "$net.1${1#n}"; fi
}

# store_address NODE is where it finds the state store.
store_address() {
  if [[ $network == relays ]]; then echo "$net.2${1#n}:$mysql_port"; else server_address store; fi
}

network_up() {
  local node host own
  if [[ $network == relays ]]; then
    for node in "${nodes[@]}"; do
      host=$(public_host "$node") own=$net.1${node#n}
      launch "$node-store" "$dir/relay" "$(store_address "$node")=$(server_address store)"
      launch "$node-peers" "$dir/relay" "$host:$gossip_port=$own:$gossip_port" "$host:$actors_port=$own:$actors_port"
    done
    return
  fi
  ip netns add "$hub"
  ip -n "$hub" link set lo up
  ip -n "$hub" link add switch address 02:77:00:00:00:01 up type bridge
  for host in "${server_hosts[@]}"; do ip -n "$hub" address add "$net.$host/24" dev switch; done
  for node in "${nodes[@]}"; do
    ip netns add "$hub-$node"
    ip -n "$hub" link add "$node" master switch up type veth peer name eth0 netns "$hub-$node"
    ip -n "$hub-$node" address add "$net.1${node#n}/24" dev eth0
    ip -n "$hub-$node" link set eth0 up
    ip -n "$hub-$node" link set lo up
  done
}

network_down() {
  local name
  [[ $network == namespaces ]] || return 0
  for name in "${nodes[@]/#/$hub-}" "$hub"; do
    [[ ! -e /run/netns/$name ]] || ip netns delete "$name"
  done
}

# way cut|heal NODE HOST sends a node's packets for a host to nobody, or back.
# Unlike a missing route, that gives the sender no error.
way() {
  if [[ $1 == cut ]]; then
    ip -n "$hub-$2" neighbour replace "$3" lladdr 02:77:00:00:00:ff dev eth0 nud permanent
  else
    ip -n "$hub-$2" neighbour delete "$3" dev eth0
  fi
}

# change_network cut|heal NODE peers|store
change_network() {
  local peer signal=STOP
  [[ $1 == cut ]] || signal=CONT
  case $network/$3 in
  relays/store) signal "$2-store" $signal ;;
  relays/peers) for peer in "${nodes[@]}"; do signal "$peer-peers" $signal; done ;;
  namespaces/store) way "$1" "$2" "$net.${server_hosts[store]}" ;;
  namespaces/peers)
    for peer in "${nodes[@]}"; do
      [[ $peer != "$2" ]] || continue
      way "$1" "$2" "$(public_host "$peer")"
      way "$1" "$peer" "$(public_host "$2")"
    done
    ;;
  esac
}

node_cut() { change_network cut "$@"; }
node_heal() { change_network heal "$@"; }
