package upload

import "bytes"

// wordFormat returns the type of Word file that starts with head, if any. Excel and others use the same
// containers, so the file is Word's only if the finder also sees the name of Word's main part in it.
func wordFormat(head []byte) (contentType string, part *finder) {
	switch {
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return Docx, &finder{want: []byte("word/document")}
	case bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")):
		return Doc, &finder{want: []byte("W\x00o\x00r\x00d\x00D\x00o\x00c\x00u\x00m\x00e\x00n\x00t\x00")}
	}
	return "", &finder{}
}

// finder notes whether want occurs in what is written to it. Its zero value finds nothing.
type finder struct {
	want, window []byte
	found        bool
}

func (f *finder) Write(p []byte) (int, error) {
	if len(f.want) > 0 && !f.found {
		overlap := f.window[max(0, len(f.window)-len(f.want)):]
		f.window = append(append(f.window[:0], overlap...), p...)
		f.found = bytes.Contains(f.window, f.want)
	}
	return len(p), nil
}
