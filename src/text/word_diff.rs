//! The words in which lines differ from those that replace them.

use std::cmp::Ordering;
use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag};
use unicode_segmentation::UnicodeSegmentation;

/// Longer lines are not compared word by word.
const MAX_COMPARED_BYTES: usize = 400;

/// Some ranges of bytes for each line of one side.
type Changes = Vec<Vec<Range<usize>>>;

/// Pairs the lines by similarity, and returns the bytes in which each old and each new line differs from its partner.
pub fn changed_words(old: &[&str], new: &[&str]) -> [Changes; 2] {
    let mut changed = [vec![Vec::new(); old.len()], vec![Vec::new(); new.len()]];
    for (old_index, new_index) in pairs(old, new) {
        if let Some([removed, added]) = compare(old[old_index], new[new_index]) {
            changed[0][old_index] = removed;
            changed[1][new_index] = added;
        }
    }
    changed
}

/// Returns the pairs of lines that are most alike in all, among those that keep both sides in order.
fn pairs(old: &[&str], new: &[&str]) -> Vec<(usize, usize)> {
    let [old, new] = [old, new].map(|lines| lines.iter().map(|line| sorted_words(line)).collect::<Vec<_>>());
    // This is the table of a longest common subsequence, with similarity in the place of equality.
    let mut best = vec![vec![0; new.len() + 1]; old.len() + 1];
    for row in (0..old.len()).rev() {
        for column in (0..new.len()).rev() {
            let paired = similarity(&old[row], &new[column]) + best[row + 1][column + 1];
            best[row][column] = paired.max(best[row + 1][column]).max(best[row][column + 1]);
        }
    }
    let mut pairs = Vec::new();
    let mut row = 0;
    let mut column = 0;
    while row < old.len() && column < new.len() {
        let similarity = similarity(&old[row], &new[column]);
        if similarity > 0 && best[row][column] == similarity + best[row + 1][column + 1] {
            pairs.push((row, column));
            row += 1;
            column += 1;
        } else if best[row][column] == best[row + 1][column] {
            row += 1;
        } else {
            column += 1;
        }
    }
    pairs
}

/// Splits a line as Unicode does, and also at the marks that prose has inside a word, as in `self.size` and `a:b`.
fn words_of(line: &str) -> impl Iterator<Item = &str> {
    let is_mark = |character| matches!(character, '.' | ',' | ':' | ';' | '\'');
    let pieces = line.split_word_bounds().flat_map(move |word| word.split_inclusive(is_mark));
    pieces
        .flat_map(move |piece| <[_; 2]>::from(piece.split_at(piece.trim_end_matches(is_mark).len())))
        .filter(|word| !word.is_empty())
}

fn sorted_words(line: &str) -> Vec<&str> {
    let compared = if line.len() > MAX_COMPARED_BYTES { "" } else { line };
    let mut words: Vec<_> = words_of(compared).filter(|word| !word.trim().is_empty()).collect();
    words.sort_unstable();
    words
}

/// Returns the share of their bytes that two sorted lists of words have in common, in thousandths.
fn similarity(mut old: &[&str], mut new: &[&str]) -> usize {
    let total: usize = old.iter().chain(new).map(|word| word.len()).sum();
    let mut shared = 0;
    while let (Some(old_word), Some(new_word)) = (old.first(), new.first()) {
        let order = old_word.cmp(new_word);
        shared += if order == Ordering::Equal { 2 * old_word.len() } else { 0 };
        old = &old[usize::from(order.is_le())..];
        new = &new[usize::from(order.is_ge())..];
    }
    1000 * shared / total.max(1)
}

/// Returns the bytes in which two lines differ, or `None` if the line was rewritten, and emphasis would only be noise.
fn compare(old: &str, new: &str) -> Option<[Vec<Range<usize>>; 2]> {
    let [old_words, new_words] = [old, new].map(|text| words_of(text).collect::<Vec<_>>());
    let steps = similar::capture_diff_slices(Algorithm::Myers, &old_words, &new_words);
    let bytes = |words: &[&str], indices: Range<usize>| {
        let offset = |index: usize| words[..index].iter().map(|word| word.len()).sum::<usize>();
        offset(indices.start)..offset(indices.end)
    };
    let (kept, differing): (Vec<_>, Vec<_>) = steps.into_iter().partition(|step| step.tag() == DiffTag::Equal);
    let kept: usize = kept.iter().map(|step| old[bytes(&old_words, step.old_range())].trim().len()).sum();
    let emphasised = |words: &[&str], side: fn(&DiffOp) -> Range<usize>| {
        let changed = differing.iter().map(side).filter(|indices| !indices.is_empty());
        changed.map(|indices| bytes(words, indices)).collect()
    };
    (3 * kept >= old.trim().len().min(new.trim().len()))
        .then(|| [emphasised(&old_words, DiffOp::old_range), emphasised(&new_words, DiffOp::new_range)])
}
