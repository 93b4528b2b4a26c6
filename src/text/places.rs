//! Places in files as people and tools write them, such as `src/signer.py:236`.

use std::sync::LazyLock;

use regex::Regex;

/// A path that has a folder or an ending, and then perhaps a line as compilers, Python, TypeScript or a URL give it.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    let path = r"(?:[\w.@+-]*/)*[\w.@+-]*\.[A-Za-z]\w*|(?:[\w.@+-]*/)+[\w-]+";
    Regex::new(&format!(r#"({path})(?:(?::|", line |\(|#L)([0-9]{{1,9}}))?"#)).expect("the pattern is valid")
});

/// A place is looked for this far on either side of the pointer.
const SEARCH_BYTES: usize = 512;

/// Returns the place that is written at a byte of `text`, as `PATH` or `PATH:LINE`.
pub fn place_at(text: &str, byte: usize) -> Option<String> {
    let start = text.floor_char_boundary(byte.saturating_sub(SEARCH_BYTES));
    let near = &text[start..text.ceil_char_boundary(byte + SEARCH_BYTES)];
    let found = PLACE.captures_iter(near).find(|found| found.get_match().range().contains(&(byte - start)))?;
    Some(found.get(2).map_or_else(|| found[1].to_owned(), |line| format!("{}:{}", &found[1], line.as_str())))
}

/// Splits `PATH:LINE`, `PATH:LINE:COLUMN` or `PATH:FIRST-LAST` into the path and the line.
pub fn split_line(place: &str) -> (&str, Option<usize>) {
    let split = |place| {
        let (path, lines): (&str, &str) = str::rsplit_once(place, ':')?;
        let (first, last) = lines.split_once('-').unwrap_or((lines, "1"));
        last.parse::<usize>().ok()?;
        Some((path, first.parse().ok()?))
    };
    split(place).map_or((place, None), |outer| {
        let (path, line) = split(outer.0).unwrap_or(outer);
        (path, Some(line))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_found_as_tools_write_them() {
        for (text, expected) in [
            ("See `signer.py:236`.", Some("signer.py:236")),
            (" --> src/signer.rs:12:5", Some("src/signer.rs:12")),
            ("  File \"/srv/é/signer.py\", line 7, in f", Some("/srv/é/signer.py:7")),
            ("a/signer.test.ts(3,14): error", Some("a/signer.test.ts:3")),
            ("It is in ./signer.py.", Some("./signer.py")),
            ("run bin/signer now", Some("bin/signer")),
            ("The signer. Then a.py", None),
        ] {
            assert_eq!(place_at(text, text.find("signer").unwrap()).as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn a_line_is_split_off_only_if_it_is_a_number() {
        assert_eq!(["a:3", "a:3:9", "a:3-7"].map(split_line), [("a", Some(3)); 3]);
        assert_eq!(["a:b", "a:", "\"a:3\""].map(|place| split_line(place).1), [None; 3]);
    }
}
