//! Pictures that tests make, and ways to find them again in requests and on the screen.

use std::io::Cursor;

use image::{DynamicImage, ImageFormat, Rgb, RgbImage};
use serde_json::Value;
use zcoder_gui::protocol::Blob;
use zcoder_gui::ui::canvas::grid::Image;

pub type Colour = [u8; 3];

pub const RED: Colour = [200, 30, 40];
pub const GREEN: Colour = [20, 180, 60];
pub const BLUE: Colour = [30, 60, 210];

pub fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

/// Returns a PNG of one colour.
pub fn plain_png([width, height]: [u32; 2], colour: Colour) -> Vec<u8> {
    encoded(RgbImage::from_pixel(width, height, Rgb(colour)), ImageFormat::Png)
}

/// Returns a picture that has every value in each channel, and no two pixels alike.
pub fn every_value() -> RgbImage {
    RgbImage::from_fn(256, 50, |x, y| Rgb([x, 255 - x, x * 7 + y * 3].map(|value| value as u8)))
}

/// Returns whether a screenshot has all of a picture, byte for byte.
pub fn is_shown(picture: &RgbImage, screenshot: &Image) -> bool {
    let packed = |Rgb([red, green, blue]): &Rgb<u8>| u32::from_be_bytes([0, *red, *green, *blue]);
    let rows: Vec<Vec<u32>> = picture.rows().map(|row| row.map(packed).collect()).collect();
    let is_at = |corner: usize| {
        let rest = |y: usize| screenshot.pixels.get(corner + y * screenshot.width..).unwrap_or_default();
        rows.iter().enumerate().all(|(y, row)| rest(y).starts_with(row))
    };
    (0..screenshot.pixels.len()).any(is_at)
}

/// Returns the pictures of a request in any format, in order, each with the media type that it is declared to have.
pub fn files_in(value: &Value) -> Vec<(Option<&str>, Blob)> {
    let file = |base64: &str| Blob::from_base64(base64).expect("bare base64");
    if let Some(images) = value["images"].as_array() {
        return images.iter().map(|image| (None, file(image.as_str().unwrap()))).collect();
    }
    if value["type"] == "base64" {
        return vec![(value["media_type"].as_str(), file(value["data"].as_str().unwrap()))];
    }
    match value {
        Value::Array(items) => items.iter().flat_map(files_in).collect(),
        Value::Object(members) => members.values().flat_map(files_in).collect(),
        _ => {
            let parts = value.as_str().and_then(|text| text.strip_prefix("data:")?.split_once(";base64,"));
            Vec::from_iter(parts.map(|(media_type, data)| (Some(media_type), file(data))))
        }
    }
}

/// Returns the first pixel of each picture in a request.
pub fn colours_in(chat: &Value) -> Vec<Colour> {
    let first_pixel = |file: &[u8]| image::load_from_memory(file).unwrap().into_rgb8().get_pixel(0, 0).0;
    files_in(chat).iter().map(|(_, file)| first_pixel(file)).collect()
}

pub fn decode_png(png: &[u8]) -> Image {
    let mut reader = png::Decoder::new(Cursor::new(png)).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let facts = reader.next_frame(&mut bytes).unwrap();
    let pixels =
        bytes.chunks(facts.color_type.samples()).map(|pixel| u32::from_be_bytes([0, pixel[0], pixel[1], pixel[2]]));
    Image { width: facts.width as usize, pixels: pixels.collect() }
}
