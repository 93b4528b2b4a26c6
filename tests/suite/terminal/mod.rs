//! The user's shell, commands that want input, and background tasks, on real programs.

mod handing_over;
mod input;
mod random_output;
mod shell;
mod tasks;
mod window;

use crate::support::driver::Driver;
use crate::support::model::Step;

const BASH: &str = "bash --norc";
const UNTIL_GO: &str = "until test -e go; do sleep .02; done";

/// Returns a window whose keyboard is in a shell that has shown its prompt.
fn in_shell(flags: &[&str], script: impl IntoIterator<Item = Step>) -> Driver {
    let mut driver = Driver::new(&[], flags, script);
    driver.project.set_shell(BASH);
    driver.press("Ctrl+`");
    driver.until("│ $ ");
    driver
}

/// Enters a line in the shell, and waits until `expected` shows with the next prompt below it.
#[track_caller]
fn run(driver: &mut Driver, line: &str, expected: &str) -> String {
    driver.enter(line);
    driver.until_screen(expected, |screen| {
        let after = screen.rsplit_once(expected).map_or("", |(_, after)| after);
        after.lines().any(|row| row.contains("│ $      "))
    })
}

/// Opens the first background task in a tab, and returns the screen.
#[track_caller]
fn watch_first_task(driver: &mut Driver) -> String {
    driver.send("/tasks");
    driver.until("Background tasks");
    driver.press("Enter");
    driver.until("Watch task-1");
    driver.press("Enter");
    driver.until("task-1 ×")
}
