//! The clipboard on a Mac, which has no primary selection.

use arboard::{Clipboard, ImageData};

use super::choice::{Offer, Wanted, choose};
use super::{Error, Job, check_size};
use crate::ui::effect::{ClipboardKind, Reply};

pub fn run(clipboard: &mut Clipboard, job: Job) -> Result<Reply, Error> {
    match job {
        Job::Copy(ClipboardKind::Primary, _) => Ok(Reply::Done),
        Job::Copy(ClipboardKind::Clipboard, text) => {
            clipboard.set_text(text).map_err(Error::system)?;
            Ok(Reply::Done)
        }
        Job::Paste(kind) => {
            if kind == ClipboardKind::Clipboard
                && let Ok(files) = clipboard.get().file_list()
            {
                return Ok(Reply::PastedFiles(files));
            }
            // arboard cannot list the types, so both are tried.
            choose(&["text/plain", "image/png"].map(String::from), Wanted::from(kind), clipboard)
        }
    }
}

impl Offer for Clipboard {
    /// Reads the picture, which arboard only gives decoded.
    fn read(&mut self, _: &str) -> Result<Vec<u8>, Error> {
        match self.get_image() {
            Ok(picture) => {
                let bytes = encode_png(&picture).map_err(Error::system)?;
                check_size(bytes.len()).map(|()| bytes)
            }
            Err(arboard::Error::ContentNotAvailable) => Ok(Vec::new()),
            Err(error) => Err(Error::system(error)),
        }
    }

    fn read_text(&mut self, _: &str) -> Result<String, Error> {
        match self.get_text() {
            Ok(text) => check_size(text.len()).map(|()| text),
            Err(arboard::Error::ContentNotAvailable) => Ok(String::new()),
            Err(error) => Err(Error::system(error)),
        }
    }
}

fn encode_png(picture: &ImageData) -> Result<Vec<u8>, png::EncodingError> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, picture.width as u32, picture.height as u32);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&picture.bytes)?;
    writer.finish()?;
    Ok(bytes)
}
