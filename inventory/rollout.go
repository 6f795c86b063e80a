package inventory

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// Rollout is the pace at which a change to a workflow's configure steps reaches nodes that are in service.
type Rollout struct {
	MaxUnavailable Share
	// Canary is how many nodes go first. Pause is how long they must then stay healthy.
	Canary int
	Pause  time.Duration
	Drain  bool
}

var rolloutKeys = table[Rollout]{what: "rollout", blank: Rollout{MaxUnavailable: Share{25, true}, Canary: 1},
	keys: []key[Rollout]{
		field("max_unavailable", share, func(r *Rollout) *Share { return &r.MaxUnavailable }),
		field("canary", number(0, maxNodes), func(r *Rollout) *int { return &r.Canary }),
		field("pause", duration, func(r *Rollout) *time.Duration { return &r.Pause }),
		field("drain", boolean, func(r *Rollout) *bool { return &r.Drain }),
	}}

// Share is a number of nodes, or a percentage of them.
type Share struct {
	N       int
	Percent bool
}

// UnmarshalText takes N or N%.
func (s *Share) UnmarshalText(text []byte) error {
	digits, percent := strings.CutSuffix(string(text), "%")
	n, err := strconv.Atoi(strings.TrimSpace(digits))
	if err != nil || n < 1 || percent && n > 100 {
		return errors.New("use a number that is at least 1, or 1% to 100%")
	}
	*s = Share{n, percent}
	return nil
}

func (s Share) String() string {
	if s.Percent {
		return strconv.Itoa(s.N) + "%"
	}
	return strconv.Itoa(s.N)
}

var share = withSchema(func() *schema {
	s := numberSchema(1, maxNodes)
	s.Maximum, s.Pattern = nil, "^[0-9]+ *%?$"
	return s
}, scalar(func(_ *decoder, text string) (s Share, _ *valueError) {
	if err := s.UnmarshalText([]byte(text)); err != nil {
		return s, &valueError{"is not valid", err.Error()}
	}
	return s, nil
}))
