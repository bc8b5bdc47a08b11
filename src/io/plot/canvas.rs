//! Pixels, text and PNG. The font is built in, since cluster nodes often have none.

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};
use std::io::{self, Write};
use std::ops::Range;

const WEIGHT: FontWeight = FontWeight::Regular;
const SIZE: RasterHeight = RasterHeight::Size20;
pub const LETTER_WIDTH: i64 = get_raster_width(WEIGHT, SIZE) as i64;
pub const LETTER_HEIGHT: i64 = SIZE.val() as i64;
pub const INK: [u8; 3] = [30; 3];

/// A picture whose origin is at the top left. Whatever falls outside it is dropped.
pub struct Canvas {
    width: i64,
    height: i64,
    pixels: Vec<[u8; 3]>,
}

impl Canvas {
    /// A white picture.
    pub fn new(width: i64, height: i64) -> Self {
        Self { width, height, pixels: vec![[255; 3]; (width * height) as usize] }
    }

    pub fn blend(&mut self, x: i64, y: i64, colour: [u8; 3], opacity: f64) {
        if (0..self.width).contains(&x) && (0..self.height).contains(&y) {
            let pixel = &mut self.pixels[(y * self.width + x) as usize];
            for (old, new) in pixel.iter_mut().zip(colour) {
                *old = (f64::from(*old) * (1.0 - opacity) + f64::from(new) * opacity).round() as u8;
            }
        }
    }

    pub fn fill(&mut self, xs: Range<i64>, ys: Range<i64>, colour: [u8; 3]) {
        for y in ys {
            xs.clone().for_each(|x| self.blend(x, y, colour, 1.0));
        }
    }

    /// Writes a line whose middle is at height `y`. `anchor` is the share of it that is left of `x`.
    pub fn text(&mut self, x: i64, y: i64, anchor: f64, text: &str) {
        let left = x - (anchor * text_width(text) as f64) as i64;
        for (letter, place) in text.chars().zip(0..) {
            let Some(glyph) = get_raster(letter, WEIGHT, SIZE) else { continue };
            for (row, y) in glyph.raster().iter().zip(y - LETTER_HEIGHT / 2..) {
                for (&cover, x) in row.iter().zip(left + place * LETTER_WIDTH..) {
                    self.blend(x, y, INK, f64::from(cover) / 255.0);
                }
            }
        }
    }

    pub fn write_png(&self, out: impl Write) -> io::Result<()> {
        let mut encoder = png::Encoder::new(out, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        Ok(writer.finish()?)
    }
}

pub fn text_width(text: &str) -> i64 {
    text.chars().count() as i64 * LETTER_WIDTH
}
