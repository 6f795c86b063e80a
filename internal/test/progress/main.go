// Progress runs go test with its arguments, and reports while it runs. By itself, go test prints packages in order,
// so one slow package keeps all later ones silent.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const reportEvery = 10 * time.Second

func main() {
	cmd := exec.Command("go", append([]string{"test", "-json"}, os.Args[1:]...)...)
	cmd.Stderr = os.Stderr
	events, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		report(events, os.Stdout)
		err = cmd.Wait()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "FAIL: go test:", err)
		os.Exit(1)
	}
}

// An event is a line of go test -json.
type event struct{ Action, Package, Test, Output string }

// report prints each package's result, the output of all that did not pass, and now and then how many have passed.
func report(events io.Reader, out io.Writer) {
	began, reported, passed := time.Now(), time.Now(), 0
	output := map[string]map[string]string{} // by package and test
	lines := bufio.NewScanner(events)
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		var e event
		if json.Unmarshal(lines.Bytes(), &e) != nil {
			fmt.Fprintln(out, lines.Text())
			continue
		}
		tests := output[e.Package]
		switch {
		case e.Action == "start":
			output[e.Package] = map[string]string{}
		case e.Action == "build-output":
			fmt.Fprint(out, e.Output)
		case e.Action == "output":
			tests[e.Test] += e.Output
		case e.Test == "" && (e.Action == "pass" || e.Action == "fail"):
			// A test that is still here never ended, as after a panic or a time-out.
			for _, test := range slices.Backward(slices.Sorted(maps.Keys(tests))) {
				fmt.Fprint(out, strings.TrimPrefix(tests[test], "PASS\n"))
			}
		case e.Action == "fail":
			fmt.Fprint(out, tests[e.Test])
			delete(tests, e.Test)
		case e.Action == "pass", e.Action == "skip":
			delete(tests, e.Test)
			passed++
			if time.Since(reported) >= reportEvery {
				reported = time.Now()
				fmt.Fprintf(out, "...  \t%d passed after %s; now in %s\n", passed, time.Since(began).Round(time.Second), e.Package)
			}
		}
	}
}
