// Package layout checks what each package may import, and which files may name a vendor.
// It holds only tests.
package layout
