package ssh

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rackhand/rackhand/ops/internal/driver/sshconfig"

	"golang.org/x/crypto/ssh"
)

// knownHosts is an indexed known_hosts file. The library's reader gives up at one bad line,
// can't list a host's keys, and searches the whole file for each host.
type knownHosts struct {
	byName map[string][]entry
	others []entry // hashed, or with patterns
}

// entry is a line of the file.
type entry struct {
	marker string // @revoked, @cert-authority or none
	names  []string
	key    string // in base64
}

func parseEntry(line string) (e entry, ok bool) {
	fields := strings.Fields(line)
	if len(fields) > 0 && fields[0][0] == '@' {
		e.marker, fields = fields[0], fields[1:]
	}
	if len(fields) < 3 || fields[0][0] == '#' {
		return e, false
	}
	e.names, e.key = strings.Split(fields[0], ","), fields[2]
	return e, true
}

func parseKnownHosts(data []byte) *knownHosts {
	k := &knownHosts{byName: map[string][]entry{}}
	for line := range strings.Lines(string(data)) {
		e, ok := parseEntry(line)
		if !ok {
			continue
		}
		if slices.ContainsFunc(e.names, func(name string) bool { return strings.ContainsAny(name, "|*?!") }) {
			k.others = append(k.others, e)
			continue
		}
		for _, name := range e.names {
			name = strings.ToLower(name)
			k.byName[name] = append(k.byName[name], e)
		}
	}
	return k
}

// knownName is a host's name as OpenSSH writes it.
func knownName(address, port string) string {
	if port != "22" {
		address = "[" + address + "]:" + port
	}
	return strings.ToLower(address)
}

// names reports whether written, which may be hashed, is exactly name.
func names(written, name string) bool {
	hashed, ok := strings.CutPrefix(written, "|1|")
	if !ok {
		return strings.EqualFold(written, name)
	}
	salt, sum, _ := strings.Cut(hashed, "|")
	secret, _ := base64.StdEncoding.DecodeString(salt)
	mac := hmac.New(sha1.New, secret)
	mac.Write([]byte(name))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
}

var literalBrackets = strings.NewReplacer("[", `\[`, "]", `\]`)

func (e entry) covers(name string) (covered bool) {
	for _, pattern := range e.names {
		pattern, negated := strings.CutPrefix(pattern, "!")
		match := names(pattern, name)
		if strings.ContainsAny(pattern, "*?") {
			match, _ = path.Match(literalBrackets.Replace(strings.ToLower(pattern)), name)
		}
		if match && negated {
			return false
		}
		covered = covered || match
	}
	return covered
}

// pins is what the files say of one host.
type pins struct {
	keys, authorities, revoked []ssh.PublicKey
	// also are keys that will do, but whose absence is no change of key.
	also []ssh.PublicKey
	// principals are the names for which a certificate may be.
	principals []string
}

func (k *knownHosts) lookup(name string) (p pins) {
	for _, entries := range [][]entry{k.byName[name], k.others} {
		for _, e := range entries {
			if !e.covers(name) {
				continue
			}
			blob, _ := base64.StdEncoding.DecodeString(e.key)
			switch key, err := ssh.ParsePublicKey(blob); {
			case err != nil: // OpenSSH passes over such lines too
			case e.marker == "":
				p.keys = append(p.keys, key)
			case e.marker == "@cert-authority":
				p.authorities = append(p.authorities, key)
			case e.marker == "@revoked":
				p.revoked = append(p.revoked, key)
			}
		}
	}
	return p
}

func (p pins) empty() bool { return len(p.keys)+len(p.also)+len(p.authorities) == 0 }

func (p pins) revokes(key ssh.PublicKey) bool {
	cert, ok := key.(*ssh.Certificate)
	return among(p.revoked, plain(key)) || ok && among(p.revoked, cert.SignatureKey)
}

func (p pins) accepts(key ssh.PublicKey) bool {
	if cert, ok := key.(*ssh.Certificate); ok && among(p.authorities, cert.SignatureKey) && p.fits(cert) {
		return true
	}
	return among(p.keys, plain(key)) || among(p.also, plain(key))
}

// fits checks a host certificate as OpenSSH 9 does. The library's check refuses one that has no principals,
// which is for any host, or that has a pattern.
func (p pins) fits(cert *ssh.Certificate) bool {
	forHost := len(cert.ValidPrincipals) == 0 || slices.ContainsFunc(p.principals, func(name string) bool {
		return name != "" && sshconfig.Matches(name, cert.ValidPrincipals)
	})
	now := uint64(time.Now().Unix())
	unsigned := *cert
	unsigned.Signature = nil
	signed := unsigned.Marshal()
	signed = signed[:len(signed)-4] // the length of the signature that isn't there
	return forHost && cert.CertType == ssh.HostCert && len(cert.CriticalOptions) == 0 &&
		cert.ValidAfter <= now && now < cert.ValidBefore && cert.SignatureKey.Verify(signed, cert.Signature) == nil
}

// algorithms puts the pinned kinds first, so that a host with several keys shows the one that is on file.
// The rest are reached only if it has none of those, and then give a fingerprint to report.
func (p pins) algorithms() []string {
	var offer []string
	if len(p.authorities) > 0 {
		offer = []string{ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01,
			ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01}
	}
	var rest []string
	for _, algorithm := range []string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384,
		ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256} {
		if slices.ContainsFunc(slices.Concat(p.keys, p.also), func(key ssh.PublicKey) bool {
			return key.Type() == algorithm || key.Type() == ssh.KeyAlgoRSA && strings.HasPrefix(algorithm, "rsa-")
		}) {
			offer = append(offer, algorithm)
		} else {
			rest = append(rest, algorithm)
		}
	}
	return append(offer, rest...)
}

func among(keys []ssh.PublicKey, key ssh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(k ssh.PublicKey) bool { return sameKey(k, key) })
}

// plain strips a certificate down to its key.
func plain(key ssh.PublicKey) ssh.PublicKey {
	if cert, ok := key.(*ssh.Certificate); ok {
		return cert.Key
	}
	return key
}

// without returns the file with no plain entry for name. Other names on the same line stay.
func without(file, name string) string {
	var kept strings.Builder
	for line := range strings.Lines(file) {
		if e, ok := parseEntry(line); ok && e.marker == "" {
			others := slices.DeleteFunc(slices.Clone(e.names), func(written string) bool {
				return names(written, name)
			})
			if len(others) == 0 {
				continue
			}
			line = strings.Replace(line, strings.Join(e.names, ","), strings.Join(others, ","), 1)
		}
		kept.WriteString(line)
	}
	return kept.String()
}
