//! Writes pictures of the window as an animated PNG, in which each frame holds only what has changed.

use std::cell::RefCell;
use std::io::{self, Write};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use crate::ui::canvas::grid::Image;

/// The bytes of the file so far, which can be measured while the encoder has them.
#[derive(Clone, Default)]
struct Output(Rc<RefCell<Vec<u8>>>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// An animated PNG that is being written. It keeps two pictures in memory, however many frames it has.
pub struct Animation {
    output: Output,
    writer: png::Writer<Output>,
    size: [u32; 2],
    frames: u32,
    /// What a viewer shows after the frames that are written.
    written: Option<Image>,
    /// The latest picture and how long it lasts. It is written once a different one follows.
    pending: Option<(Image, Duration)>,
}

impl Animation {
    /// Starts an animation with the picture that is shown by a viewer that does not animate.
    pub fn new(still: &Image) -> io::Result<Self> {
        let size = [still.width, still.pixels.len() / still.width].map(|side| side as u32);
        let output = Output::default();
        // The number of frames is known only at the end, when the header is written again.
        let mut writer = write_header(output.clone(), size, u32::MAX)?;
        writer.write_image_data(&still.pixels.iter().flat_map(|pixel| opaque(*pixel)).collect::<Vec<_>>())?;
        Ok(Self { output, writer, size, frames: 0, written: None, pending: None })
    }

    pub fn bytes_written(&self) -> usize {
        self.output.0.borrow().len()
    }

    /// Adds a picture that lasts for `time`. It has to be as large as the first.
    pub fn push(&mut self, picture: Image, time: Duration) -> io::Result<()> {
        if self.pending.as_ref().is_none_or(|(pending, _)| *pending != picture) {
            self.write_pending()?;
            self.pending = Some((picture, Duration::ZERO));
        }
        self.prolong(time);
        Ok(())
    }

    /// Makes the latest picture last longer.
    pub fn prolong(&mut self, time: Duration) {
        if let Some((_, length)) = &mut self.pending {
            *length += time;
        }
    }

    fn write_pending(&mut self) -> io::Result<()> {
        let Some((picture, time)) = self.pending.take() else { return Ok(()) };
        let earlier = self.written.as_ref();
        let has_changed = |index: usize| earlier.is_none_or(|earlier| earlier.pixels[index] != picture.pixels[index]);
        let [columns, rows] =
            earlier.map_or(self.size.map(|side| 0..side as usize), |earlier| changes(earlier, &picture));
        let mut data = Vec::with_capacity(4 * columns.len() * rows.len());
        for row in rows.clone() {
            for index in row * picture.width + columns.start..row * picture.width + columns.end {
                // What stays the same inside the rectangle is transparent, which takes next to no room.
                data.extend(if has_changed(index) { opaque(picture.pixels[index]) } else { [0; 4] });
            }
        }
        // The encoder checks a size against the last position, so that has to go first.
        self.writer.reset_frame_position()?;
        self.writer.set_frame_dimension(columns.len() as u32, rows.len() as u32)?;
        self.writer.set_frame_position(columns.start as u32, rows.start as u32)?;
        self.writer.set_blend_op(png::BlendOp::Over)?;
        self.writer.set_frame_delay(time.as_millis().try_into().unwrap_or(u16::MAX), 1000)?;
        self.writer.write_image_data(&data)?;
        self.frames += 1;
        self.written = Some(picture);
        Ok(())
    }

    /// Returns the file's bytes. Fails if no picture has been added.
    pub fn finish(mut self) -> io::Result<Vec<u8>> {
        self.write_pending()?;
        self.writer.finish()?;
        let header = Output::default();
        let _writer = write_header(header.clone(), self.size, self.frames)?;
        let header = header.0.take();
        let mut bytes = self.output.0.take();
        bytes[..header.len()].copy_from_slice(&header);
        Ok(bytes)
    }
}

/// Writes the header of an animation that repeats for ever. It is tagged sRGB, as a still picture is.
fn write_header(output: Output, [width, height]: [u32; 2], frames: u32) -> io::Result<png::Writer<Output>> {
    let mut encoder = png::Encoder::new(output, width, height);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_source_srgb(png::SrgbRenderingIntent::RelativeColorimetric);
    // Text repeats its glyphs exactly, which a filter would only hide from the compressor.
    encoder.set_filter(png::Filter::NoFilter);
    encoder.set_animated(frames, 0)?;
    encoder.set_sep_def_img(true)?;
    Ok(encoder.write_header()?)
}

fn opaque(pixel: u32) -> [u8; 4] {
    (pixel << 8 | 0xff).to_be_bytes()
}

/// Returns the columns and rows of the smallest rectangle that holds all that differs between two unequal pictures.
fn changes(earlier: &Image, later: &Image) -> [Range<usize>; 2] {
    let mut columns = Range { start: later.width, end: 0 };
    let mut rows = Range { start: usize::MAX, end: 0 };
    let pairs = earlier.pixels.chunks(later.width).zip(later.pixels.chunks(later.width));
    for (row, (old, new)) in pairs.enumerate().filter(|(_, (old, new))| old != new) {
        let differs = |column: &usize| old[*column] != new[*column];
        columns.start = (0..columns.start).find(differs).unwrap_or(columns.start);
        columns.end = (columns.end..later.width).rfind(differs).map_or(columns.end, |last| last + 1);
        rows = rows.start.min(row)..row + 1;
    }
    [columns, rows]
}
