// Plays a script of Kubernetes objects: as a stand-in for the API server, or as writes to a real one.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"os"
)

func main() {
	scripts := flag.String("scripts", "", "a JSON list of scripts, one for each resource")
	listen := flag.String("listen", "", "serve the scripts at this address")
	kubeconfig := flag.String("kubeconfig", "", "write the first script's pods to this cluster")
	rate := flag.Float64("rate", 300, "writes a second")
	flag.Parse()
	var all []*script
	check(json.Unmarshal(must(os.ReadFile(*scripts)), &all))
	for _, each := range all {
		each.load()
	}
	switch {
	case *listen != "":
		serve(*listen, all)
	case *kubeconfig != "":
		write(*kubeconfig, all[0], *rate)
	default:
		log.Fatal("give -listen or -kubeconfig")
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
