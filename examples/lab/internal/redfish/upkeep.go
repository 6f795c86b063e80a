package redfish

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"
)

const (
	managerResetPath = "/Actions/Manager.Reset"
	clearLogPath     = "/LogServices/2/Actions/LogService.ClearLog"
	// restartTime is how long the BMC is away when it restarts.
	restartTime = 5 * time.Second
)

// Restart makes the whole BMC go away for a while, and forget its sessions. That ends a hang.
func (y *System) Restart() {
	s := y.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.faults[faultIgnoreReset] {
		s.backAt, s.faults[faultHung] = time.Now().Add(restartTime), false
		clear(s.sessions)
	}
}

func (s *Server) restarting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Before(s.backAt)
}

// upkeep answers the actions that concern the BMC itself.
func (y *System) upkeep(r *http.Request, path string, body []byte) (_ answer, done bool) {
	var given struct{ ResetType string }
	restart := path == managersPath+"/"+y.ID+managerResetPath
	switch {
	case r.Method != http.MethodPost || !restart && !strings.HasSuffix(path, clearLogPath):
		return answer{}, false
	case json.Unmarshal(body, &given) != nil:
		return refuse(http.StatusBadRequest, "MalformedJSON"), true
	case restart && given.ResetType != "GracefulRestart":
		return refuse(http.StatusBadRequest, "ActionParameterValueNotInList"), true
	case restart:
		y.Restart()
	case !y.server.has(faultIgnoreClear):
		y.server.mu.Lock()
		defer y.server.mu.Unlock()
		y.log, y.version = y.log[:1:1], y.version+1 // the first entry tells of a clearing
	}
	return answer{status: http.StatusNoContent}, true
}
