//! Joins the cells whose letters a font has to see together: the words of Indic scripts, and ligatures.
//!
//! It is done to the finished frame, so the cursor, the selection and every layout still go by the cell.

use std::ops::Range;

use super::grid::{CLUSTER, COVERED, Cell, INDIC, RUN, Row, Run};

/// The signs of which programming fonts make ligatures.
const OPERATORS: &str = "=<>!-+*/\\|&:.~#?%^";
/// A longer row of signs is a ruler or a drawing.
const LIGATURE_CELLS: Range<usize> = 2..6;

/// What a cell can be a part of.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    IndicWord,
    Ligature,
}

fn kind_at(row: &Row, column: usize, has_ligatures: bool) -> Option<Kind> {
    let first = match row.cells[column].symbol {
        CLUSTER => row.cluster(column).chars().next()?,
        COVERED => return kind_at(row, column.checked_sub(1)?, false),
        symbol if has_ligatures && OPERATORS.contains(symbol) => return Some(Kind::Ligature),
        symbol => symbol,
    };
    INDIC.contains(&first).then_some(Kind::IndicWord)
}

/// Turns each Indic word of a row into a run, and each group of operators too if the row may have ligatures.
pub fn join(row: &mut Row, wants_ligatures: bool) {
    let has_ligatures = wants_ligatures && !row.is_verbatim;
    if !has_ligatures && !row.cells.iter().any(|cell| cell.symbol == CLUSTER || INDIC.contains(&cell.symbol)) {
        return;
    }
    let mut start = 0;
    while start < row.cells.len() {
        let Some(kind) = kind_at(row, start, has_ligatures) else {
            start += 1;
            continue;
        };
        let first = row.cells[start];
        // A ligature comes apart under the cursor, to show which sign would be deleted.
        let goes_on = |column: &usize| {
            let cell = row.cells[*column];
            kind_at(row, *column, has_ligatures) == Some(kind)
                && (cell.fg, cell.face) == (first.fg, first.face)
                && !(cell.cursor && kind == Kind::Ligature)
        };
        let end = start + 1 + (start + 1..row.cells.len()).take_while(goes_on).count();
        if kind == Kind::IndicWord || LIGATURE_CELLS.contains(&(end - start)) {
            make_run(row, start..end);
        }
        start = end;
    }
}

fn make_run(row: &mut Row, columns: Range<usize>) {
    let start = row.letters.len();
    for column in columns.clone() {
        let cell = row.cells[column];
        match cell.symbol {
            COVERED => {}
            CLUSTER => row.letters.extend_from_within(row.clusters[column].clone()),
            symbol => row.letters.push(symbol),
        }
        row.cells[column] = Cell { symbol: RUN, wide: false, ..cell };
    }
    row.runs.push(Run { columns, bytes: start..row.letters.len() });
}
