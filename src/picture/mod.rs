//! Pictures: from a file's bytes to upright sRGB pixels, and from those to what a model is sent.

mod bitmap;
mod colour;
mod decode;
mod for_model;

pub use bitmap::{Bitmap, fit};
pub use decode::{MAX_FILE_BYTES, decode, dimensions};
pub use for_model::{MAX_MODEL_BYTES, MAX_MODEL_SIDE, Prepared, prepare};
use image::ImageFormat;

/// A width and a height in pixels.
pub type Size = [u32; 2];

/// Why some bytes cannot be used as a picture. The text goes on from the picture's name.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("is not a PNG, JPEG, WebP or GIF picture")]
    UnknownFormat,
    #[error("is larger than {} MiB, the limit for a picture", MAX_FILE_BYTES >> 20)]
    TooManyBytes,
    #[error("has {width}×{height} pixels, which is too many. At its colour depth, the limit is {} million", limit / 1_000_000)]
    TooManyPixels { width: u32, height: u32, limit: u64 },
    #[error("is damaged: {0}")]
    Damaged(String),
}

impl From<image::ImageError> for Error {
    fn from(error: image::ImageError) -> Self {
        Self::Damaged(error.to_string())
    }
}

fn format_of(bytes: &[u8]) -> Option<ImageFormat> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    image::guess_format(bytes).ok().filter(|format| [Png, Jpeg, WebP, Gif].contains(format))
}

/// Returns the media type of the picture that these bytes start, or `None` if they start none that we read.
pub fn media_type(bytes: &[u8]) -> Option<&'static str> {
    format_of(bytes).map(|format| format.to_mime_type())
}

/// Returns whether a path ends as those of pictures do. Only a file's bytes can tell for sure.
pub fn has_picture_name(path: &str) -> bool {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    ["png", "jpg", "jpeg", "webp", "gif"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}
