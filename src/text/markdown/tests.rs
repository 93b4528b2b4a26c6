//! Tests of Markdown layout: each construct, streaming and its cost, and copying.

use super::*;

const SAMPLE: &str = "# Title\n\nSome **bold** and `code` in a [link](https://example.org)\nthat wraps.\n\n\
    1. one\n1. two\n   - nested item that wraps around\n   - [x] done\n\n1. three\n\n\
    > quoted\n> text\n\n```rust\nfn main() {\n\n\tlet x = 1;\n}\n```\n\n---\n\n\
    | a | b |\n|---|--:|\n| long cell that must wrap | 2 |\n\nThe end.";

fn markdown(cells: usize) -> Markdown {
    Markdown::new(Options { cells, base: Style::TEXT, syntax: Syntax::Full })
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
link that wraps.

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
        let mut streamed = markdown(30);
        let mut end = 0;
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
        let mut source = opening.to_owned();
        let mut streamed = markdown(40);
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
        "\n",
        "\n",
        "\r\n",
        "\r",
        " ",
        "  ",
        "\t",
        "- ",
        "1. ",
        "> ",
        "```",
        "~~~",
        "`",
        "|",
        "|-|",
        "#",
        "*",
        "[é](x)",
        "日本",
        "word ",
        "<b>",
        "<br>",
        "__",
        "a",
        "&amp;",
        "\0",
        "[ ] ",
        "\\",
        "$",
        "$$",
        "\\(",
        "\\)",
        "\\[",
        "\\]",
        "^2",
        "：",
        "**",
        "[^1]",
        ": ",
        "[!NOTE]",
        "</b>",
        "<p align=a>",
        "<img src=é>",
        "md",
        "<summary>",
        "<table>",
        "</table>",
        "<tr>",
        "<td rowspan=2>",
        "<th>",
        "<li id=é>",
        "<ol>",
        "<!--",
    ];
    for seed in 0..1500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let cells = random.usize(6..40);
        let mut source = String::new();
        let mut markdown = Markdown::new(Options {
            cells,
            base: Style::TEXT,
            syntax: [Syntax::Full, Syntax::KeptLines, Syntax::OnlyFences][random.usize(..3)],
        });
        for remaining in (0..30).rev() {
            source.push_str(pieces[random.usize(..pieces.len())]);
            markdown.update(&source, remaining > 0);
            assert!(markdown.rows().is_sorted_by_key(|row| row.anchor), "{source:?}");
            assert!(markdown.rows().iter().all(|row| row.width() <= cells), "{source:?} at {cells}");
            let mut sources = markdown.rows().iter().flat_map(|row| &row.spans).filter(|span| span.copies_source);
            assert!(sources.all(|span| source.get(span.source.clone().unwrap()).is_some()), "{source:?}");
            assert!(markdown.code_blocks.iter().all(|block| source.get(block.bytes.clone()).is_some()), "{source:?}");
        }
    }
}

#[test]
fn a_block_with_no_stable_line_costs_the_same_per_byte_at_any_size() {
    for (opening, line) in [("| a |\n|---|\n", "| cell |\n"), ("", "words "), ("1. step\n   ```c\n", "   int x;\n")] {
        let mut source = opening.to_owned() + &line.repeat(2000);
        let mut streamed = markdown(40);
        let start = source.len();
        for _ in 0..2000 {
            source.push_str(line);
            streamed.update(&source, true);
        }
        assert!(streamed.bytes_parsed() < 70 * (source.len() - start), "{line:?}: {}", streamed.bytes_parsed());
    }
}

#[test]
fn links_carry_their_targets() {
    let markdown = whole("[a *b*](https://x.org/1), <me@x.org> (see https://x.org/a_b?c=1&d).", 80);
    let mut links: Vec<_> = markdown.rows()[0].spans.iter().filter_map(|span| span.link.as_deref()).collect();
    links.dedup();
    assert_eq!(links, ["https://x.org/1", "mailto:me@x.org", "https://x.org/a_b?c=1&d"]);
}

#[test]
fn a_copy_is_the_same_at_any_width() {
    let source = "Some **long**\nwords  here\n\n1. an item that wraps\n   ```sh\n   cargo test --all \\\n   \t--locked 👩‍👧\n\n   ```\n> quoted words";
    let expected = [
        "Some long words  here",
        "",
        "1. an item that wraps",
        "cargo test --all \\",
        "\t--locked 👩‍👧",
        "",
        "",
        "quoted words",
    ];
    for cells in 15..40 {
        assert_eq!(
            crate::text::copy::lines(whole(source, cells).rows(), source, 0..source.len(), true),
            expected,
            "{cells}"
        );
    }
}

#[test]
fn a_table_is_copied_as_cells_and_becomes_records_when_it_cannot_fit() {
    let source = "| Name | Meaning |\n|-|-|\n| port | where it listens<br>for good |\n| host | |";
    let copy = |bytes, with_markup| crate::text::copy::lines(whole(source, 22).rows(), source, bytes, with_markup);
    assert_eq!(copy(0..source.len(), true), ["Name\tMeaning", "port\twhere it listens for good", "host"]);
    assert_eq!(copy(source.find("it").unwrap()..source.find("<br>").unwrap(), false), ["it listens"]);
    assert_eq!(
        texts(&whole(source, 40))[3..6],
        ["│ port │ where it listens │", "│      │ for good         │", "├──────┼──────────────────┤"]
    );
    assert_eq!(
        texts(&whole(source, 17)),
        ["Name: port", "Meaning: where it", "listens for good", "", "Name: host", "Meaning:"]
    );
}

#[test]
fn unfenced_code_in_reasoning_loses_nothing() {
    let source = "def f(*args, **kw):\n    if __name__ == x:\n        return a*b*c";
    let mut prompt = Markdown::new(Options { cells: 80, base: Style::TEXT, syntax: Syntax::KeptLines });
    prompt.update(source, false);
    assert_eq!(texts(&prompt).join("\n"), source);
    assert_eq!(texts(&whole("*a* **b**s __c d__ 中*文*字", 80)), ["a bs c d 中文字"]);
}

#[test]
fn a_fence_in_a_quote_or_a_list_shows_no_backticks_as_it_arrives() {
    for source in ["> ```c\n> x\n> ```\n", "- ```c\n  x\n  ```\n", "1. > ```\n   > x\n   > ```\n"] {
        let mut streamed = markdown(40);
        for end in 0..=source.len() {
            streamed.update(&source[..end], true);
            assert!(!texts(&streamed).concat().contains('`'), "{:?}", &source[..end]);
        }
    }
}

#[test]
fn code_over_two_lines_has_a_source_that_cuts_no_character() {
    let source = "`a\né` and `b\n\u{feff}c`";
    let sources: Vec<_> = whole(source, 40).rows()[0].spans.iter().filter_map(|span| span.source.clone()).collect();
    assert_eq!(&source[sources[0].clone()], "`a\né`");
    assert!(sources.into_iter().all(|bytes| source.get(bytes).is_some()));
}

/// Markdown as models and READMEs write it, with the rows that it is meant as.
#[rustfmt::skip]
const AS_WRITTEN: [(&str, &str); 32] = [
    (r"So \(a\,b\) and $x^2 \le \pi$.", "So a b and x² ≤ π."),
    (r"It is \(\vec{x}_i * y_i\), or $\vec{a}*b*c$.", r"It is \(\vec{x}_i * y_i\), or $\vec{a}*b*c$."),
    ("Then\n$$\n\\vec{a}\n=\n- b \\\\\n$$\nafter", "Then\n$$\n\\vec{a}\n=\n- b \\\\\n$$\nafter"),
    ("\\[\nE\n=\nmc^2\n\\]", "E = mc²"),
    (r"$5 or $10, $HOME/$USER, ${A}_${B}, s/\(a\)/b/ and \[1\]", r"$5 or $10, $HOME/$USER, ${A}_${B}, s/\(a\)/b/ and [1]"),
    (r"`\(a\)` and `：**a`", r"\(a\) and ：**a"),
    ("**提示：**先保存，请**「看」**这里，**`a`**を、说：**重**要", "提示：先保存，请「看」这里，aを、说：重要"),
    ("| a | b |\n|-|-|\n| `int | None` | c | d |", "╭────────────┬───────╮\n│ a          │ b     │\n├────────────┼───────┤\n│ int | None │ c | d │\n╰────────────┴───────╯"),
    ("```markdown\n# A\n```py\nx\n```\nmore\n```\nafter", " markdown\n # A\n ```py\n x\n ```\n more\n\nafter"),
    ("```sh\n$$\n- \\(a\\)\n```", " sh\n $$\n - \\(a\\)"),
    ("Fast.[^1] Not [^a-z].\n\n[^1]: Measured.\n[^why]: Because.", "Fast.[1] Not [^a-z].\n\n[1] Measured.\n\n[^why]: Because."),
    ("- ```c\n  x\n  ```\n\n\\(a^2\\)", "•  c\n   x\n\na²"),
    ("> [!WARNING]\n> Mind it.", "│ Warning\n│ Mind it."),
    ("<details>\n<summary>More &amp; less</summary>\n\n**Inside**\n\n</details>\n\nafter", "▾ More & less\n\nInside\n\nafter"),
    ("<div align=\"center\">\n  <img src=\"a.png\"\n  alt=\"Logo\">\n  <h1>Name</h1>\n\nText\n\n</p>\n</div>", "▪ Logo\nName\n\nText"),
    ("Press <kbd>Ctrl</kbd>, <b>now</b>.", "Press Ctrl, now."),
    ("Use a <b> tag in the <div>, and Vec<T>.", "Use a <b> tag in the <div>, and Vec<T>."),
    ("<div class=\"a\">\n  <p>b<br></p>\n</div>", "b"),
    ("<div id=a>\n\n<div>\n\nText\n\n</div>\n\n</div>\n\n<p>bare</p>", "Text\n\n<p>bare</p>"),
    ("<div class=a onclick=b()>c</div>\n\n<p id=a><button>b</button></p>", "<div class=a onclick=b()>c</div>\n\n<p id=a><button>b</button></p>"),
    ("## <a name=\"a\"></a>Title\n\n<span style=\"b\">Fast,\nsafe</span>, not <span class=\"c\">.", "Title\n\nFast, safe, not <span class=\"c\">."),
    ("> <p align=center>\n> <b>Quoted</b>\n> </p>", "│ Quoted"),
    ("<table>\n<tr><th>a</th><th align=right>b</th></tr>\n<tr>\n <td> c &amp; d </td>\n <td>10</td>\n</tr>\n</table>", "╭───────┬────╮\n│ a     │  b │\n├───────┼────┤\n│ c & d │ 10 │\n╰───────┴────╯"),
    ("<table><caption>T</caption><tr><td rowspan=2>a<td colspan=2>b<tr><td>c<td>d</table>", "T\n╭───┬───┬───╮\n│ a │ b │   │\n│   │ c │ d │\n╰───┴───┴───╯"),
    ("<table><tr><td><table><tr><td>a</td><td>b</td></tr></table></td><td>c</td></tr></table>", "╭───┬───╮\n│ a │ c │\n│ b │   │\n╰───┴───╯"),
    ("<table>\n<tr><td>\n\n**a**\n\n</td><td>\n\n- b\n\n</td></tr>\n</table>", "a\n\n• b"),
    ("<p align=a>2<sup>8</sup><br><sub><b>Name</b></sub> <!-- a\nb --></p>", "2<sup>8</sup>\nName <!-- a b -->"),
    ("<details>\n<ol start=3><li>a<ul><li><p>b</p></li></ul><li>c</ol>d\n</details>", "3. a\n   ◦ b\n4. c\nd"),
    ("<ul>\n<li>bare</li>\n</ul>", "<ul>\n<li>bare</li>\n</ul>"),
    (r"[a](b\(1\)) and \(x^2\)", "a and x²"),
    ("<sup>\nSmall print.\n</sup>\n\nx<sup>2</sup>", "Small print.\n\nx<sup>2</sup>"),
    ("<!-- hidden -->", "<!-- hidden -->"),
];

#[test]
fn what_models_and_readmes_write_shows_as_it_is_meant_also_while_it_streams() {
    for (source, expected) in AS_WRITTEN {
        for source in [source.to_owned(), source.replace('\n', "\r\n")] {
            let source = source + "\n";
            let finished = whole(&source, 80);
            assert_eq!(texts(&finished).join("\n"), expected, "{source:?}");
            let mut streamed = markdown(80);
            for end in (1..=source.len()).filter(|end| source.is_char_boundary(*end)) {
                streamed.update(&source[..end], true);
            }
            assert_eq!(streamed.rows(), finished.rows(), "{source:?}");
        }
    }
}

#[test]
fn a_formula_is_copied_as_its_source_and_reasoning_keeps_it_and_its_tags() {
    let source = r"So $x_1x_2$ and \(\alpha + \beta\) <b>hold</b>";
    for cells in 8..30 {
        let copy = crate::text::copy::lines(whole(source, cells).rows(), source, 0..source.len(), true);
        assert_eq!(copy, [r"So $x_1x_2$ and \(\alpha + \beta\) hold"], "{cells}");
    }
    let mut prompt = Markdown::new(Options { cells: 80, base: Style::TEXT, syntax: Syntax::KeptLines });
    prompt.update(source, false);
    assert_eq!(texts(&prompt), [source]);
}

#[test]
fn an_html_table_is_copied_as_cells_and_loses_none_where_it_cannot_fit() {
    let source = "<table><tr><td>listening</td><td>port</td></tr><tr><td>remote</td><td>host</td></tr></table>";
    let copy = crate::text::copy::lines(whole(source, 40).rows(), source, 0..source.len(), true);
    assert_eq!(copy, ["listening\tport", "remote\thost"]);
    assert_eq!(texts(&whole(source, 14)), ["listening", "port", "", "remote", "host"]);
    let huge_spans = "<table><td colspan=99999999999 rowspan=18446744073709551615>a<td>b<tr><td>c</table>";
    assert_eq!(texts(&whole(huge_spans, 40)).concat(), "abc");
}

#[test]
fn a_request_is_shown_as_it_was_typed_but_for_its_fences() {
    let typed = "# comment\n    r\"\\d+\\.\\\\n\" d[0](1) &lt;b&gt; `${x}`\n\n     - removed\n+ added\n1. **a** <b>\n---\n| a |\n|-|";
    let mut request = Markdown::new(Options { cells: 80, base: Style::TEXT, syntax: Syntax::OnlyFences });
    request.update(&format!("{typed}\n\n```sh\n# ls\n```"), false);
    assert_eq!(texts(&request).join("\n"), format!("{typed}\n\n sh\n # ls"));
}

#[test]
fn a_shells_process_id_is_no_formula() {
    for source in ["echo $$; kill $$.", "price is $$ here, PID $$ there", "run $$; ls $$", "costs 5$or$ more"] {
        assert_eq!(texts(&whole(source, 80)), [source]);
    }
}

#[test]
fn a_formula_in_a_list_is_indented_once() {
    let rows = texts(&whole("- So\n  $$\n  a & b\n  $$", 80));
    assert_eq!(rows, ["• So", "  $$", "  a & b", "  $$"]);
}
