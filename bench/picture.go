package main

import (
	"bytes"
	"fmt"
	"image/color"
	"os"
	"testing"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	canvas "gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// draw shows Remaining as the server saw it, for a batch beside a live app.
func draw(t *testing.T, path string) error {
	t.Helper()
	job := work{windows: 4, clients: 1, app: outsideApp}
	var row []*plot.Plot
	for _, c := range []contender{plain, paced} {
		p, err := panel(c.name, run(t, letsSignAPI(), job, c, 0))
		if err != nil {
			return err
		}
		row = append(row, p)
	}
	img := vgimg.NewWith(vgimg.UseWH(10*vg.Inch, 3*vg.Inch), vgimg.UseDPI(120))
	tiles := canvas.Tiles{Rows: 1, Cols: len(row), PadX: 6 * vg.Millimeter, PadTop: vg.Millimeter, PadRight: 3 * vg.Millimeter}
	for i, tile := range plot.Align([][]*plot.Plot{row}, tiles, canvas.New(img))[0] {
		row[i].Draw(tile)
	}
	var png bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: img}).WriteTo(&png); err != nil {
		return err
	}
	return os.WriteFile(path, png.Bytes(), 0o600)
}

func panel(name string, r result) (*plot.Plot, error) {
	var remaining, refused plotter.XYs
	for _, s := range r.samples {
		point := plotter.XY{X: s.at.Sub(r.started).Seconds(), Y: float64(s.remaining)}
		if remaining = append(remaining, point); s.refused {
			refused = append(refused, point)
		}
	}
	line, err := plotter.NewLine(remaining)
	if err != nil {
		return nil, err
	}
	line.StepStyle, line.Color, line.Width = plotter.PostStep, color.RGBA{R: 31, G: 100, B: 180, A: 255}, vg.Points(1.3)
	marks, err := plotter.NewScatter(refused)
	if err != nil {
		return nil, err
	}
	marks.Shape, marks.Radius, marks.Color = canvas.CrossGlyph{}, vg.Points(4), color.RGBA{R: 215, G: 30, B: 30, A: 255}

	p := plot.New()
	p.Title.Text = fmt.Sprintf("%s: %d refused (×), %d failed, %.0f s", name, r.refused, r.failed, r.took.Seconds())
	p.X.Label.Text, p.Y.Label.Text = "seconds", "Remaining"
	p.Add(line, marks)
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, 5*window.Seconds(), 0, 60
	return p, nil
}
