package pdfpages

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/fips140"
	"crypto/md5" //nolint:gosec // the PDF format prescribes it
	"crypto/rc4" //nolint:gosec // the PDF format prescribes it
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"slices"
)

// emptyPassword is the padding that stands for no password (ISO 32000, 7.6.4.3).
const emptyPassword = "\x28\xbf\x4e\x5e\x4e\x75\x8a\x41\x64\x00\x4e\x56\xff\xfa\x01\x08\x2e\x2e\x00\xb6\xd0\x68\x3e\x80\x2f\x0c\xa9\xfe\x64\x53\x69\x7a" //nolint:gosec // public

// unlock tries the empty password, as a viewer does before it asks for one. That opens a PDF that
// only restricts printing or editing.
func (f *file) unlock(trailer *value) {
	lock := f.get(trailer, "Encrypt")
	revision, user := f.get(lock, "R").whole(), []byte(f.get(lock, "U").text)
	method := "V2"
	if revision >= 4 {
		method = f.get(f.get(f.get(lock, "CF"), f.get(lock, "StmF").text), "CFM").text
	}
	switch {
	case f.get(lock, "Filter").text != "Standard":
		f.fail(errDamaged)
	case method == "": // at most the attachments are encrypted
	case revision >= 2 && revision <= 4 && len(user) >= 32 && !fips140.Enforced():
		key := f.oldKey(trailer, lock, revision, user)
		f.decrypt = func(object, generation int64, data []byte) []byte {
			seed := slices.Concat(key, littleEndian(object)[:3], littleEndian(generation)[:2])
			length := min(len(seed), md5.Size)
			if method == "AESV2" {
				return decryptAES(sumMD5(seed, []byte("sAlT"))[:length], data)
			}
			return applyRC4(sumMD5(seed)[:length], data)
		}
	case (revision == 5 || revision == 6) && len(user) >= 48:
		if !bytes.Equal(hashEmptyPassword(user[32:40], revision), user[:32]) {
			f.fail(ErrPassword)
		}
		wrapped := append(make([]byte, aes.BlockSize), f.get(lock, "UE").text...)
		key := decryptAES(hashEmptyPassword(user[40:48], revision), wrapped)
		f.decrypt = func(_, _ int64, data []byte) []byte { return decryptAES(key, data) }
	default:
		f.fail(errDamaged)
	}
}

// oldKey returns the file's key under revisions 2 to 4 (algorithms 2, 4 and 5 of the standard).
func (f *file) oldKey(trailer, lock *value, revision int64, user []byte) []byte {
	length := min(max(f.get(lock, "Length").whole()/8, 5), 16)
	switch revision {
	case 2:
		length = 5
	case 4:
		length = 16
	}
	var id, plainMetadata []byte
	if ids := f.get(trailer, "ID").items; len(ids) > 0 {
		id = []byte(f.resolve(ids[0]).text)
	}
	if revision == 4 && f.get(lock, "EncryptMetadata").is("false") {
		plainMetadata = littleEndian(-1)
	}
	owner := []byte(f.get(lock, "O").text)
	key := sumMD5([]byte(emptyPassword), owner[:min(len(owner), 32)], littleEndian(f.get(lock, "P").whole()), id, plainMetadata)[:length]
	proof, rounds := []byte(emptyPassword), byte(1)
	if revision > 2 {
		for range 50 {
			key = sumMD5(key)[:length]
		}
		proof, rounds = sumMD5(proof, id), 20
	}
	for round := range rounds {
		roundKey := slices.Clone(key)
		for i := range roundKey {
			roundKey[i] ^= round
		}
		proof = applyRC4(roundKey, proof)
	}
	if !bytes.HasPrefix(user, proof) {
		f.fail(ErrPassword)
	}
	return key
}

// hashEmptyPassword is algorithm 2.B of the standard.
func hashEmptyPassword(salt []byte, revision int64) []byte {
	first := sha256.Sum256(salt)
	key := first[:]
	for round, done := 1, revision == 5; !done; round++ {
		data := bytes.Repeat(key, 64)
		block, _ := aes.NewCipher(key[:16]) // the length is valid
		cipher.NewCBCEncrypter(block, key[16:32]).CryptBlocks(data, data)
		sum := 0
		for _, c := range data[:16] {
			sum += int(c)
		}
		hash := sha256.New()
		switch sum % 3 {
		case 1:
			hash = sha512.New384()
		case 2:
			hash = sha512.New()
		}
		hash.Write(data)
		key = hash.Sum(nil)
		done = round >= 64 && int(data[len(data)-1]) <= round-32
	}
	return key[:32]
}

func littleEndian(n int64) []byte {
	return binary.LittleEndian.AppendUint32(nil, uint32(n)) //nolint:gosec // the format takes the low bytes
}

func sumMD5(parts ...[]byte) []byte {
	sum := md5.Sum(slices.Concat(parts...)) //nolint:gosec // the PDF format prescribes it
	return sum[:]
}

func applyRC4(key, data []byte) []byte {
	c, err := rc4.NewCipher(key) //nolint:gosec // the PDF format prescribes it
	if err != nil {
		return nil
	}
	c.XORKeyStream(data, data)
	return data
}

// decryptAES takes data that starts with its IV. It leaves the padding, which no parser here reaches.
func decryptAES(key, data []byte) []byte {
	block, err := aes.NewCipher(key)
	if err != nil || len(data) == 0 || len(data)%aes.BlockSize != 0 {
		return nil
	}
	iv, data := data[:aes.BlockSize], data[aes.BlockSize:]
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(data, data)
	return data
}
