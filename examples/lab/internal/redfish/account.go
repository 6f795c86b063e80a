package redfish

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/rackhand/rackhand/examples/lab/internal/account"
)

const (
	accountServicePath = rootPath + "/AccountService"
	accountsPath       = accountServicePath + "/Accounts"
	// The user's account comes after another's, but on the first page: Ansible reads no further.
	ownAccountPath = accountsPath + "/2"

	// loginDelay stands for the ten seconds by which iLO holds back a login that follows a failed one.
	loginDelay = time.Second
)

// passwordLengths are Supermicro's, or Lenovo's. It needs mu.
func (s *Server) passwordLengths() (least, most int) {
	if s.faults[faultLongPasswords] {
		return 10, 32
	}
	return 8, 20
}

// accounts returns the account service's documents. It needs mu.
func (s *Server) accounts() tree {
	t, state := tree{}, s.config.Account.State()
	user := func(name string) object {
		return object{
			"@odata.type": "#ManagerAccount.v1_7_0.ManagerAccount", "Name": "User Account", "UserName": name,
			"Password": nil, "RoleId": "Administrator", "Enabled": name != "", "Locked": false,
			"AccountTypes": []string{"Redfish"}, "PasswordChangeRequired": false,
		}
	}
	own := user(s.config.User)
	own["PasswordChangeRequired"], own["@odata.etag"] = state.MustChange, s.accountETag()
	least, most := s.passwordLengths()
	service := object{
		"@odata.type": "#AccountService.v1_7_0.AccountService", "Name": "Account Service", "ServiceEnabled": true,
		"MinPasswordLength": least, "MaxPasswordLength": most, "AccountLockoutThreshold": 0,
		"Accounts": t.collect(accountsPath, user("vendor"), own, user("")),
	}
	if s.faults[faultLockOut] {
		service["AccountLockoutThreshold"] = 3
	}
	t.add(accountServicePath, service)
	return t
}

func (s *Server) accountETag() string {
	return fmt.Sprintf(`"account-%d"`, s.config.Account.State().Changes)
}

func (s *Server) answerAccounts(r *http.Request, path string, body []byte) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	documents := s.accounts()
	switch {
	case documents[path] == nil:
		return refuse(http.StatusNotFound, "ResourceNotFound")
	case r.Method == http.MethodGet:
		a := answer{status: http.StatusOK, document: view(documents, path, r.URL.Query())}
		if path == ownAccountPath {
			a.header = map[string]string{"ETag": s.accountETag()}
		}
		return a
	case r.Method == http.MethodPatch && path == ownAccountPath:
		return s.setPassword(r.Header.Get("If-Match"), body)
	}
	return refuse(http.StatusMethodNotAllowed, "ActionNotSupported")
}

// setPassword needs mu.
func (s *Server) setPassword(etag string, body []byte) answer {
	var change map[string]string
	malformed := json.Unmarshal(body, &change) != nil
	password, given := change["Password"]
	least, most := s.passwordLengths()
	switch {
	case etag == "" && s.faults[faultAnyETag]:
		return refuse(http.StatusPreconditionRequired, "PreconditionRequired")
	case etag != "" && etag != "*" && (etag != s.accountETag() || s.faults[faultAnyETag]),
		etag != "" && s.faults[faultNoETag]:
		return refuse(http.StatusPreconditionFailed, "PreconditionFailed")
	case malformed:
		return refuse(http.StatusBadRequest, "MalformedJSON")
	case !given || len(change) > 1:
		return refuse(http.StatusBadRequest, "PropertyNotWritable")
	case len(password) < least, len(password) > most, s.faults[faultPasswordRefused]:
		return refuse(http.StatusBadRequest, "PropertyValueFormatError")
	case s.faults[faultPasswordDropped]:
		return answer{status: http.StatusNoContent}
	}
	s.config.Account.SetPassword(password)
	if s.faults[faultPasswordHangsUp] {
		clear(s.sessions)
		return hangUp
	}
	return answer{status: http.StatusNoContent}
}

// changeRequired is the message by which a BMC demands a new password, and names the account.
func changeRequired() []object {
	return []object{{"MessageId": "Base.1.8.PasswordChangeRequired", "MessageArgs": []string{ownAccountPath}}}
}

// demandChange refuses all but the user's own account, until its password has been changed.
func (s *Server) demandChange() answer {
	if s.has(faultHTMLRefusal) {
		return answer{status: http.StatusForbidden, page: "<html><body><h1>403 Forbidden</h1></body></html>"}
	}
	return answer{status: http.StatusForbidden, document: object{
		"error": object{"code": "Base.1.8.GeneralError", "@Message.ExtendedInfo": changeRequired()},
	}}
}

// blocksAddress reports whether the BMC has stopped talking to a client that failed to log in too often.
func (s *Server) blocksAddress() bool {
	return s.has(faultBlockAddress) && s.config.Account.State().TooManyFailures()
}

func (s *Server) delayLogin() {
	if s.has(faultLoginDelay) && s.config.Account.State().Failures > 0 {
		time.Sleep(loginDelay)
	}
}

// Account returns the account of the system's BMC.
func (y *System) Account() *account.Account { return y.server.config.Account }
