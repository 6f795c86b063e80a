package ipmi

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"hash"

	"github.com/bougou/go-ipmi/pkg/protocol"
)

// suite is a cipher suite. Only those that both sign and encrypt are here: suite 0 checks no password.
type suite struct {
	id         int
	algorithms [3]byte // authentication, integrity, confidentiality
	hash       func() hash.Hash
	macSize    int
}

var (
	suite17 = &suite{17, [3]byte{3, 4, 1}, sha256.New, 16}
	suite3  = &suite{3, [3]byte{1, 1, 1}, sha1.New, 12}
)

func (s *suite) mac(key []byte, parts ...[]byte) []byte {
	h := hmac.New(s.hash, key)
	for _, part := range parts {
		h.Write(part)
	}
	return h.Sum(nil)
}

// keys sign and encrypt the packets of one session.
type keys struct {
	suite   *suite
	signing []byte
	block   cipher.Block
}

func newKeys(s *suite, integrityKey []byte) keys {
	derive := func(n byte) []byte { return s.mac(integrityKey, bytes.Repeat([]byte{n}, 20)) }
	block, _ := aes.NewCipher(derive(2)[:16]) // fails only for a key of another size
	return keys{suite: s, signing: derive(1), block: block}
}

func (k keys) seal(kind byte, session, sequence uint32, payload []byte) []byte {
	body := make([]byte, aes.BlockSize, len(payload)+2*aes.BlockSize)
	rand.Read(body)
	body = append(body, payload...)
	pad := aes.BlockSize - 1 - len(payload)%aes.BlockSize
	for i := range pad {
		body = append(body, byte(i+1))
	}
	body = append(body, byte(pad))
	cipher.NewCBCEncrypter(k.block, body[:aes.BlockSize]).CryptBlocks(body[aes.BlockSize:], body[aes.BlockSize:])
	return k.sign(protocol.BuildRMCPPlusPacket(kind, flagSigned|flagEncrypted, session, sequence, body))
}

func (k keys) sign(raw []byte) []byte {
	pad := -(len(raw) + 2) & 3
	raw = append(raw, bytes.Repeat([]byte{0xFF}, pad)...)
	raw = append(raw, byte(pad), classIPMI)
	return append(raw, k.signature(raw)...)
}

func (k keys) signature(raw []byte) []byte {
	return k.suite.mac(k.signing, raw[rmcpHeaderSize:])[:k.suite.macSize]
}

// open returns the payload of a packet that was signed with these keys.
func (k keys) open(p packet) ([]byte, bool) {
	end := len(p.raw) - k.suite.macSize
	if p.flags&flagSigned == 0 || end < rmcpHeaderSize || !hmac.Equal(p.raw[end:], k.signature(p.raw[:end])) {
		return nil, false
	}
	if p.flags&flagEncrypted == 0 {
		return p.payload, true
	}
	if len(p.payload) < 2*aes.BlockSize || len(p.payload)%aes.BlockSize != 0 {
		return nil, false
	}
	plain := make([]byte, len(p.payload)-aes.BlockSize)
	cipher.NewCBCDecrypter(k.block, p.payload[:aes.BlockSize]).CryptBlocks(plain, p.payload[aes.BlockSize:])
	size := len(plain) - 1 - int(plain[len(plain)-1])
	if size < 0 {
		return nil, false
	}
	return plain[:size], true
}
