// Package etcdlog silences the API server's etcd client, which complains on stderr whenever a sandbox stops.
//
// That logger is built in an init function, from an environment variable. Go initialises packages in
// the order of their import paths as far as imports allow, so this one, which imports only os, comes first.
package etcdlog

import "os"

func init() {
	_ = os.Setenv("ETCD_CLIENT_DEBUG", "fatal")
}
