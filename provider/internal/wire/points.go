package wire

import "github.com/signpace/signpace"

// Box is a field's place in points, from the page's top left corner.
type Box struct{ X, Y, Width, Height float64 }

// InPoints converts a field that is given by position. name is the field's parameter, for the error.
func InPoints(f signpace.Field, name string) (Box, error) {
	if f.PageWidth == 0 {
		return Box{}, Invalid(name+".PageWidth", "this vendor places fields in points, and signpace can't read the page's size from this file, so give PageWidth and PageHeight: 595 and 842 for A4, 612 and 792 for US Letter")
	}
	across, down := f.PageWidth/100, f.PageHeight/100
	return Box{X: f.X * across, Y: f.Y * down, Width: f.Width * across, Height: f.Height * down}, nil
}

// Row returns the place of option i of n, for a vendor that places each box or button by itself.
func (b Box) Row(i, n int) Box {
	height := b.Height / float64(n)
	return Box{X: b.X, Y: b.Y + float64(i)*height, Width: b.Width, Height: height}
}
