//! `--replay` in a real window, under Xvfb.

use zcoder_gui::text::style::Role;

use super::animation::{animate, files};
use super::*;
use crate::support::display::Display;
use crate::support::wait_for;

#[test]
#[ignore = "needs a display: use tests/run"]
fn the_window_plays_by_itself_obeys_keys_and_leaves_all_as_it_was() {
    let (project, id) = saved_session();
    let display = Display::new();
    let mut earlier = display.open(&mut project.zcoder(&Model::new([]).host));
    earlier.types("An unsent draft");
    earlier.press("ctrl+q");
    assert_eq!(earlier.process.exit_status(), Some(0));
    let finished = animate(&project, &id, &["--replay-speed", "4"]).still;
    let before = files(&project);

    let model = Model::new([]);
    let mut window = display.open(project.zcoder(&model.host).args(["--replay", &id, "--replay-speed", "4"]));
    let until_finished = || wait_for("the end", || (window.screenshot().pixels == finished).then_some(()));
    until_finished();
    window.send("!date>typed");
    window.press("Left");
    // The header tells of a pause in this colour.
    window.until_shows(Role::Warning);
    window.press("End");
    until_finished();
    window.press("ctrl+q");
    assert_eq!(window.process.exit_status(), Some(0));
    assert_eq!(model.server.requests().len(), 0);
    assert_eq!(files(&project), before);
}
