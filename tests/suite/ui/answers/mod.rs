//! No typing answers a dialog: what does, and what only looks as if it might.

mod keyboards;
mod keys;
mod prose;
mod terminal;

use crate::support::driver::Driver;
use crate::support::model::{Model, runs, says};
use crate::support::project::Project;

const QUESTION: &str = "Run this command?";

/// Returns a model that asks to run a command which makes the file `ran`.
fn model_with_a_command() -> Model {
    Model::new([runs("touch ran"), says("Done"), says("Done")])
}

/// Returns a window at the moment in which that command's approval has appeared.
fn at_a_command() -> Driver {
    let mut driver = Driver::open(Project::new(&[]).into(), model_with_a_command().into(), &[], None);
    driver.send("go");
    driver.until(QUESTION);
    driver
}
