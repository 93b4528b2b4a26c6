use super::*;

const SAMPLE: &str = "# Title\n\nSome **bold** and `code` in a [link](https://example.org)\nthat wraps.\n\n\
    1. one\n1. two\n   - nested item that wraps around\n   - [x] done\n\n1. three\n\n\
    > quoted\n> text\n\n```rust\nfn main() {\n\n\tlet x = 1;\n}\n```\n\n---\n\n\
    | a | b |\n|---|--:|\n| long cell that must wrap | 2 |\n\nThe end.";

fn markdown(cells: usize) -> Markdown {
    Markdown::new(Options { cells, base: Style::TEXT, keep_breaks: false })
}

fn whole(source: &str, cells: usize) -> Markdown {
    let mut markdown = markdown(cells);
    markdown.update(source, false);
    markdown
}

fn texts(markdown: &Markdown) -> Vec<String> {
    markdown.rows().iter().map(|row| row.text().trim_end().to_owned()).collect()
}

#[test]
fn every_construct() {
    let expected = "\
Title

Some bold and code in a
link (https://example.org)
that wraps.

1. one
2. two
   ◦ nested item that
     wraps around
   ◦ [✓] done

3. three

│ quoted text

 rust
 fn main() {

     let x = 1;
 }

──────────────────────────

╭────────────────────┬───╮
│ a                  │ b │
├────────────────────┼───┤
│ long cell that     │ 2 │
│ must wrap          │   │
╰────────────────────┴───╯

The end.";
    assert_eq!(texts(&whole(SAMPLE, 26)).join("\n"), expected);
    assert_eq!(texts(&whole(&SAMPLE.replace('\n', "\r\n"), 26)).join("\n"), expected);
}

#[test]
fn chunks_of_any_size_give_the_rows_of_one_parse() {
    let expected = whole(SAMPLE, 30);
    for seed in 0..50 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut streamed, mut end) = (markdown(30), 0);
        while end < SAMPLE.len() {
            end = SAMPLE.len().min(end + random.usize(1..=1 + seed as usize));
            streamed.update(&SAMPLE[..end], true);
            assert!(!texts(&streamed).iter().any(|row| row.contains("``")), "stray fence at {end}");
        }
        assert_eq!(streamed.rows(), expected.rows(), "seed {seed}");
        assert_eq!(streamed.code_blocks, expected.code_blocks, "seed {seed}");
    }
}

#[test]
fn a_chunk_costs_no_more_at_the_end_of_a_long_reply() {
    for (opening, line) in [("```c\n", "int x;\n"), ("", "- an item\n"), ("", "A paragraph.\n\n")] {
        let (mut source, mut streamed) = (opening.to_owned(), markdown(40));
        for _ in 0..1000 {
            source.push_str(line);
            streamed.update(&source, true);
        }
        assert!(streamed.bytes_parsed() < 3 * source.len(), "{line:?}: {}", streamed.bytes_parsed());
    }
}

#[test]
fn scrambled_markup_stays_in_its_width_and_its_source() {
    let pieces = [
        "\n", "\n", "\r\n", "\r", " ", "  ", "\t", "- ", "1. ", "> ", "```", "~~~", "`", "|", "|-|", "#", "*",
        "[é](x)", "日本", "word ", "<b>", "&amp;", "\0", "[ ] ", "\\",
    ];
    for seed in 0..1500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let cells = random.usize(6..40);
        let (mut source, mut markdown) = (String::new(), markdown(cells));
        for remaining in (0..30).rev() {
            source.push_str(pieces[random.usize(..pieces.len())]);
            markdown.update(&source, remaining > 0);
            assert!(markdown.rows().is_sorted_by_key(|row| row.anchor), "{source:?}");
            assert!(markdown.rows().iter().all(|row| row.width() <= cells), "{source:?} at {cells}");
            assert!(markdown.code_blocks.iter().all(|block| source.get(block.bytes.clone()).is_some()), "{source:?}");
        }
    }
}
