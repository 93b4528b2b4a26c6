//! `ask_user`: the form, the lines of the REPL, and nobody to ask.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::Project;
use crate::support::terminal::Terminal;
use crate::support::{assert_has, assert_lacks};

fn asks() -> Step {
    let options = json!([{"label": "New file"}, {"label": "In place", "description": "Keeps the history.", "recommended": "true"}]);
    calls(
        "ask_user",
        json!({"questions": [{"question": "Which way?", "options": options}, {"header": "Tests", "question": "Tests too?", "options": ["Yes", "No (Recommended)"]}]}),
    )
}

fn at_the_form() -> Driver {
    let mut driver = Driver::chatting([asks(), says("Going on")]);
    driver.send("go");
    driver.until_armed("Which way?");
    driver
}

fn result(mut driver: Driver) -> String {
    driver.until("Going on");
    assert_eq!(driver.app.draft(), "");
    driver.model.last_history().pop().unwrap()
}

#[test]
fn enter_takes_the_recommended_option_and_the_last_answer_leads_to_the_confirmation() {
    let mut driver = at_the_form();
    for row in ["· 1   · 2   · Confirm", "› 2) In place (recommended)  Keeps the history.", "3) Other"] {
        assert_has(&driver.screen(), row);
    }
    driver.press("Alt+J Tab");
    assert_has(&driver.screen(), "› 2) In place");
    driver.press("Enter");
    assert_has(&driver.screen(), "✓ Which way? → In place");
    driver.press("Up Down");
    driver.press("Enter");
    assert_has(&driver.screen(), "✓ 1   ✓ 2   ✓ Confirm");
    assert_eq!(driver.model.chats().len(), 1);
    driver.press("Enter");
    assert_eq!(result(driver), "tool: The user answered:\nWhich way? → In place\nTests too? → No");
}

#[test]
fn answers_can_be_revised_written_out_and_supplemented() {
    let mut driver = at_the_form();
    driver.enter("1");
    driver.enter("1");
    driver.press("Tab");
    driver.enter("3");
    driver.types("oops");
    driver.press("Esc Enter Enter");
    driver.types("just 1 日本");
    driver.press("Enter");
    driver.click("✓ 2");
    driver.click("2) No");
    driver.enter("2");
    driver.send("Be\nquick");
    assert_eq!(result(driver), "tool: The user answered:\nWhich way? → just 1 日本\nTests too? → No\nAlso: Be quick");
}

#[test]
fn escape_stops_the_work_and_ctrl_d_lets_it_go_on() {
    let mut driver = at_the_form();
    driver.press("Esc");
    assert_lacks(&driver.until("Stopped after"), "The model asks");
    assert_eq!(driver.model.chats().len(), 1);

    let mut driver = at_the_form();
    driver.press("Ctrl+D");
    assert!(!driver.has_quit);
    assert_has(&result(driver), "Decide for yourself");
}

#[test]
fn typing_that_runs_on_answers_nothing_and_no_size_loses_the_choice() {
    let mut driver = Driver::chatting([asks()]);
    driver.send("go");
    driver.until("Which way?");
    driver.types("port 1");
    assert_eq!(driver.app.draft(), "port 1");
    driver.pause(600);
    for row in ["Which way?", "› 2) In place"] {
        assert_has(&driver.resize(40, 6), row);
    }
    for size in 0..12 {
        driver.resize(size, size);
    }
}

#[test]
fn with_nobody_to_ask_the_recommended_option_is_taken_and_that_is_said() {
    let model = Model::new([asks(), says("Done")]);
    let run = Project::new(&[]).run(&model, &["-p", "go"]).succeeded();
    assert_has(
        &run.stderr,
        "the recommended option is taken, or else the first. Which way? → In place. Tests too? → No.",
    );
    assert_has(&model.last_history().pop().unwrap(), "Nobody is there to ask");
}

#[test]
fn the_repl_asks_in_lines() {
    let project = Project::new(&[]);
    let model = Model::new([asks(), says("Going on")]);
    let mut terminal = Terminal::start(project.zcoder(&model.host).arg("--repl"));
    terminal.enter("go");
    assert_has(&terminal.until("Enter takes 2"), "2) In place (recommended)");
    terminal.enter("1");
    terminal.until("Enter takes 2");
    terminal.enter("Only the fast ones");
    terminal.until("Going on");
    assert_has(&model.last_history().pop().unwrap(), "Which way? → New file\nTests too? → Only the fast ones");
}

#[test]
fn a_single_question_has_no_tabs_at_first_and_its_card_wraps_at_words() {
    let question = format!("{}?", "unmistakable ".repeat(9).trim_end());
    let call = calls("ask_user", json!({"questions": [{"question": question, "options": ["Yes", "No"]}]}));
    let mut driver = Driver::chatting([call]);
    driver.resize(70, 40);
    driver.send("go");
    assert_lacks(&driver.until_armed("The model asks"), "Confirm");
    driver.allow();
    assert_has(&driver.screen(), "✓ 1   ✓ Confirm");
    driver.press("Esc");
    let screen = driver.until("Stopped after");
    assert_eq!(screen.matches("unmistakable").count(), 9, "{screen}");
}
