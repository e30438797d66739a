package jwtgrant

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"regexp"
	"strings"
)

// pemBlock matches a private key's label and its content, whatever has become of its line breaks.
var pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z ]*PRIVATE KEY)-----(.*?)-----END `)

// readPrivateKey checks a key as people save it, and returns it as plain PEM. It accepts text
// around the key, such as a byte order mark or the public key, and line breaks that an
// environment variable has turned into spaces or \n. Its errors quote nothing of the key.
func readPrivateKey(saved []byte) ([]byte, error) {
	text := strings.NewReplacer(`\n`, "\n", `\r`, "\n").Replace(string(saved))
	match := pemBlock.FindStringSubmatch(text)
	switch {
	case strings.TrimSpace(text) == "":
		return nil, errors.New("the private key is empty")
	case match == nil && strings.Contains(text, "-\x00-\x00"):
		return nil, errors.New("the private key is saved as UTF-16; save it as UTF-8")
	case match == nil && strings.Contains(text, "PUBLIC KEY-----"):
		return nil, errors.New("the private key is a public key; use the other half of the pair")
	case match == nil:
		return nil, errors.New("the private key is not PEM; it must include its BEGIN and END lines")
	case strings.Contains(match[1], "ENCRYPTED"), strings.Contains(match[2], "Proc-Type:"):
		return nil, errors.New("the private key has a passphrase; remove it with openssl rsa")
	}
	content := strings.Join(strings.Fields(match[2]), "")
	plain := []byte("-----BEGIN PRIVATE KEY-----\n" + content + "\n-----END PRIVATE KEY-----\n")
	if block, _ := pem.Decode(plain); block == nil || !isRSA(block.Bytes) {
		return nil, errors.New("the private key is damaged, or is not an RSA key in PKCS #1 or PKCS #8")
	}
	return plain, nil
}

func isRSA(der []byte) bool {
	if _, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return true
	}
	key, _ := x509.ParsePKCS8PrivateKey(der)
	_, ok := key.(*rsa.PrivateKey)
	return ok
}
