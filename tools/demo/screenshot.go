package main

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"image/png"
	"math"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gobold"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"
)

const (
	colorWhite, colorPage, colorToolbar, colorDivider = 0xffffff, 0xf7f3ec, 0xe4e6ea, 0xe9e4da
	colorText, colorGrey, colorGreen, colorRed        = 0x25221e, 0x7b756b, 0x2f5d46, 0xe5312b
)

// drawScreenshot draws the checkout page in a browser window, with the wrong total ringed in red.
func drawScreenshot() ([]byte, error) {
	regularFont, regularErr := opentype.Parse(goregular.TTF)
	boldFont, boldErr := opentype.Parse(gobold.TTF)
	if err := errors.Join(regularErr, boldErr); err != nil {
		return nil, err
	}
	c := &canvas{RGBA: image.NewRGBA(image.Rect(0, 0, 900, 640))}
	c.drawBox(0, 0, 900, 640, 0, colorPage)
	c.drawBox(0, 0, 900, 52, 0, colorToolbar)
	for i, buttonColour := range []uint32{0xff5f57, 0xfebc2e, 0x28c840} {
		c.drawBox(20+22*i, 19, 14, 14, 7, buttonColour)
	}
	c.drawBox(110, 11, 680, 30, 15, colorWhite)
	c.drawText(130, 31, regularFont, 14, colorGrey, "teashop.example/checkout")
	c.drawBox(0, 52, 900, 62, 0, colorGreen)
	c.drawText(130, 92, boldFont, 24, colorWhite, "Teashop")
	c.drawText(-770, 90, regularFont, 15, colorWhite, "Teas      Pots and cups      Basket (3)")

	c.drawBox(129, 145, 642, 463, 13, colorDivider)
	c.drawBox(130, 146, 640, 460, 12, colorWhite)
	c.drawText(162, 196, boldFont, 24, colorText, "Your basket")
	for i, item := range []struct {
		name, detail, price string
		tin                 uint32
	}{{"Assam", "250 g, 1 × €6.90", "€6.90", 0xb5562f}, {"Russian Caravan", "100 g, 2 × €4.20", "€8.40", 0x3d4f7c}} {
		y := 222 + 76*i
		c.drawBox(162, y, 56, 56, 8, colorPage)
		c.drawBox(176, y+12, 28, 36, 4, item.tin)
		c.drawBox(174, y+8, 32, 8, 2, 0xc9a24b)
		c.drawBox(181, y+26, 18, 12, 2, colorWhite)
		c.drawText(236, y+24, boldFont, 17, colorText, item.name)
		c.drawText(236, y+46, regularFont, 14, colorGrey, item.detail)
		c.drawText(-738, y+34, regularFont, 17, colorText, item.price)
	}
	c.drawBox(162, 374, 576, 1, 0, colorDivider)
	for i, sum := range [][2]string{{"Subtotal", "€15.30"}, {"Delivery", "€3.75"}} {
		c.drawText(162, 406+30*i, regularFont, 16, colorGrey, sum[0])
		c.drawText(-738, 406+30*i, regularFont, 16, colorText, sum[1])
	}
	c.drawBox(162, 456, 576, 1, 0, colorDivider)
	c.drawText(162, 497, boldFont, 22, colorText, "Total")
	c.drawText(-738, 497, boldFont, 22, colorText, "€19.5")
	c.drawBox(162, 528, 576, 50, 8, colorGreen)
	c.drawText(398, 559, boldFont, 17, colorWhite, "Pay by card")
	c.fillShape(image.Rect(640, 455, 780, 525), colorRed, func(x, y float64) float64 {
		x, y = x-709, y-489+(x-709)/12
		return math.Abs(math.Hypot(x/56, y/25)-1)*32 - 1.8
	})

	var out bytes.Buffer
	err := errors.Join(c.err, png.Encode(&out, c.RGBA))
	return out.Bytes(), err
}

type canvas struct {
	*image.RGBA
	err error
}

func parseRGB(hex uint32) color.RGBA {
	return color.RGBA{uint8(hex >> 16), uint8(hex >> 8), uint8(hex), 0xff}
}

// fillShape fills a shape, given as each point's distance from its edge (negative inside), with smooth edges.
func (c *canvas) fillShape(area image.Rectangle, colour uint32, distance func(x, y float64) float64) {
	foregroundColour := parseRGB(colour)
	for y := area.Min.Y; y < area.Max.Y; y++ {
		for x := area.Min.X; x < area.Max.X; x++ {
			pixelCoverage := min(max(0.5-distance(float64(x)+0.5, float64(y)+0.5), 0), 1)
			blendChannel := func(a, b uint8) uint8 {
				return uint8(float64(a)*(1-pixelCoverage) + float64(b)*pixelCoverage)
			}
			backgroundColour := c.RGBAAt(x, y)
			c.SetRGBA(x, y, color.RGBA{
				blendChannel(backgroundColour.R, foregroundColour.R),
				blendChannel(backgroundColour.G, foregroundColour.G),
				blendChannel(backgroundColour.B, foregroundColour.B), 0xff,
			})
		}
	}
}

func (c *canvas) drawBox(left, top, width, height int, radius float64, colour uint32) {
	halfWidth, halfHeight := float64(width)/2, float64(height)/2
	c.fillShape(image.Rect(left, top, left+width, top+height), colour, func(x, y float64) float64 {
		x, y = math.Abs(x-float64(left)-halfWidth)-halfWidth+radius,
			math.Abs(y-float64(top)-halfHeight)-halfHeight+radius
		return math.Hypot(max(x, 0), max(y, 0)) + min(max(x, y), 0) - radius
	})
}

// drawText writes on the baseline y, from x or, if that is negative, up to -x.
func (c *canvas) drawText(x, y int, typeface *opentype.Font, size float64, colour uint32, s string) {
	face, err := opentype.NewFace(typeface, &opentype.FaceOptions{Size: size, DPI: 72})
	if err != nil {
		c.err = err
		return
	}
	drawer := font.Drawer{Dst: c.RGBA, Src: image.NewUniform(parseRGB(colour)), Face: face, Dot: fixed.P(x, y)}
	if x < 0 {
		drawer.Dot.X = fixed.I(-x) - drawer.MeasureString(s)
	}
	drawer.DrawString(s)
}
