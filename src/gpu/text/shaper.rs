//! Shapes each cluster once and fits it to its cells.
//!
//! A row shaped as a whole drifts off the grid, so every cluster has a buffer of its own. What the
//! bundled font lacks goes to a thread that may wait for the disk, and is blank until it is back.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;
use std::sync::mpsc::{self, Receiver, Sender};

use cosmic_text::fontdb::Database;
use cosmic_text::{Attrs, Buffer, Family, FontSystem, Metrics, Scroll, Shaping, Style, SwashCache, Weight, Wrap};
use foldhash::HashMap;

use super::fonts;
use super::narrowed_word::NarrowedWord;
use crate::gpu::Typeface;
use crate::gpu::geometry::CellMetrics;
use crate::ui::canvas::grid::{Face, INDIC};
use crate::util::Waker;

const MAX_SHAPES: usize = 16384;
/// The fallback thread shapes so many more texts before it wakes the window, if they are waiting.
const MAX_JOBS_PER_WAKE: usize = 256;
/// How many cells a symbol before a blank may fill. The rest keeps it apart from the next word.
const WIDE_SYMBOL_CELLS: f32 = 1.9;

/// The characters of a cluster or a word. A single one needs no allocation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Letters<'a> {
    One(char),
    Several(Cow<'a, str>),
}

/// A cluster or a word with its face and width: all that decides how it is shaped.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Text<'a> {
    pub letters: Letters<'a>,
    pub face: Face,
    pub cells: usize,
    /// Whether a symbol that is too wide may take the next cell too, in place of being shrunk.
    pub has_room_after: bool,
}

impl Text<'_> {
    pub fn owned(&self) -> Text<'static> {
        let letters = match &self.letters {
            Letters::One(letter) => Letters::One(*letter),
            Letters::Several(letters) => Letters::Several(letters.to_string().into()),
        };
        Text { letters, face: self.face, cells: self.cells, has_room_after: self.has_room_after }
    }

    fn string(&self) -> String {
        match &self.letters {
            Letters::One(letter) => letter.to_string(),
            Letters::Several(letters) => letters.to_string(),
        }
    }
}

/// Shaped glyphs, with the offset and scale that fit them to their cells.
pub struct Shaped {
    pub buffer: Buffer,
    /// The buffer's offset from the top left of the first cell, in whole pixels.
    pub offset: [f32; 2],
    pub scale: f32,
    /// How far the ink reaches from the left of the first cell, once that has been measured.
    pub ink: OnceCell<Option<Range<i32>>>,
}

/// A text that is ready to draw, as glyphs or as one mask.
pub enum Shape {
    Glyphs(Box<Shaped>),
    Narrowed(NarrowedWord),
}

impl Shape {
    fn new(shaped: Shaped, text: &Text, cell: CellMetrics, fonts: &mut FontSystem, swash: &mut SwashCache) -> Self {
        if shaped.scale < 1.0
            && text.string().starts_with(|first| INDIC.contains(&first))
            && let Some(word) = NarrowedWord::of(&shaped, text.cells, cell, fonts, swash)
        {
            return Self::Narrowed(word);
        }
        Self::Glyphs(shaped.into())
    }
}

/// What the fallback thread sends back.
enum FallbackResult {
    /// The system's fonts, which come before any shape that uses them.
    Fonts(Database),
    Shape(Text<'static>, CellMetrics, Shape),
}

/// The cache of shaped texts, with the thread that finds fallback fonts.
pub struct Shaper {
    /// How many clusters have been shaped so far.
    pub clusters_shaped: usize,
    /// The typeface alone, so that shaping here never searches the disk.
    fonts: FontSystem,
    swash: SwashCache,
    family: String,
    /// Each text's index in `shapes`, or `None` while the fallback thread has it.
    indices: HashMap<Text<'static>, Option<usize>>,
    pub shapes: Vec<Shape>,
    /// Whether there were too many shapes at the last frame. It lags so that a screen with more than are kept still
    /// gets drawn, part by part.
    is_full: bool,
    metrics: CellMetrics,
    waker: Waker,
    fallback: Option<FallbackThread>,
}

/// The channels to the thread that shapes with the system's fonts.
struct FallbackThread {
    jobs: Sender<(Text<'static>, CellMetrics)>,
    results: Receiver<FallbackResult>,
}

impl Shaper {
    pub fn new(typeface: &Typeface, waker: Waker) -> Self {
        Self {
            clusters_shaped: 0,
            fonts: typeface.fonts(),
            family: typeface.family.clone(),
            swash: SwashCache::new(),
            indices: HashMap::default(),
            shapes: Vec::new(),
            is_full: false,
            metrics: typeface.cell(1.0),
            waker,
            fallback: None,
        }
    }

    /// Starts a frame, and returns whether the shapes have been forgotten, for a new cell size or a full cache.
    pub fn begin_frame(&mut self, metrics: CellMetrics) -> bool {
        let is_resized = std::mem::replace(&mut self.metrics, metrics) != metrics;
        let forgets = is_resized || self.is_full;
        if forgets {
            // What the fallback thread has yet to bring is not asked for again.
            self.indices.retain(|_, index| index.is_none() && !is_resized);
            self.shapes.clear();
        }
        self.is_full = self.shapes.len() > MAX_SHAPES;
        forgets
    }

    /// Returns a text's index in [`shapes`](Self::shapes), or `None` while it waits for its font.
    pub fn find(&mut self, text: &Text) -> Option<usize> {
        self.indices.get(text).copied().unwrap_or_else(|| self.add(text))
    }

    #[cold]
    fn add(&mut self, text: &Text) -> Option<usize> {
        let index = match self.shape_in_typeface(text) {
            Some(shaped) => {
                self.shapes.push(Shape::new(shaped, text, self.metrics, &mut self.fonts, &mut self.swash));
                Some(self.shapes.len() - 1)
            }
            None => {
                let start = || FallbackThread::start(self.fonts.db().clone(), self.waker.clone());
                // Without the thread, the cluster stays blank.
                let _ = self.fallback.get_or_insert_with(start).jobs.send((text.owned(), self.metrics));
                None
            }
        };
        self.indices.insert(text.owned(), index);
        self.clusters_shaped += 1;
        index
    }

    /// Shapes a text in the grid's own typeface. Returns `None` for an emoji, and if the typeface lacks a glyph.
    fn shape_in_typeface(&mut self, text: &Text) -> Option<Shaped> {
        if fonts::is_emoji(&text.string(), text.cells) {
            return None;
        }
        let shaped = shape(&mut self.fonts, text, &self.family, self.metrics, self.family != fonts::BUNDLED_FAMILY);
        let has_every_glyph = shaped.buffer.layout_runs().flat_map(|run| run.glyphs).all(|glyph| glyph.glyph_id != 0);
        has_every_glyph.then_some(shaped)
    }

    /// Takes in what the fallback thread has found, and returns whether there was anything.
    /// `system_fonts` is for rasterising its shapes.
    pub fn collect(&mut self, system_fonts: &mut FontSystem) -> bool {
        let mut found = false;
        for result in self.fallback.iter().flat_map(|fallback| fallback.results.try_iter()) {
            match result {
                FallbackResult::Fonts(database) => *system_fonts.db_mut() = database,
                FallbackResult::Shape(text, metrics, shape) if metrics == self.metrics => {
                    self.indices.insert(text, Some(self.shapes.len()));
                    self.shapes.push(shape);
                }
                FallbackResult::Shape(..) => {}
            }
            found = true;
        }
        found
    }
}

impl FallbackThread {
    /// Starts the thread, which scans the system's fonts. Only a session that shows text that needs them pays for that.
    fn start(bundled: Database, waker: Waker) -> Self {
        let (jobs, queue) = mpsc::channel::<(Text, CellMetrics)>();
        let (found, results) = mpsc::channel();
        let work = move || {
            let mut system = fonts::with_system_fonts(bundled);
            let mut swash = SwashCache::new();
            let emoji = fonts::emoji_family(system.db());
            let arabic = fonts::arabic_family(system.db());
            found.send(FallbackResult::Fonts(system.db().clone())).ok()?;
            loop {
                let first = queue.recv().ok()?;
                let waiting = queue.try_iter().take(MAX_JOBS_PER_WAKE);
                for (text, metrics) in std::iter::once(first).chain(waiting) {
                    let shaped = if fonts::is_emoji(&text.string(), text.cells) {
                        shape(&mut system, &Text { face: Face::default(), ..text.clone() }, emoji, metrics, true)
                    } else {
                        let family = if fonts::is_arabic(&text.string()) { arabic } else { fonts::BUNDLED_FAMILY };
                        shape(&mut system, &text, family, metrics, true)
                    };
                    let shape = Shape::new(shaped, &text, metrics, &mut system, &mut swash);
                    found.send(FallbackResult::Shape(text, metrics, shape)).ok()?;
                }
                waker();
            }
        };
        let _ = std::thread::Builder::new().name("fonts".to_owned()).spawn::<_, Option<()>>(work);
        Self { jobs, results }
    }
}

/// Shapes a text and centres it in its cells. `shrink` scales down what is too wide; the bundled font overflows only by
/// rounding.
fn shape(fonts: &mut FontSystem, text: &Text, family: &str, metrics: CellMetrics, shrink: bool) -> Shaped {
    let weight = if text.face.bold { Weight::BOLD } else { Weight::NORMAL };
    let style = if text.face.italic { Style::Italic } else { Style::Normal };
    // The line is tall so that glyphon never culls it when only a sliver of its row is drawn.
    let mut buffer = Buffer::new_empty(Metrics::new(metrics.font_size as f32, 4.0 * metrics.height as f32));
    buffer.set_wrap(Wrap::None);
    let letters = text.string();
    let attributes = Attrs::new().family(Family::Name(family)).weight(weight).style(style);
    let mut lay_out = |attributes: &Attrs| {
        buffer.set_text(&letters, attributes, Shaping::Advanced, None);
        buffer.shape_until_scroll(fonts, false);
        buffer.layout_runs().next().map_or(0.0, |line| line.line_w)
    };
    let room = (text.cells as i32 * metrics.width) as f32;
    let natural_width = lay_out(&attributes);
    // A cell's width is rounded, so the signs of a ligature have to be spaced to stay in theirs.
    if text.cells > 1 && letters.is_ascii() {
        let spacing = (room - natural_width) / text.cells as f32 / metrics.font_size as f32;
        lay_out(&attributes.letter_spacing(spacing));
    }
    // A mark's height is rounded towards zero, so the buffer's top must not lie above the window.
    // The top is therefore moved to the baseline.
    let vertical = buffer.layout_runs().next().map_or(0.0, |line| line.line_y.floor());
    buffer.set_scroll(Scroll { vertical, ..Scroll::default() });

    let line = buffer.layout_runs().next();
    let (width, baseline) = line.as_ref().map_or((0.0, 0.0), |line| (line.line_w, line.line_y));
    let left = line.and_then(|line| line.glyphs.iter().map(|glyph| glyph.x).reduce(f32::min)).unwrap_or(0.0);
    let widest = if text.has_room_after { room * WIDE_SYMBOL_CELLS } else { room };
    let scale = if shrink && width > widest { widest / width } else { 1.0 };
    let margin = (room - width * scale) / 2.0;
    // A symbol that takes the blank after it must leave the cell before it alone.
    let margin = if text.has_room_after && shrink { margin.max(0.0) } else { margin };
    let offset = [(margin - left * scale).round(), metrics.baseline as f32 - (baseline * scale).round()];
    Shaped { buffer, offset, scale, ink: OnceCell::new() }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn more_shapes_than_are_kept_last_for_a_frame_and_none_is_asked_for_twice_while_it_waits() {
        let typeface = Typeface::default();
        let mut shaper = Shaper::new(&typeface, Arc::new(|| ()));
        let metrics = typeface.cell(1.0);
        let text =
            |letter, cells| Text { letters: Letters::One(letter), face: Face::default(), cells, has_room_after: false };
        assert_eq!(shaper.find(&text('א', 1)), None);
        assert!((1..=MAX_SHAPES).all(|cells| shaper.find(&text('a', cells)).is_some()));
        assert_eq!([(); 2].map(|()| shaper.begin_frame(metrics)), [false; 2]);
        shaper.find(&text('b', 1));
        assert_eq!([(); 3].map(|()| shaper.begin_frame(metrics)), [false, true, false]);

        let before = shaper.clusters_shaped;
        assert_eq!((shaper.find(&text('א', 1)), shaper.clusters_shaped), (None, before));
        assert!(shaper.begin_frame(typeface.cell(2.0)));
        assert_eq!((shaper.find(&text('א', 1)), shaper.clusters_shaped), (None, before + 1));
    }
}
