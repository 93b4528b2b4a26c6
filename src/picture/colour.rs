//! Converts a picture that is tagged with another colour space to sRGB.

use std::io::Cursor;

use moxcms::{ColorProfile, DataColorSpace, Layout, RenderingIntent, Transform8BitExecutor, TransformOptions};

/// The code points of ITU-T H.273 for Display P3: its primaries, and the transfer function of sRGB.
const DISPLAY_P3: (u8, u8) = (12, 13);
const PIXELS_AT_ONCE: usize = 4096;

/// Returns the profile of a picture. In a PNG, code points outrank an ICC profile.
pub fn profile_of(file: &[u8], icc: Option<&[u8]>) -> Option<ColorProfile> {
    let png = png::Decoder::new(Cursor::new(file)).read_info().ok();
    let code_points = png.and_then(|png| png.info().coding_independent_code_points);
    if code_points.is_some_and(|points| (points.color_primaries, points.transfer_function) == DISPLAY_P3) {
        return Some(ColorProfile::new_display_p3());
    }
    // Browsers too show a picture with an unusable profile as if it had none.
    ColorProfile::new_from_slice(icc?).ok().filter(|profile| profile.color_space == DataColorSpace::Rgb)
}

/// Converts RGBA pixels from `profile` to sRGB. If that is a profile of sRGB, they stay as they are.
pub fn convert(pixels: &mut [u8], profile: &ColorProfile) {
    let options = TransformOptions {
        rendering_intent: RenderingIntent::RelativeColorimetric,
        // Fixed point is off by several steps in dark, saturated colours.
        prefer_fixed_point: false,
        ..TransformOptions::default()
    };
    let transform = profile.create_transform_8bit(Layout::Rgba, &ColorProfile::new_srgb(), Layout::Rgba, options);
    let Some(transform) = transform.ok().filter(|transform| !only_rounds(&**transform)) else { return };
    let mut source = Vec::new();
    for run in pixels.chunks_mut(4 * PIXELS_AT_ONCE) {
        (*run).clone_into(&mut source);
        // It fails only on slices of different lengths.
        let _ = transform.transform(&source, run);
    }
}

/// Returns whether a transform changes no colour by more than rounding would. Many profiles describe sRGB, each with
/// slightly different numbers.
fn only_rounds(transform: &Transform8BitExecutor) -> bool {
    // At the gamut's edge the curve is so steep that even those differences show.
    const LEVELS: [u8; 5] = [48, 96, 144, 192, 240];
    let colours = LEVELS.into_iter().flat_map(|red| LEVELS.map(|green| LEVELS.map(|blue| [red, green, blue, 255])));
    let probe: Vec<u8> = colours.flatten().chain([[8, 8, 8, 255], [24, 24, 24, 255]]).flatten().collect();
    let mut result = probe.clone();
    let _ = transform.transform(&probe, &mut result);
    probe.iter().zip(result).all(|(before, after)| before.abs_diff(after) <= 1)
}
