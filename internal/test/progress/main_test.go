package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyWhatDidNotPassIsPrinted(t *testing.T) {
	var out strings.Builder
	report(strings.NewReader(`{"Action":"build-output","Output":"does not compile\n"}
{"Action":"start","Package":"p"}
{"Action":"output","Package":"p","Test":"Good","Output":"chatter\n"}
{"Action":"output","Package":"p","Test":"Bad","Output":"wrong answer\n"}
{"Action":"output","Package":"p","Test":"Stuck","Output":"timed out\n"}
{"Action":"pass","Package":"p","Test":"Good"}
{"Action":"fail","Package":"p","Test":"Bad"}
{"Action":"output","Package":"p","Output":"FAIL p\n"}
{"Action":"fail","Package":"p"}
`), &out)
	assert.Equal(t, "does not compile\nwrong answer\ntimed out\nFAIL p\n", out.String())
}
