//! Which cells are shaped together: ligatures and Indic words.

use serde_json::json;
use zcoder_gui::ui::input::Input;

use crate::support::assert_has;
use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::Project;

fn runs(driver: &mut Driver) -> Vec<String> {
    let frame = driver.frame();
    let rows = frame.panes.iter().flat_map(|pane| &pane.rows);
    rows.flat_map(|row| row.runs.iter().map(|run| row.word(run).to_owned())).collect()
}

fn with_ligatures(script: impl IntoIterator<Item = Step>) -> Driver {
    let project = Project::new(&[("f", "a >= b\nold\n"), ("../home/config.toml", "ligatures = true\n")]);
    Driver::open(project.into(), Model::new(script).into(), &[], None)
}

#[test]
fn by_default_only_indic_words_are_joined() {
    let mut driver = Driver::chatting([]);
    driver.input(Input::Paste("a -> தமிழ் மொழி, বাংলা".into()));
    assert_eq!(runs(&mut driver), ["தமிழ்", "மொழி", "বাংলা"]);
    assert_has(&driver.screen(), "a -> தமிழ் மொழி, বাংলা");
}

#[test]
fn the_cursor_and_the_selection_take_a_ligature_apart() {
    let mut driver = with_ligatures([]);
    driver.types("a != b ->");
    assert_eq!(runs(&mut driver), ["!=", "->"]);
    driver.press("Left");
    assert_eq!(runs(&mut driver), ["!="]);
    driver.press("End");
    driver.press("Shift+Left");
    assert_eq!(runs(&mut driver), ["!="]);
}

#[test]
fn no_approval_or_diff_has_a_ligature() {
    let edit = calls("replace_text", json!({"path": "f", "old_text": "old", "new_text": "x != y"}));
    let command = calls("run_command", json!({"command": "true || false"}));
    let mut driver = with_ligatures([edit, command, says("So x => y")]);
    let is_joined = |driver: &mut Driver, signs: &str| runs(driver).iter().any(|run| run == signs);
    driver.send("go");
    driver.until_armed("Alt+Y");
    assert!(!is_joined(&mut driver, "!=") && !is_joined(&mut driver, ">="));
    driver.allow();
    assert_has(&driver.until_armed("Run this command?"), "true || false");
    let frame = driver.frame();
    let dialog = frame.panes.iter().rfind(|pane| pane.rows[0].texts().collect::<String>().contains("Run this"));
    assert!(dialog.unwrap().rows.iter().all(|row| row.runs.is_empty()));
    driver.allow();
    driver.until("So x => y");
    assert!(is_joined(&mut driver, "=>") && !is_joined(&mut driver, "!=") && !is_joined(&mut driver, ">="));
}
