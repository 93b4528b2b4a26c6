//! `[keys]` in `config.toml`.

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::Project;
use crate::support::{assert_has, assert_lacks};

#[test]
fn a_key_moves_to_its_new_action_and_the_hints_follow() {
    let project = Project::new(&[(
        "../home/config.toml",
        "[keys]\nsend = \"ctrl+enter\"\nnewline = [\"Enter\"]\nhelp = \"Ctrl+Q\"\npalette = []\n",
    )]);
    let mut driver = Driver::open(project.into(), Model::new([says("Fine")]).into(), &[], None);
    assert_has(&driver.screen(), "Ctrl+Enter send");
    driver.types("one");
    driver.press("Enter Ctrl+P");
    driver.types("two");
    driver.press("Ctrl+Enter");
    driver.until("Fine");
    assert_eq!(driver.model.last_history(), ["user: one\ntwo"]);
    driver.press("Ctrl+Q");
    assert_lacks(&driver.until("Help"), "Ctrl+P");
    assert!(!driver.has_quit);
}

#[test]
fn a_mistake_names_its_line_and_stops_only_a_window() {
    let project = Project::new(&[]);
    let model = Model::answering(|_| says("Fine"));
    for (lines, problem) in [
        ("sned = \"F5\"", "config.toml:2: unknown action \"sned\"; the nearest is \"send\""),
        ("send = \"x\"", "config.toml:2: x is needed for typing"),
        ("send = \"Ctrl+Nothing\"", "config.toml:2: "),
        ("help = \"F5\"\nquit = \"F5\"", "config.toml:3: F5 is given to two actions"),
    ] {
        project.write("../home/config.toml", format!("[keys]\n{lines}\n"));
        let run = project.run(&model, &[]);
        assert_eq!(run.status, 2);
        assert_has(&run.stderr, problem);
        project.run(&model, &["--prompt", "go"]).succeeded();
    }
}
