//! Writes a picture of the window as a PNG.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::ui::canvas::grid::Image;
use crate::ui::effect::Reply;

/// Encodes a PNG. It is tagged sRGB, so that a viewer on a wide-gamut display shows the theme's colours.
pub fn encode(Image { width, pixels }: &Image) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, *width as u32, (pixels.len() / width) as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_source_srgb(png::SrgbRenderingIntent::RelativeColorimetric);
    let data: Vec<_> = pixels.iter().flat_map(|pixel| pixel.to_be_bytes().into_iter().skip(1)).collect();
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&data)?;
    writer.finish()?;
    Ok(bytes)
}

/// Saves a picture, but never over another file. Without a name it goes in our own folder, where it is no change to the
/// project.
pub fn save(picture: &Image, named: Option<PathBuf>, home: Option<&Path>) -> Reply {
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    let own = home
        .map(|home| home.join("screenshots"))
        .filter(|folder| named.is_none() && std::fs::create_dir_all(folder).is_ok());
    let Some(file) = named.or(own.map(|folder| folder.join(format!("{time}.png")))) else {
        return Reply::Failed("There is no folder to keep it in; name a file".to_owned());
    };
    match encode(picture).and_then(|bytes| File::create_new(&file)?.write_all(&bytes)) {
        Ok(()) => Reply::Info(format!("Saved {}", file.display())),
        Err(error) => Reply::Failed(format!("Cannot write {}: {error}", file.display())),
    }
}
