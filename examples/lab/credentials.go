package lab

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"

	"golang.org/x/crypto/ssh"
)

const bmcUser = "admin"

// credentials are made for each lab, so that it needs none of the user's.
type credentials struct {
	private     []byte // PEM
	public      ssh.PublicKey
	bmcPassword string
}

func newCredentials() (*credentials, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "rackhand-lab")
	if err != nil {
		return nil, err
	}
	key, err := ssh.NewPublicKey(public)
	return &credentials{private: pem.EncodeToMemory(block), public: key, bmcPassword: rand.Text()[:20]}, err
}
