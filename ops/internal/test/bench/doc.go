// Package bench times rackhand beside the tools that operators use for the same work. Run it with make bench.
package bench
