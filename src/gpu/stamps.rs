//! The pixels of cells that have been drawn before, for a mirror to copy.
//!
//! A software adapter takes longer to wake its threads than we take for all the rest of a keystroke.

use std::ops::Range;

use foldhash::HashMap;

use super::damage::{Damage, REACH};
use super::geometry::{CellMetrics, Geometry};
use super::glyphs::Glyphs;
use super::shaper::Text;
use crate::ui::grid::{Cell, Pane, Symbol};

const MOST_PIXELS: usize = 1 << 19;

#[derive(Default)]
pub struct Stamps {
    metrics: Option<CellMetrics>,
    pixels: HashMap<Cell, Box<[u32]>>,
    /// Whether the ink of each stays within its cell.
    contained: HashMap<Text, bool>,
}

/// A frame, and the pixels that are to show it.
pub struct Sheet<'a> {
    pub panes: &'a [Pane],
    pub glyphs: &'a mut Glyphs,
    pub geometry: Geometry,
    pub pixels: &'a mut [u32],
}

impl Sheet<'_> {
    /// Where each row of a cell's pixels is.
    fn places(&self, column: usize, row: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let (area, width) = (self.geometry.pixels(column..column + 1, row..row + 1), self.geometry.size[0] as i32);
        (area.top..area.bottom).map(move |y| (y * width + area.left) as usize..(y * width + area.right) as usize)
    }
}

impl Stamps {
    /// Repairs the rows for which it has every cell, and returns the others.
    pub fn apply(&mut self, damage: &Damage, sheet: &mut Sheet) -> Damage {
        self.make_room(sheet.geometry.cell);
        let mut rest = Damage::default();
        for (row, columns) in damage.rows() {
            let is_done = columns.clone().all(|column| {
                let Some(stamp) = self.lone_cell(sheet, column, row).and_then(|cell| self.pixels.get(cell)) else {
                    return false;
                };
                for (place, pixels) in sheet.places(column, row).zip(stamp.chunks(sheet.geometry.cell.width as usize)) {
                    sheet.pixels[place].copy_from_slice(pixels);
                }
                true
            });
            rest.add(row, if is_done { 0..0 } else { columns });
        }
        rest
    }

    /// Keeps what has just been `drawn`.
    pub fn take(&mut self, drawn: &Damage, sheet: &mut Sheet) {
        for (row, columns) in drawn.rows() {
            self.make_room(sheet.geometry.cell);
            for column in columns {
                if let Some(cell) = self.lone_cell(sheet, column, row).filter(|cell| !self.pixels.contains_key(cell)) {
                    let pixels = sheet.places(column, row).flat_map(|place| &sheet.pixels[place]).copied().collect();
                    self.pixels.insert(cell.clone(), pixels);
                }
            }
        }
    }

    fn make_room(&mut self, metrics: CellMetrics) {
        let is_full = self.pixels.len() * (metrics.width * metrics.height) as usize > MOST_PIXELS;
        if is_full || self.metrics != Some(metrics) {
            *self = Self { metrics: Some(metrics), ..Self::default() };
        }
    }

    /// The cell at a place of the window, if nothing else decides its pixels.
    fn lone_cell<'a>(&mut self, sheet: &mut Sheet<'a>, column: usize, row: usize) -> Option<&'a Cell> {
        let holds =
            |pane: &&Pane| pane.clip.columns().contains(&column) && (pane.clip.y..pane.clip.bottom()).contains(&row);
        let pane = sheet.panes.iter().rfind(holds).filter(|pane| pane.scroll == 0)?;
        let (cells, index) = (&pane.rows[row - pane.clip.y].cells, column - pane.clip.x);
        let near = &cells[index.saturating_sub(REACH)..cells.len().min(index + 1 + REACH)];
        let is_lone = pane.rows[row - pane.clip.y].runs.is_empty()
            && near.iter().all(|cell| self.is_contained(cell, sheet.glyphs));
        is_lone.then(|| &cells[index])
    }

    fn is_contained(&mut self, cell: &Cell, glyphs: &mut Glyphs) -> bool {
        match cell.symbol {
            Symbol::Char(' ') => true,
            Symbol::Char(_) if !cell.wide => {
                let text = Text { symbol: cell.symbol.clone(), face: cell.face, cells: 1 };
                self.contained.get(&text).copied().unwrap_or_else(|| {
                    let known = glyphs.stays_within(&text, self.metrics.map_or(0, |metrics| metrics.width));
                    self.contained.extend(known.map(|is_contained| (text, is_contained)));
                    known.unwrap_or(false)
                })
            }
            _ => false,
        }
    }
}
