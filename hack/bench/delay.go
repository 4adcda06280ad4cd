package main

import (
	"net"
	"time"
)

// delayed relays a loopback port to target, adding a round-trip time and no limit on bandwidth.
func delayed(target string, roundTrip time.Duration) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	go func() {
		for {
			client, err := listener.Accept()
			must(err)
			server, err := net.Dial("tcp", target)
			must(err)
			go forward(client, server, roundTrip/2)
			go forward(server, client, roundTrip/2)
		}
	}()
	return listener.Addr().String()
}

func forward(from, to net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 4096)
	go func() {
		for next := range inFlight {
			time.Sleep(time.Until(next.due))
			_, _ = to.Write(next.data) // the other direction notices a closed connection
		}
		_ = to.Close()
	}()
	defer close(inFlight)
	buffer := make([]byte, 64<<10)
	for {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		inFlight <- packet{append([]byte(nil), buffer[:size]...), time.Now().Add(delay)}
	}
}
