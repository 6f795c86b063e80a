package observe

import "slices"

// ForKeys is what must be observed to select nodes by these live keys.
func ForKeys(keys []string) Depth {
	if len(keys) == 0 {
		return 0
	}
	depth := Status
	if slices.Contains(keys, "alert") {
		depth |= AllHardware
	}
	if slices.Contains(keys, "drift") {
		depth |= Settings
	}
	return depth
}
