package ssh

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"sync"

	"github.com/melbahja/goph"
	"golang.org/x/crypto/ssh"

	"github.com/rackhand/rackhand/internal/prompt"
	"github.com/rackhand/rackhand/ops/fleet"
)

// keyFiles outlives any pool, so that a passphrase is asked for once in a process.
var keyFiles fileCache[*keyFile]

// A keyFile is a private key, a public key or a certificate.
type keyFile struct {
	path string
	pem  []byte
	// public is nil if the file doesn't show it, as a locked key in the old PEM format doesn't.
	public ssh.PublicKey
	// signer is nil unless it is a private key with no passphrase.
	signer ssh.Signer
	locked bool
	err    error // why it is neither usable nor locked

	// Unlocking is slow by design, so its outcome is kept.
	unlocked sync.Map // of func() (ssh.Signer, error), by passphrase
	asked    func() (ssh.Signer, error)
}

func loadKeyFile(path string) (*keyFile, error) {
	return keyFiles.load(path, func(data []byte) *keyFile {
		k := &keyFile{path: path, pem: data, public: publicPart(data)}
		k.asked = sync.OnceValues(k.ask)
		signer, err := goph.GetSignerForRawKey(data, "")
		_, k.locked = errors.AsType[*ssh.PassphraseMissingError](err)
		switch {
		case err == nil:
			k.signer, k.public = signer, signer.PublicKey()
		case k.public != nil && isSecurityKey(k.public):
			k.locked, k.err = false,
				errors.New(
					"it is on a security key, which rackhand reaches only through an agent; load it with ssh-add")
		case k.locked:
		case k.public != nil:
			k.err = errors.New("it is a public key, and no agent holds its private one; load that with ssh-add")
		default:
			k.err = fmt.Errorf("not a usable private key (%w); fix ssh.key", err)
		}
		return k
	})
}

func isSecurityKey(key ssh.PublicKey) bool {
	return key.Type() == ssh.KeyAlgoSKED25519 || key.Type() == ssh.KeyAlgoSKECDSA256
}

// publicPart reads a public key, or the one that OpenSSH's format keeps in the clear beside a private key.
func publicPart(data []byte) ssh.PublicKey {
	block, _ := pem.Decode(data)
	if block == nil {
		key, _, _, _, _ := ssh.ParseAuthorizedKey(data) // nil will do
		return key
	}
	var header struct {
		Cipher, KDF, Options string
		Keys                 uint32
		Public               []byte
		Rest                 []byte `ssh:"rest"`
	}
	body, isOpenSSH := bytes.CutPrefix(block.Bytes, []byte("openssh-key-v1\x00"))
	if !isOpenSSH || ssh.Unmarshal(body, &header) != nil {
		return nil
	}
	key, _ := ssh.ParsePublicKey(header.Public) // nil will do
	return key
}

// publicKeyIn returns the public key or the certificate in a file, or nil.
func publicKeyIn(path string) ssh.PublicKey {
	if k, err := loadKeyFile(path); err == nil {
		return k.public
	}
	return nil
}

func (k *keyFile) unlock(passphrase string) (ssh.Signer, error) {
	once, _ := k.unlocked.LoadOrStore(passphrase, sync.OnceValues(func() (ssh.Signer, error) {
		signer, err := goph.GetSignerForRawKey(k.pem, passphrase)
		if err != nil {
			return nil, fmt.Errorf("the passphrase does not unlock it (%w); fix ssh.passphrase", err)
		}
		return signer, nil
	}))
	return once.(func() (ssh.Signer, error))()
}

// ask gives the operator three tries, as ssh does. An empty answer declines.
func (k *keyFile) ask() (ssh.Signer, error) {
	for range 3 {
		passphrase, err := prompt.Secret("Passphrase for " + fleet.Clean(k.path) + ":")
		if err != nil || passphrase == "" {
			break
		}
		if signer, err := k.unlock(passphrase); err == nil {
			return signer, nil
		}
	}
	return nil, fmt.Errorf("key %s was not unlocked", k.path)
}

// A signFunc signs with a private key, wherever that is.
type signFunc func(ctx context.Context, data []byte, algorithm string) (*ssh.Signature, error)

// signWith gets the key only once a host has said that it would accept it.
func signWith(key func() (ssh.Signer, error)) signFunc {
	return func(_ context.Context, data []byte, algorithm string) (*ssh.Signature, error) {
		signer, err := key()
		if err != nil {
			return nil, err
		}
		if choosy, ok := signer.(ssh.AlgorithmSigner); ok {
			return choosy.SignWithAlgorithm(rand.Reader, data, algorithm)
		}
		return signer.Sign(rand.Reader, data)
	}
}
