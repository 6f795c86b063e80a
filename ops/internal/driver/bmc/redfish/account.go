package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rackhand/rackhand/inventory"
	"github.com/rackhand/rackhand/ops/fleet"
	"github.com/rackhand/rackhand/ops/internal/driver/bmc"
	"github.com/rackhand/rackhand/ops/internal/fault"
)

const (
	accountServicePath = "/redfish/v1/AccountService"
	accountsPath       = accountServicePath + "/Accounts"

	changeRequired = "PasswordChangeRequired"
)

type accountService struct {
	resource
	MinPasswordLength, MaxPasswordLength int
	Accounts                             link
}

type managerAccount struct {
	resource
	UserName               string
	PasswordChangeRequired bool
}

// account is a session of its own, so that nothing else comes to use the previous password.
type account struct {
	*machine
	secrets map[bmc.Password]inventory.Secret
	worked  bmc.Password

	mustChange bool
	named      string // the account's path, if the demand for a change gave it
}

// An accountOpener logs in to a machine's BMC in order to change the password.
type accountOpener struct{ *machine }

// OpenAccount tries the other password only if the BMC rejected the first, or met it with silence.
func (o *accountOpener) OpenAccount(ctx context.Context, likely bmc.Password) (bmc.Account, error) {
	secrets := map[bmc.Password]inventory.Secret{bmc.NewPassword: o.password, bmc.PreviousPassword: o.previous}
	order := []bmc.Password{bmc.PreviousPassword, bmc.NewPassword}
	var values []string
	for _, which := range order {
		value, err := secrets[which].Resolve(ctx)
		if err != nil {
			return nil, fmt.Errorf("BMC %s: no password: %w", o.name, err)
		}
		values = append(values, value)
	}
	if values[0] == values[1] {
		order = order[1:]
	} else if likely == bmc.NewPassword {
		slices.Reverse(order)
	}
	var unclear error
	for _, which := range order {
		a := &account{secrets: secrets, worked: which, machine: &machine{
			client: &client{service: o.anew(), password: secrets[which], timeouts: o.timeouts}, given: o.given,
		}}
		err := a.logIn(ctx)
		if err == nil {
			return a, nil
		}
		a.Close()
		if a.pause.reason == nil {
			return nil, err
		}
		if fault.KindOf(err) != fault.Rejected {
			unclear = err
		}
	}
	if unclear != nil {
		return nil, fault.As(fault.Rejected, unclear) // the BMC may have counted it
	}
	return nil, fault.Errorf(fault.Rejected, "BMC %s rejected user %q with both passwords. Fix bmc.user, %s or %s",
		o.name, o.user, o.previous.Source(), o.passwordSource())
}

// logIn reads something that needs a login, since with no session only that puts the password to the test.
func (a *account) logIn(ctx context.Context) error {
	_, err := get[page](ctx, a.client, systemsPath)
	if a.login != nil && a.login.demand != nil {
		a.mustChange, a.named = true, a.login.demand.accountToChange()
	} else if answer, ok := refusal(err); ok && answer.is(http.StatusForbidden) {
		// A refusal that is a web page says nothing, but the account itself may.
		if own, _ := a.find(ctx, accountsPath); own != nil && own.PasswordChangeRequired {
			a.mustChange, a.named = true, own.Path
		}
	}
	if a.mustChange {
		err = nil // the refusal was the demand, and the login is good
	}
	return err
}

// accountToChange is the first argument of the demand for a new password, if that is a path.
func (r *reply) accountToChange() string {
	for _, m := range r.messages() {
		if strings.HasSuffix(m.MessageID, changeRequired) && len(m.MessageArgs) > 0 &&
			strings.HasPrefix(m.MessageArgs[0], "/redfish/") {
			return m.MessageArgs[0]
		}
	}
	return ""
}

func (a *account) Password() bmc.Password { return a.worked }

func (a *account) MustChange() bool { return a.mustChange }

func (a *account) Power(ctx context.Context) (fleet.Power, error) {
	if a.mustChange {
		return fleet.PowerUnknown, nil
	}
	return (&powerControl{a.machine}).Power(ctx)
}

func (a *account) Identity(ctx context.Context) (fleet.Identity, error) {
	if !a.mustChange {
		return a.machine.Identity(ctx)
	}
	// The root's UUID is the service's own, but Dell's root has the machine's serial.
	root, err := get[struct {
		resource
		Oem struct{ Dell struct{ ServiceTag string } }
	}](ctx, a.client, rootPath)
	if withheld(err) || a.given != "" && err == nil && !strings.HasSuffix(a.given, "/System.Embedded.1") {
		return fleet.Identity{}, nil
	}
	if err != nil {
		return fleet.Identity{}, err
	}
	return fleet.Identity{Serial: clean(root.Oem.Dell.ServiceTag)}, nil
}

// withheld reports whether the BMC lacks a document, or keeps it from this user.
func withheld(err error) bool {
	answer, ok := refusal(err)
	return ok && (answer.absent() || answer.is(http.StatusForbidden))
}

// rules returns no limits where the BMC withholds them, as it may before a first change. It then enforces them itself.
func (a *account) rules(ctx context.Context) (*accountService, error) {
	rules, err := get[accountService](ctx, a.client, accountServicePath)
	if withheld(err) {
		return &accountService{}, nil
	}
	return rules, err
}

func (a *account) Check(ctx context.Context) error {
	secret := a.secrets[bmc.NewPassword]
	password, err := secret.Resolve(ctx)
	if err != nil {
		return err
	}
	rules, err := a.rules(ctx)
	switch {
	case err != nil:
		return err
	case !utf8.ValidString(password): // JSON would carry another password than IPMI or a basic login
		return fault.Errorf(fault.Permanent, "BMC %s takes only passwords that are UTF-8. Fix %s",
			a.name, secret.Source())
	case utf8.RuneCountInString(password) < rules.MinPasswordLength:
		return fault.Errorf(fault.Permanent, "BMC %s takes passwords of at least %d characters. Fix %s",
			a.name, rules.MinPasswordLength, secret.Source())
	case rules.MaxPasswordLength > 0 && len(password) > rules.MaxPasswordLength:
		return fault.Errorf(fault.Permanent, "BMC %s takes passwords of at most %d bytes. Fix %s",
			a.name, rules.MaxPasswordLength, secret.Source())
	}
	_, err = a.find(ctx, rules.Accounts.Path)
	return err
}

// find reads the user's own account.
func (a *account) find(ctx context.Context, collection string) (*managerAccount, error) {
	paths := []string{a.named}
	if a.named == "" {
		var err error
		paths, err = a.paths(ctx, cmp.Or(collection, accountsPath))
		if withheld(err) { // these are where vendors put the factory's account
			for _, id := range []string{url.PathEscape(a.user), "1", "2", "3", "4"} {
				paths = append(paths, accountsPath+"/"+id)
			}
		} else if err != nil {
			return nil, err
		}
	}
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return path == "" }) {
		found, err := get[managerAccount](ctx, a.client, path)
		switch {
		case withheld(err) && path == a.named:
			return &managerAccount{resource: resource{link: link{path}}}, nil
		case withheld(err):
		case err != nil:
			return nil, err
		case found.UserName == a.user:
			return found, nil
		}
	}
	return nil, fault.Errorf(fault.Permanent,
		"BMC %s shows no account of user %q, so its password can't be set. A directory's users have none",
		a.name, a.user)
}

func (a *account) Set(ctx context.Context, to bmc.Password) error {
	password, err := a.secrets[to].Resolve(ctx)
	if err != nil {
		return err
	}
	rules, err := a.rules(ctx)
	if err != nil {
		return err
	}
	own, err := a.find(ctx, rules.Accounts.Path)
	if err != nil {
		return err
	}
	body, _ := json.Marshal(map[string]string{"Password": password}) // strings always encode
	// AMI's firmware refuses the account's own ETag, and insists on "*".
	for _, etag := range slices.Compact([]string{own.ETag, strings.TrimPrefix(own.ETag, "W/"), "", "*"}) {
		change := request{method: http.MethodPatch, path: own.Path, body: body, etag: etag}
		_, err = a.do(ctx, "set the password", change)
		answer, ok := refusal(err)
		if !ok || !answer.is(http.StatusPreconditionFailed, http.StatusPreconditionRequired) {
			break
		}
	}
	return err
}

func (a *account) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	a.logOut(ctx)
}
