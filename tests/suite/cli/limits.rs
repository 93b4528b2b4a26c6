//! Input past the limits of `docs/limits.md` that have no test beside their feature.

use serde_json::json;
use zcoder_gui::protocol::{InfoRow, sheet_text};
use zcoder_gui::text::markdown::{Markdown, Options, Syntax};
use zcoder_gui::text::style::Style;
use zcoder_gui::ui::input::Input;

use crate::support::assert_has;
use crate::support::driver::Driver;
use crate::support::http::Response;
use crate::support::model::*;
use crate::support::project::Project;

#[test]
fn a_paste_past_the_limit_is_refused_and_the_draft_stays() {
    let mut driver = Driver::chatting([]);
    driver.types("a");
    driver.input(Input::Paste("x".repeat(4 << 20)));
    assert_has(&driver.screen(), "4 MiB at most");
    assert_eq!(driver.app.draft(), "a");
}

#[test]
fn an_endless_reply_fails_its_turn() {
    let flood = Response { piece: 1 << 20, ..Response::lines(200, vec![content(&("x".repeat(1 << 20) + ".")); 17]) };
    let model = Model::special(|_| says(""), move |request| (request.path == "/api/chat").then(|| flood.clone()));
    Project::new(&[]).run(&model, &["-p", "go"]).failed_with("sent over 16 MiB of text, which is past the limit");
}

#[test]
fn arguments_that_are_nested_too_deep_fail_their_turn() {
    let deep = (0..130).fold(json!(1), |inner, _| json!([inner]));
    let model = Model::new([calls("read_file", json!({"path": deep}))]);
    Project::new(&[]).run(&model, &["-p", "go"]).failed_with("nested over 128 deep");
}

#[test]
fn a_search_tells_of_a_line_that_it_cannot_get_past() {
    let project = Project::new(&[("a", &format!("{}\nneedle\n", "x".repeat(17 << 20)))]);
    assert_has(&project.call("search", json!({"query": "needle"})).text, "a (from a line over 16 MiB on)");
}

#[test]
fn a_patch_of_too_many_hunks_is_refused() {
    let patch = format!("--- a/a\n+++ b/a\n{}", "@@\n-x\n+y\n".repeat(4097));
    assert_has(&Project::new(&[("a", "x\n")]).refusal("apply_patch", json!({"patch": patch})), "the limit is 4096");
}

#[test]
fn a_long_name_is_not_repeated_for_every_row() {
    let long = "x".repeat(70_000);
    let facts = [vec![InfoRow::new(&long, "")], vec![InfoRow::new("a", "b"); 100]].concat();
    assert!(sheet_text(&[("Models", facts)]).len() < 2 * long.len());

    let table = format!("|{long}|{}\n|-|{}\n{}", "a|".repeat(9), "-|".repeat(9), "|b|\n".repeat(100));
    let mut markdown = Markdown::new(Options { cells: 30, base: Style::TEXT, syntax: Syntax::Full });
    markdown.update(&table, false);
    assert!(markdown.rows().len() < 2000, "{}", markdown.rows().len());
}
