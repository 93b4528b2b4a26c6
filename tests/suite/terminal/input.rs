//! Commands that want input.

use serde_json::json;
use zcoder_gui::ui::input::Input;

use super::*;
use crate::support::model::*;
use crate::support::{assert_has, assert_lacks};

/// Returns whether any file of the store has these bytes, in use or not.
fn is_stored(driver: &Driver, text: &str) -> bool {
    !driver.project.shell(&format!("grep -rla {text} ../home || :")).is_empty()
}

#[test]
fn a_question_and_a_password_are_answered_in_the_terminal_and_neither_stored_nor_sent() {
    let script = "read -p 'Name? ' name; read -s -p 'Word: ' word < /dev/tty; echo; echo $name $word; echo $name $word | perl -lne 'print scalar reverse' > answers";
    for flags in [&["--yes"][..], &["--yes", "--sandbox"]] {
        let mut driver = Driver::new(&[("ask", script)], flags, [runs("bash ask"), says("Done")]);
        driver.send("go");
        assert_has(&driver.until("● wants input · Alt+I steps in"), "Name?");
        driver.click("wants input");
        driver.types("Zanzibx");
        driver.press("Backspace");
        driver.enter("ar");
        assert_has(&driver.until("│ Word:"), "Name? Zanzibar");
        driver.enter("hunter2");
        assert_lacks(&driver.until("Done"), "Command ×");
        assert_eq!(driver.project.read("answers"), "2retnuh rabiznaZ\n");
        assert_has(&driver.model.last_history()[2], "Name? ********\nWord: \n******** *******\n[The user typed");
        assert!(is_stored(&driver, "Word:") && !is_stored(&driver, "hunter2") && !is_stored(&driver, "Zanzib"));
    }
}

#[test]
fn a_password_typed_into_the_prompt_is_not_sent_at_once() {
    let mut driver = Driver::new(&[], &["--yes"], [runs("read -s word; echo ${#word}")]);
    driver.send("go");
    driver.until("wants a password");
    driver.enter("hunter2");
    assert_lacks(&driver.until("Not sent"), "steering");
    driver.press("Alt+I");
    assert_eq!(driver.app.draft(), "");
}

#[test]
fn the_rest_of_a_password_does_not_reach_the_prompt_when_its_command_ends() {
    let mut driver = Driver::new(&[], &["--yes"], [runs(&format!("stty -echo; {UNTIL_GO}; exit 1")), says("Failed")]);
    driver.send("go");
    driver.until("wants a password");
    driver.press("Alt+I");
    driver.types("hun");
    driver.project.write("go", "");
    driver.until("✗ Ended: exit 1");
    driver.until_idle();
    driver.enter("ter2");
    driver.press("Esc");
    driver.until("Failed");
    assert_eq!((driver.app.draft(), driver.model.chats().len()), ("", 2));
}

#[test]
fn a_typed_command_gets_the_keyboard_when_it_asks() {
    let mut driver = Driver::new(&[("a", "one\n"), ("b", "one\n")], &[], []);
    driver.project.shell("git init -q; git add -A; git commit -qm First; echo two | tee -a a >> b");
    driver.send("! git add -p");
    driver.until("Command ×");
    driver.enter("n");
    driver.until("b/b");
    driver.enter("y");
    assert_lacks(&driver.until_idle(), "Command ×");
    assert_eq!(driver.project.shell("git diff --cached --name-only"), "b\n");
}

#[test]
fn a_question_that_nobody_answers_gets_end_of_input() {
    let call =
        calls("run_command", json!({"command": "read -p 'Sure? ' a || read b || echo none", "timeout_seconds": 6}));
    let mut driver = Driver::new(&[], &["--yes"], [call, says("Done")]);
    driver.ask("go");
    assert_has(&driver.model.last_history()[2], "Exit code: 0\nSure? none\n[It waited for input, and nobody answered.");
}

#[test]
fn checks_and_queries_have_no_input_to_wait_for() {
    let script = [runs("sh test.sh | tail -1"), runs("grep x"), runs("timeout 60 cat | wc -c"), says("Done")];
    let mut driver = Driver::new(&[("test.sh", "test -t 0 && echo watching || echo once")], &["--yes"], script);
    driver.ask("go");
    let history = driver.model.last_history();
    assert_eq!([&history[2], &history[4]], ["tool: Exit code: 0\nonce\n", "tool: Exit code: 1\n"]);
    assert_eq!(history[6], "tool: Exit code: 0\n0\n");
}

#[test]
fn a_session_whose_command_wants_input_needs_the_user() {
    let mut driver = Driver::new(&[], &["--yes"], [runs(&format!("{UNTIL_GO}; read -p Sure? a")), says("Done")]);
    driver.send("go");
    driver.until("● running");
    driver.press("Ctrl+N");
    driver.project.write("go", "");
    driver.until("needs you");
    driver.press("Ctrl+Tab");
    driver.until("wants input");
    driver.press("Alt+I Enter");
    driver.until("Done");
}

#[test]
fn a_question_waits_for_a_user_who_has_stepped_in() {
    let call = calls("run_command", json!({"command": "read -s -p Word: word; echo ${#word}", "timeout_seconds": 8}));
    let mut driver = Driver::new(&[], &["--yes"], [call, says("Done")]);
    driver.send("go");
    driver.until("Alt+I step in");
    driver.press("Alt+I");
    driver.input(Input::WindowFocus(false));
    // This outlasts the command's timeout, which must not run out meanwhile. Any longer wait does as well.
    std::thread::sleep(std::time::Duration::from_secs(9));
    driver.input(Input::WindowFocus(true));
    driver.enter("late");
    driver.until("Done");
    assert_has(&driver.model.last_history()[2], "Exit code: 0\nWord:4\n");
}

#[test]
fn a_tab_in_which_nothing_was_typed_keeps_the_keyboard_when_its_command_ends() {
    let mut driver = Driver::new(&[], &["--yes"], [runs(UNTIL_GO), says("Done")]);
    driver.send("go");
    driver.until("Alt+I step in");
    driver.press("Alt+I");
    driver.project.write("go", "");
    driver.until_idle();
    driver.enter("hunter2");
    assert_has(&driver.screen(), "✓ Ended: exit 0");
    assert_eq!((driver.app.draft(), driver.model.chats().len()), ("", 2));
}

#[test]
fn a_command_that_reads_without_having_asked_gets_end_of_input() {
    // The second waits as Node does, in `epoll`.
    let polling =
        "import select, sys; p = select.epoll(); p.register(0, select.EPOLLIN); p.poll(); print(len(sys.stdin.read()))";
    let script = [runs("wc -c $(find . -name none)"), runs("python3 poll.py"), says("Done")];
    let mut driver = Driver::new(&[("poll.py", polling)], &["--yes"], script);
    driver.ask("go");
    let history = driver.model.last_history();
    assert_eq!([&history[2], &history[4]], ["tool: Exit code: 0\n0\n"; 2]);
}

#[test]
fn the_screen_of_a_program_in_the_users_command_is_not_recorded() {
    let mut driver = Driver::chatting([says("Seen")]);
    driver.ask(r"! printf 'a\n\033[?1049h~\n~\n\033[30Cscreen\033[?1049lb\n'");
    driver.ask("well?");
    assert_has(&driver.model.last_history()[0], "Exit code: 0\na\nb\n");
}
