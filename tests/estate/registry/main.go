// Serves franz-go's stand-in for a schema registry, on the address given.
package main

import (
	"log"
	"net/http"
	"os"

	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func main() {
	log.Fatal(http.ListenAndServe(os.Args[1], srfake.New().Handler()))
}
