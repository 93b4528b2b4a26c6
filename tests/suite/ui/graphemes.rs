//! Unicode's own test of grapheme cluster boundaries, read from the system.

use zcoder_gui::text::editor::{Editor, Motion};
use zcoder_gui::text::width::clusters;

const TEST_FILE: &str = "/usr/share/unicode/auxiliary/GraphemeBreakTest.txt";

/// The file may be older than our tables. U+2701 stopped being pictographic in Unicode 17, so a
/// joiner no longer ties two of them together.
const CHANGED_SINCE: (&str, [&str; 2]) = ("\u{2701}\u{200d}\u{2701}", ["\u{2701}\u{200d}", "\u{2701}"]);

#[test]
fn clusters_and_the_cursor_follow_unicode() {
    let file = std::fs::read_to_string(TEST_FILE)
        .unwrap_or_else(|error| panic!("{TEST_FILE}, from Debian's unicode-data: {error}"));
    let cases: Vec<_> =
        file.lines().filter_map(|line| line.split('#').next()).filter(|case| case.contains('÷')).collect();
    assert!(cases.len() > 500);
    for case in cases {
        let decode = |cluster: &str| {
            cluster
                .split('×')
                .map(|code| char::from_u32(u32::from_str_radix(code.trim(), 16).unwrap()).unwrap())
                .collect()
        };
        let mut expected: Vec<String> =
            case.split('÷').filter(|cluster| !cluster.trim().is_empty()).map(decode).collect();
        let text = expected.concat();
        if text == CHANGED_SINCE.0 {
            expected = CHANGED_SINCE.1.map(str::to_owned).to_vec();
        }
        assert_eq!(clusters(&text).map(|(_, cluster)| cluster).collect::<Vec<_>>(), expected, "{case}");

        // The editor holds no carriage returns.
        if !text.contains('\r') {
            let mut editor = Editor::default();
            editor.insert(&text);
            editor.move_cursor(Motion::Start, false);
            for count in 1..=expected.len() {
                editor.move_cursor(Motion::Right, false);
                assert_eq!(editor.cursor(), expected[..count].concat().len(), "{case}");
            }
            for count in (0..expected.len()).rev() {
                editor.delete(Motion::Left);
                assert_eq!(editor.text(), expected[..count].concat(), "{case}");
            }
        }
    }
}
