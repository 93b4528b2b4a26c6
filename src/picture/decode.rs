//! Decodes a picture within limits on its size. Of an animation, it takes the first frame.

use std::io::Cursor;

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};

use super::{Bitmap, Error, Size, colour, format_of};

pub const MAX_FILE_BYTES: usize = 32 << 20;
/// A phone's camera has up to 48 million pixels.
pub const MAX_PIXELS: u64 = 50_000_000;
/// The most memory for a picture's pixels. A picture with 16 bits a channel reaches it with fewer of them.
const MAX_DECODED_BYTES: u64 = 4 * MAX_PIXELS;

/// Reads a picture's header, and refuses a picture that is past a limit before any memory is taken for it.
fn open(file: &[u8]) -> Result<impl ImageDecoder, Error> {
    let format = format_of(file).ok_or(Error::UnknownFormat)?;
    if file.len() > MAX_FILE_BYTES {
        return Err(Error::TooManyBytes);
    }
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(file), format);
    reader.limits(limits);
    let decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let limit = MAX_PIXELS.min(MAX_DECODED_BYTES / u64::from(decoder.color_type().bytes_per_pixel()));
    match u64::from(width) * u64::from(height) {
        0 => Err(Error::Damaged("it has no pixels".to_owned())),
        pixels if pixels > limit => Err(Error::TooManyPixels { width, height, limit }),
        _ => Ok(decoder),
    }
}

/// Returns how a camera was held. Damaged metadata leaves the picture as it is stored.
fn orientation_of(decoder: &mut impl ImageDecoder) -> Orientation {
    decoder.orientation().unwrap_or(Orientation::NoTransforms)
}

/// Returns the size of the upright picture, for which only its header is read.
pub fn dimensions(file: &[u8]) -> Result<Size, Error> {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    let mut decoder = open(file)?;
    let (width, height) = decoder.dimensions();
    let is_sideways = matches!(orientation_of(&mut decoder), Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH);
    Ok(if is_sideways { [height, width] } else { [width, height] })
}

/// Returns a picture's pixels, upright and in sRGB. Those of an untagged or an sRGB picture are the file's own bytes.
pub fn decode(file: &[u8]) -> Result<Bitmap, Error> {
    let mut decoder = open(file)?;
    if format_of(file) == Some(ImageFormat::Jpeg) && is_cut_short(file) {
        return Err(Error::Damaged("the file ends before the picture does".to_owned()));
    }
    let orientation = orientation_of(&mut decoder);
    let profile = colour::profile_of(file, decoder.icc_profile().ok().flatten().as_deref());
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    let mut pixels = image.into_rgba8();
    if let Some(profile) = profile {
        colour::convert(&mut pixels, &profile);
    }
    Ok(Bitmap(pixels))
}

/// Returns whether a JPEG lacks its end. The decoder would fill the rest with grey, and report nothing.
fn is_cut_short(jpeg: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];
    // The segments before the scan are skipped, since a thumbnail in them has an end of its own.
    let mut rest = &jpeg[2..];
    while let [0xff, marker, high, low, ..] = *rest
        && marker != START_OF_SCAN
    {
        let length = if marker == 0xff { 1 } else { 2 + usize::from(u16::from_be_bytes([high, low])) };
        rest = rest.get(length..).unwrap_or_default();
    }
    !rest.array_windows().any(|pair| *pair == END_OF_IMAGE)
}
