package work

import (
	"context"

	"github.com/rackhand/rackhand/ops"
)

// Dialled is the outcome of opening a line.
type Dialled struct {
	Line ops.Line
	Err  error
}

// Dial starts to open a line. The channel receives exactly once. The line is closed by hangUp, and
// when the runner leaves.
func (runner *Runner) Dial(open func(context.Context, Engine) (ops.Line, error)) (_ <-chan Dialled, hangUp func()) {
	ctx, hangUp := context.WithCancel(runner.ctx)
	result := make(chan Dialled, 1)
	runner.do(func(engine Engine) {
		defer hangUp()
		line, err := open(ctx, engine)
		result <- Dialled{line, err}
		if err == nil {
			<-ctx.Done()
			_ = line.Close()
		}
	})
	return result, hangUp
}
