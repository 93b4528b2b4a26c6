//! What counts as a word, for the cursor and for a double click alike.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::width::cluster_width;

/// Returns whether a cluster is part of a word. Emoji and ideographs count too.
pub fn is_word(cluster: &str) -> bool {
    cluster.starts_with(|first: char| first.is_alphanumeric() || first == '_')
        || (cluster_width(cluster) == 2 && cluster != "\t")
}

/// Returns the word that holds the cluster at `byte`, or else that cluster alone.
pub fn word_at(text: &str, byte: usize) -> Range<usize> {
    let byte = text.floor_char_boundary(byte);
    let (before, after) = text.split_at(byte);
    match after.graphemes(true).next() {
        Some(cluster) if is_word(cluster) => {
            let length = |clusters: &mut dyn Iterator<Item = &str>| {
                clusters.take_while(|cluster| is_word(cluster)).map(str::len).sum::<usize>()
            };
            byte - length(&mut before.graphemes(true).rev())..byte + length(&mut after.graphemes(true))
        }
        cluster => byte..byte + cluster.map_or(0, str::len),
    }
}
