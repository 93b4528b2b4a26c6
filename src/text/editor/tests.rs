//! Tests of the editor: motion and deletion by clusters, wrapping and undo.

use super::Motion::*;
use super::*;

/// Checks that `edit` turns `before` into `after`. In both, `|` marks the cursor.
fn check(before: &str, edit: impl FnOnce(&mut Editor), after: &str) {
    let mut editor = Editor::default();
    editor.insert(&before.replace('|', ""));
    editor.place(before.find('|').unwrap(), false);
    edit(&mut editor);
    let mut text = editor.text().to_owned();
    text.insert(editor.cursor(), '|');
    assert_eq!(text, after);
}

#[test]
fn whole_clusters_are_crossed_and_deleted() {
    check("a👩‍👩‍👧|", |editor| editor.delete(Left), "a|");
    check("|e\u{301}x", |editor| editor.delete(Right), "|x");
    check("🇳🇴🇸🇪|", |editor| editor.move_cursor(Left, false), "🇳🇴|🇸🇪");
    check("one two.rs |", |editor| editor.delete(BlankLeft), "one |");
    check("one two.rs|", |editor| editor.move_cursor(WordLeft, false), "one two.|rs");
}

#[test]
fn the_cursor_leaves_a_cluster_that_an_edit_has_fused() {
    check("🇳x|🇴", |editor| editor.delete(Left), "🇳🇴|");
    check("👩|👧", |editor| editor.insert("\u{200d}"), "👩‍👧|");
}

#[test]
fn vertical_motion_keeps_its_column() {
    let down_twice = |editor: &mut Editor| (0..2).for_each(|_| editor.move_cursor(Down, false));
    check("abcd|e\nx\n日本語", down_twice, "abcde\nx\n日本|語");
    check("abc|d\n日本語", |editor| editor.move_cursor(Down, false), "abcd\n日|本語");
}

#[test]
fn pasted_line_ends_are_normalised_and_tabs_kept() {
    check("|", |editor| editor.insert("a\r\n\tb\rc"), "a\n\tb\nc|");
}

#[test]
fn random_edits_keep_the_cursor_and_rows_right_and_undo_restores() {
    let pieces =
        ["a", "word", " ", "\n", "\u{301}", "\u{200d}", "👩", "🇳", "🇴", "日", "ᄒ", "ᅡ", "\t", "longer-than-a-row"];
    let motions = [Left, Right, WordLeft, WordRight, BlankLeft, Up, Down, LineStart, LineEnd, Start, End];
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut editor = Editor::default();
        let cells = random.usize(1..14);
        editor.wrap_at(cells);
        for _ in 0..150 {
            let motion = motions[random.usize(..motions.len())];
            match random.u8(..10) {
                0..5 => editor.insert(pieces[random.usize(..pieces.len())]),
                5 => editor.delete(motion),
                6 => editor.undo(),
                7 => editor.redo(),
                _ => editor.move_cursor(motion, random.u8(..4) == 0),
            }
            let text = editor.text();
            assert!(
                editor.cursor() == text.len() || text.grapheme_indices(true).any(|(at, _)| at == editor.cursor()),
                "seed {seed}"
            );
            assert_eq!(editor.rows, Rows::new(text, cells), "seed {seed}: {text:?}");
        }
        for _ in 0..150 {
            editor.undo();
        }
        assert_eq!(editor.text(), "", "seed {seed}");
    }
}
