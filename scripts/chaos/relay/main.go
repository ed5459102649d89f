// Relay forwards TCP and UDP between loopback addresses. The chaos scripts freeze
// it to cut a node off where they cannot make network namespaces.
//
//	relay LISTEN=TARGET...
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/netip"
	"os"
	"strings"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: relay LISTEN=TARGET...")
	}
	failed := make(chan error)
	for _, pair := range os.Args[1:] {
		from, to, err := parse(pair)
		if err != nil {
			log.Fatal(err)
		}
		go func() { failed <- relayStreams(from, to) }()
		go func() { failed <- relayDatagrams(from, to) }()
	}
	log.Fatal(<-failed)
}

func parse(pair string) (from, to netip.AddrPort, _ error) {
	left, right, _ := strings.Cut(pair, "=")
	from, fromErr := netip.ParseAddrPort(left)
	to, toErr := netip.ParseAddrPort(right)
	if errors.Join(fromErr, toErr) != nil || !from.Addr().IsLoopback() || !to.Addr().IsLoopback() {
		return from, to, fmt.Errorf("%q is not two loopback addresses, as in 127.0.0.2:80=127.0.0.1:80", pair)
	}
	return from, to, nil
}

func relayStreams(from, to netip.AddrPort) error {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(from))
	if err != nil {
		return err
	}
	for {
		caller, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer caller.Close()
			target, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(to))
			if err != nil {
				return
			}
			go func() {
				_, _ = io.Copy(target, caller)
				_ = target.Close()
			}()
			_, _ = io.Copy(caller, target)
		}()
	}
}

// relayDatagrams goes one way only, since gossip answers to the advertised address.
func relayDatagrams(from, to netip.AddrPort) error {
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(from))
	if err != nil {
		return err
	}
	for packet := make([]byte, 64<<10); ; {
		n, err := socket.Read(packet)
		if err != nil {
			return err
		}
		_, _ = socket.WriteToUDPAddrPort(packet[:n], to)
	}
}
