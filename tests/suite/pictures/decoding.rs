//! From a file's bytes to pixels, and to what a model is sent.

use image::codecs::gif::GifEncoder;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::codecs::webp::WebPEncoder;
use image::{DynamicImage, ImageEncoder, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage};
use moxcms::ColorProfile;
use zcoder_gui::picture::{self, Bitmap, Error, decode, dimensions, prepare};

use crate::support::pictures::*;

const FORMATS: [ImageFormat; 4] = [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP, ImageFormat::Gif];

fn colour_at(bitmap: &Bitmap, x: usize, y: u32) -> Colour {
    let [colour @ .., _] = bitmap.row(y)[x];
    colour
}

fn colours(bitmap: &Bitmap) -> Vec<u8> {
    (0..bitmap.size()[1]).flat_map(|y| bitmap.row(y)).flat_map(|[colour @ .., _]| *colour).collect()
}

#[track_caller]
fn assert_near(found: Colour, expected: Colour, tolerance: u8) {
    let is_near = found.iter().zip(expected).all(|(found, expected)| found.abs_diff(expected) <= tolerance);
    assert!(is_near, "{found:?} is not {expected:?}");
}

/// Encodes a picture with a colour profile and Exif data, either of which may be empty.
fn tagged(image: &RgbImage, format: ImageFormat, profile: &[u8], exif: &[u8]) -> Vec<u8> {
    fn write(mut encoder: impl ImageEncoder, image: &RgbImage, profile: &[u8], exif: &[u8]) {
        encoder.set_icc_profile(profile.to_owned()).unwrap();
        encoder.set_exif_metadata(exif.to_owned()).unwrap();
        image.write_with_encoder(encoder).unwrap();
    }
    let mut file = Vec::new();
    match format {
        ImageFormat::Png => write(PngEncoder::new(&mut file), image, profile, exif),
        ImageFormat::Jpeg => write(JpegEncoder::new_with_quality(&mut file, 100), image, profile, exif),
        _ => write(WebPEncoder::new_lossless(&mut file), image, profile, exif),
    }
    file
}

/// Returns Exif data with one tag, the orientation, and some words that must not be passed on.
fn exif(orientation: u8) -> Vec<u8> {
    [b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0", &[orientation][..], b"\0\0\0\0\0\0Taken at home"].concat()
}

#[test]
fn each_format_is_read_and_the_lossless_ones_byte_for_byte() {
    for format in [ImageFormat::Png, ImageFormat::WebP] {
        assert_eq!(colours(&decode(&encoded(every_value(), format)).unwrap()), every_value().into_raw());
    }
    for format in FORMATS {
        let bitmap = decode(&encoded(RgbImage::from_pixel(31, 7, Rgb(RED)), format)).unwrap();
        assert_eq!(bitmap.size(), [31, 7]);
        assert_near(colour_at(&bitmap, 30, 6), RED, 2);
    }
    let deep = encoded(DynamicImage::from(every_value()).into_rgb16(), ImageFormat::Png);
    assert_eq!(colours(&decode(&deep).unwrap()), every_value().into_raw());
}

#[test]
fn an_animation_gives_its_first_frame() {
    let frame = |[red, green, blue]: Colour| RgbaImage::from_pixel(9, 9, Rgba([red, green, blue, 255]));
    let mut file = Vec::new();
    GifEncoder::new(&mut file).encode_frames([RED, BLUE].map(frame).map(image::Frame::new)).unwrap();
    assert_eq!(colour_at(&decode(&prepare(&file).unwrap().file).unwrap(), 4, 4), RED);
}

#[test]
fn a_photograph_is_turned_upright_and_the_model_gets_nothing_but_its_pixels() {
    let stored = RgbImage::from_fn(64, 32, |x, y| Rgb(if x < 16 && y < 16 { RED } else { BLUE }));
    // For each orientation of Exif, this is where the stored top left corner ends up.
    let corners = [(0, 0), (63, 0), (63, 31), (0, 31), (0, 0), (31, 0), (31, 63), (0, 63)];
    for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP] {
        for (orientation, (x, y)) in (1..).zip(corners) {
            let file = tagged(&stored, format, &[], &exif(orientation));
            let size = if orientation < 5 { [64, 32] } else { [32, 64] };
            let prepared = prepare(&file).unwrap();
            assert_eq!((dimensions(&file), prepared.size), (Ok(size), size));
            assert_near(colour_at(&decode(&prepared.file).unwrap(), x, y), RED, 4);
            let has_metadata = |file: &[u8]| file.windows(7).any(|bytes| bytes == b"at home");
            assert_eq!((has_metadata(&file), has_metadata(&prepared.file)), (true, false));
        }
    }
}

/// Converts a colour with the matrix that CSS Color 4 implies, and clips it.
fn srgb_of_display_p3(colour: Colour) -> Colour {
    const MATRIX: [[f64; 3]; 3] =
        [[1.224940, -0.224940, 0.0], [-0.042057, 1.042057, 0.0], [-0.019638, -0.078636, 1.098274]];
    let to_linear = |value: f64| if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) };
    let to_gamma = |value: f64| if value <= 0.0031308 { value * 12.92 } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 };
    let linear = colour.map(|value| to_linear(f64::from(value) / 255.0));
    let mixed = MATRIX.map(|row| row.iter().zip(linear).map(|(weight, value)| weight * value).sum::<f64>());
    mixed.map(|value| (255.0 * to_gamma(value.clamp(0.0, 1.0))).round() as u8)
}

#[test]
fn display_p3_is_converted_and_a_profile_of_srgb_changes_no_byte() {
    let display_p3 = ColorProfile::new_display_p3().encode().unwrap();
    for colour in [[234, 51, 35], [200, 100, 50], [117, 251, 76], [90, 120, 200], [128; 3], [255; 3], [0, 255, 0]] {
        let image = RgbImage::from_pixel(16, 16, Rgb(colour));
        for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP] {
            let stored = colour_at(&decode(&tagged(&image, format, &[], &[])).unwrap(), 8, 8);
            let shown = colour_at(&decode(&tagged(&image, format, &display_p3, &[])).unwrap(), 8, 8);
            assert_near(shown, srgb_of_display_p3(stored), 1);
        }
    }
    for profile in [ColorProfile::new_srgb().encode().unwrap(), b"no profile at all".to_vec()] {
        let file = tagged(&every_value(), ImageFormat::Png, &profile, &[]);
        assert_eq!(colours(&decode(&file).unwrap()), every_value().into_raw());
    }
}

#[test]
fn a_large_or_noisy_picture_is_brought_within_every_services_limits() {
    let wide = prepare(&plain_png([5000, 500], GREEN)).unwrap();
    assert_eq!((wide.size, colour_at(&decode(&wide.file).unwrap(), 1999, 199)), ([2000, 200], GREEN));
    assert_eq!(prepare(&plain_png([1, 9000], GREEN)).unwrap().size, [1, 2000]);

    let mut noise = RgbImage::new(1200, 1200);
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let prepared = prepare(&encoded(noise, ImageFormat::Png)).unwrap();
    assert_eq!(picture::media_type(&prepared.file), Some("image/jpeg"));
    assert!(prepared.file.len() <= picture::MAX_MODEL_BYTES);
}

#[test]
fn lines_on_nothing_stay_visible_to_the_model() {
    for (ink, paper) in [(0, 255), (255, 0)] {
        let drawing = RgbaImage::from_fn(8, 8, |x, _| Rgba([ink, ink, ink, if x == 0 { 255 } else { 0 }]));
        let sent = decode(&prepare(&encoded(drawing, ImageFormat::Png)).unwrap().file).unwrap();
        assert_eq!(sent.row(0)[..2], [[ink, ink, ink, 255], [paper, paper, paper, 255]]);
    }
}

#[test]
fn an_enormous_or_a_cut_off_picture_is_refused_with_its_cause() {
    let mut header_only = Vec::new();
    let mut writer = png::Encoder::new(&mut header_only, 30_000, 20_000).write_header().unwrap();
    writer.write_chunk(png::chunk::IDAT, &[0; 8]).unwrap();
    drop(writer);
    assert_eq!(
        decode(&header_only).unwrap_err(),
        Error::TooManyPixels { width: 30_000, height: 20_000, limit: 50_000_000 }
    );

    let mut deep = Vec::new();
    let mut encoder = png::Encoder::new(&mut deep, 5_000, 5_001);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_depth(png::BitDepth::Sixteen);
    encoder.write_header().unwrap().write_chunk(png::chunk::IDAT, &[0; 8]).unwrap();
    assert_eq!(decode(&deep).unwrap_err(), Error::TooManyPixels { width: 5_000, height: 5_001, limit: 25_000_000 });

    let mut padded = plain_png([2, 2], RED);
    padded.resize(picture::MAX_FILE_BYTES + 1, 0);
    assert_eq!(decode(&padded).unwrap_err(), Error::TooManyBytes);
    assert_eq!(decode(b"<svg/>").unwrap_err(), Error::UnknownFormat);
    for format in FORMATS {
        let file = encoded(every_value(), format);
        let result = decode(&file[..file.len() * 2 / 3]);
        assert!(matches!(result, Err(Error::Damaged(_))), "{format:?}: {result:?}");
    }
}

#[test]
fn a_file_with_changed_bytes_gives_the_size_that_it_states_or_an_error() {
    let image = RgbImage::from_fn(24, 16, |x, y| Rgb([x * 9, y * 9, x * y].map(|value| value as u8)));
    let profile = ColorProfile::new_display_p3().encode().unwrap();
    let mut samples = Vec::from(FORMATS.map(|format| encoded(image.clone(), format)));
    samples.extend(FORMATS[..3].iter().map(|format| tagged(&image, *format, &profile, &exif(6))));
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..2000 {
        let mut file = samples[round % samples.len()].clone();
        for _ in 0..random.usize(1..4) {
            let place = random.usize(..file.len());
            file[place] = [0, 255, random.u8(..)][random.usize(..3)];
        }
        // A large size that a changed header states would only make this slow.
        let Ok(size @ [..=256, ..=256]) = dimensions(&file) else { continue };
        assert!(decode(&file).ok().is_none_or(|bitmap| bitmap.size() == size), "round {round}");
    }
}
