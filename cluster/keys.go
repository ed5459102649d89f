package cluster

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"time"
)

// certificateName is what every node's certificate says. Holding the key that the
// secret gives is all that makes a node a member.
const certificateName = "node.braid.invalid"

// keys are what a node derives from the shared secret.
type keys struct {
	gossip []byte
	tls    *tls.Config
}

func deriveKeys(secret []byte) (keys, error) {
	gossip, err := hkdf.Key(sha256.New, secret, nil, "braid gossip", 32)
	if err != nil {
		return keys{}, err
	}
	seed, err := hkdf.Key(sha256.New, secret, nil, "braid actors", ed25519.SeedSize)
	if err != nil {
		return keys{}, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	// The dates are fixed and wide, so that no node's clock can keep it out.
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{certificateName},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage:     x509.KeyUsageDigitalSignature,
		ExtKeyUsage:  []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return keys{}, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return keys{}, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return keys{gossip, &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		ServerName:   certificateName,
		RootCAs:      trusted,
		ClientCAs:    trusted,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	}}, nil
}
