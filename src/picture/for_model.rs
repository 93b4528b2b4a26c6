//! Makes a picture one that every model's server takes: an opaque PNG or JPEG of a bounded size, with no metadata.

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{DynamicImage, ImageFormat};

use super::{Bitmap, Error, Size, decode, fit, format_of};

/// Anthropic refuses more in a request with many pictures. A full HD screenshot stays as it is.
pub const MAX_MODEL_SIDE: u32 = 2000;
/// In base64 this is under 5 MB, which is the lowest limit among the services.
pub const MAX_MODEL_BYTES: usize = 3_700_000;
/// The first of these is used that keeps a picture within the limit.
const JPEG_QUALITIES: [u8; 3] = [90, 70, 40];

/// A picture as a model is sent it.
#[derive(Debug)]
pub struct Prepared {
    pub file: Vec<u8>,
    pub size: Size,
}

/// Encodes a picture afresh, so that nothing but its pixels is passed on.
pub fn prepare(file: &[u8]) -> Result<Prepared, Error> {
    let bitmap = decode(file)?;
    let size = fit(bitmap.size(), [MAX_MODEL_SIDE; 2]);
    let image = DynamicImage::from(DynamicImage::from(flattened(bitmap.scaled(size)).0).into_rgb8());
    let mut encoded = Vec::new();
    // Text and lines stay sharp in a PNG, but a photograph would only grow.
    if format_of(file) != Some(ImageFormat::Jpeg) {
        let encoder = PngEncoder::new_with_quality(&mut encoded, CompressionType::Level(2), FilterType::Adaptive);
        image.write_with_encoder(encoder)?;
    }
    for quality in JPEG_QUALITIES {
        if encoded.is_empty() || encoded.len() > MAX_MODEL_BYTES {
            encoded.clear();
            image.write_with_encoder(JpegEncoder::new_with_quality(&mut encoded, quality))?;
        }
    }
    Ok(Prepared { file: encoded, size })
}

/// Puts white behind a picture, or black if what it shows is nearly white. Servers drop the alpha, after which black
/// lines on nothing are black on black.
fn flattened(mut bitmap: Bitmap) -> Bitmap {
    const NEARLY_WHITE: u64 = 216;
    if bitmap.is_opaque() {
        return bitmap;
    }
    let mut light = 0;
    let mut coverage = 0;
    for pixel in bitmap.0.pixels() {
        let [red, green, blue, alpha] = pixel.0.map(u64::from);
        light += red.min(green).min(blue) * alpha;
        coverage += alpha;
    }
    let backdrop = if light > NEARLY_WHITE * coverage { 0 } else { 255 };
    bitmap.change_colours(|value, alpha| (value * alpha + backdrop * (255 - alpha) + 127) / 255);
    bitmap
}
