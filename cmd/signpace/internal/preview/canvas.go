package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/bulk"
)

const (
	fontName    = "SignpaceHelvetica"
	captionSize = 7.0
	valueSize   = 10.0
	padding     = 2.0
)

// area is a rectangle in a page's own coordinates.
type area struct{ left, bottom, right, top float64 }

// canvas is PDF content whose origin is the bottom left corner of the page as it is shown.
type canvas struct {
	strings.Builder
	width, height float64
}

// newCanvas takes the degrees by which a viewer turns the page clockwise.
func newCanvas(shown area, rotate int) *canvas {
	c := &canvas{width: shown.right - shown.left, height: shown.top - shown.bottom}
	switch (rotate%360 + 360) % 360 {
	case 90:
		c.width, c.height = c.height, c.width
		c.add("0 1 -1 0 %.2f %.2f cm", shown.right, shown.bottom)
	case 180:
		c.add("-1 0 0 -1 %.2f %.2f cm", shown.right, shown.top)
	case 270:
		c.width, c.height = c.height, c.width
		c.add("0 -1 1 0 %.2f %.2f cm", shown.left, shown.top)
	default:
		c.add("1 0 0 1 %.2f %.2f cm", shown.left, shown.bottom)
	}
	return c
}

func (c *canvas) add(format string, args ...any) { _, _ = fmt.Fprintf(c, format+"\n", args...) }

// field draws a box in its signer's color, with a caption above it and its content inside.
func (c *canvas) field(f bulk.Field) {
	width, height := f.Width*c.width/100, f.Height*c.height/100
	left, top := f.X*c.width/100, c.height-f.Y*c.height/100
	colors := [...]string{"0 0.35 0.8", "0.8 0.3 0", "0 0.5 0.2", "0.6 0.1 0.6"}
	c.add("%s RG %[1]s rg 1 w", colors[(f.Signer-1)%len(colors)])
	c.add("%.2f %.2f %.2f %.2f re S", left, top-height, width, height)

	caption := fmt.Sprintf("Signer %d: %s", f.Signer, cmp.Or(f.Label, string(f.Type)))
	c.text(left, min(top+padding, c.height-captionSize), captionSize, caption)

	lines := content(f.Field)
	step := height / float64(len(lines))
	size := min(valueSize, step)
	for i, line := range lines {
		middle := top - step*(float64(i)+0.5)
		c.text(left+padding, middle-size/3, size, line)
	}
}

// content returns the lines to show inside a field. There is at least one.
func content(f signpace.Field) []string {
	chosen := strings.Split(f.Value, "\n")
	if f.Type == signpace.FieldDropdown && f.Value == "" {
		return []string{strings.Join(f.Options, " | ")}
	}
	if f.Type != signpace.FieldCheckbox && f.Type != signpace.FieldRadio {
		return chosen
	}
	options := f.Options
	if len(options) == 0 {
		options = []string{f.Label}
	}
	var lines []string
	for _, option := range options {
		box := "[  ] "
		if slices.Contains(chosen, option) {
			box = "[x] "
		}
		lines = append(lines, box+option)
	}
	return lines
}

// text writes a line in hexadecimal, so that none of its characters can be taken for an operator.
func (c *canvas) text(x, y, size float64, line string) {
	encoded, _ := encode(line)
	c.add("BT /%s %.2f Tf %.2f %.2f Td <%x> Tj ET", fontName, size, x, y, encoded)
}

// CanShow reports whether the font has every character of text. [Draw] shows the others as question marks.
func CanShow(text string) bool {
	_, whole := encode(text)
	return whole
}

func encode(text string) (encoded []byte, whole bool) {
	whole = true
	for _, r := range norm.NFC.String(text) {
		b, ok := charmap.Windows1252.EncodeRune(r)
		if !ok {
			b, whole = '?', false
		}
		encoded = append(encoded, b)
	}
	return encoded, whole
}
