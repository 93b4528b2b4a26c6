//! The log on stderr.

use serde_json::json;

use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks};

#[test]
fn it_is_off_by_default_and_has_our_events_and_our_libraries_when_asked() {
    let project = Project::new(&[]);
    let model = Model::new([says("One"), says("Two")]);
    assert_lacks(&project.run(&model, &["-p", "go"]).succeeded().stderr, "zcoder_gui::");
    let run = finish(project.zcoder(&model.host).env("ZCODER_LOG", "debug").args(["-p", "go"])).succeeded();
    assert_eq!(run.stdout, "Two\n");
    assert_has(&run.stderr, "zcoder_gui::agent::session: work ended");
    assert_has(&run.stderr, "reqwest::connect");
}

#[test]
fn it_holds_no_key_and_no_control_character() {
    let project = Project::new(&[]);
    let key = "an-ordinary-looking-phrase";
    // The name of the tool that a model calls is logged.
    let model = Model::new([calls(&format!("{key}\u{1b}]0;title\u{7}"), json!({})), says("Done")]);
    let mut command = project.zcoder(&model.host);
    command.env("ZCODER_LOG", "trace").env("OPENAI_API_KEY", key);
    let run = finish(command.args(["-p", "go"]));
    let log: Vec<_> = run.stderr.lines().filter(|line| line.contains("zcoder_gui::")).collect();
    assert_has(&log.concat(), "tool=");
    assert_lacks(&log.concat(), key);
    assert_lacks(&run.stderr, "\u{1b}");
}

#[test]
fn a_wrong_filter_is_named() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    for filter in ["rmcp=loud", "verbose", "warn,rmcp"] {
        let run = finish(project.zcoder(&model.host).env("ZCODER_LOG", filter).args(["-p", "go"]));
        assert_eq!(run.status, 2, "{filter}");
        assert_has(&run.stderr, "ZCODER_LOG: invalid value");
    }
}
