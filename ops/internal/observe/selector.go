package observe

import "slices"

// ForKeys is what must be observed to select nodes by these live keys.
func ForKeys(keys []string) Depth {
	switch {
	case slices.Contains(keys, "alert"):
		return Status | AllHardware
	case len(keys) > 0:
		return Status
	}
	return 0
}
