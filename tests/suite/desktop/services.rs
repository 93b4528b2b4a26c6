//! The workers behind the interface's effects.

use std::os::unix::fs::MetadataExt;

use zcoder_gui::store::drafts::Draft;
use zcoder_gui::text::highlight::{Framing, Language};
use zcoder_gui::text::style::Role;
use zcoder_gui::ui::effect::{FileRequest, HighlightRequest, Preference, Reply, Request};

use crate::support::assert_has;
use crate::support::project::Project;
use crate::support::services::replies;

const LOAD_HISTORY: Request = Request::File(FileRequest::LoadHistory);

fn remember(text: &str) -> Request {
    Request::File(FileRequest::Remember(text.to_owned()))
}

#[test]
fn the_history_is_private_bounded_and_shared_between_windows() {
    let project = Project::new(&[]);
    std::thread::scope(|scope| {
        for window in 0..3 {
            let project = &project;
            scope.spawn(move || replies(project, (0..30).map(|number| remember(&format!("{window}\n\"{number}\"")))));
        }
    });
    let Reply::History(all) = &replies(&project, [LOAD_HISTORY])[0] else { panic!("no history") };
    assert_eq!(all.len(), 90);
    assert!(all.contains(&"2\n\"29\"".to_owned()));

    let later = (0..20).map(|number| remember(&number.to_string())).chain([
        remember("19"),
        remember(&"x".repeat(4097)),
        LOAD_HISTORY,
    ]);
    let Some(Reply::History(all)) = replies(&project, later).pop() else { panic!("no history") };
    assert_eq!((all.len(), &all[98..]), (100, &["18".to_owned(), "19".to_owned()][..]));
    assert_eq!(project.outside.join("home/prompt-history.jsonl").metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn what_was_typed_in_a_deleted_session_leaves_the_history() {
    let project = Project::new(&[]);
    let forget = Request::File(FileRequest::Forget(vec!["gone".into(), "an objective".into()]));
    let prompts = [" gone\n", "not gone", "/goal an objective"].map(remember);
    let last = replies(&project, prompts.into_iter().chain([forget, LOAD_HISTORY])).pop();
    assert_eq!(last, Some(Reply::History(vec!["not gone".into()])));
}

#[test]
fn a_damaged_history_costs_one_line_and_an_unwritable_one_is_reported_once() {
    let project = Project::new(&[("../home/prompt-history.jsonl", "\u{feff}\"one\"\r\n\"tw\n\"three\"")]);
    assert_eq!(
        replies(&project, [remember("four"), LOAD_HISTORY])[1],
        Reply::History(["one", "three", "four"].map(String::from).to_vec())
    );

    let [Reply::Failed(reason), Reply::Done] =
        &replies(&Project::new(&[("../home", "a file")]), [remember("a"), remember("b")])[..]
    else {
        panic!("not reported once")
    };
    assert_has(reason, "Prompts are not being saved in");
}

#[test]
fn highlighting_goes_on_from_the_last_whole_line() {
    let piece = |offset, text: &str| {
        Request::Highlight(HighlightRequest {
            block: 1,
            language: Language { name: "c".into(), framing: Framing::Bare },
            offset,
            text: text.into(),
        })
    };
    let Reply::Highlighted(tokens) = &replies(&Project::new(&[]), [piece(0, "/* a\nint"), piece(5, "int */ int")])[1]
    else {
        panic!("no tokens")
    };
    let role_at = |byte| tokens.iter().find(|token| token.bytes.contains(&byte)).map(|token| token.role);
    assert_eq!((role_at(5), role_at(12)), (Some(Role::Muted), Some(Role::Syntax)));
}

#[test]
fn other_links_are_refused_with_the_reason() {
    for target in ["file:///tmp/x", "javascript:alert(1)", "--help", "docs/a.md"] {
        let Reply::Failed(reason) = &replies(&Project::new(&[]), [Request::OpenLink(target.into())])[0] else {
            panic!("{target} was opened")
        };
        assert_has(reason, "Only http, https and mailto");
    }
}

#[test]
fn each_window_of_a_workspace_has_its_own_draft_and_takes_over_one_that_was_left() {
    let project = Project::new(&[]);
    let adopt = |workspace: &str| Draft::adopt(&project.outside.join("home"), workspace.as_ref()).unwrap();
    let empty = adopt("/shop");
    let left = adopt("/shop");
    let live = adopt("/shop");
    left.save("left\nbehind").unwrap();
    live.save("in use").unwrap();
    drop((empty, left));
    let windows = [adopt("/other"), adopt("/shop"), adopt("/shop")];
    assert_eq!(windows.map(|draft| draft.load().unwrap()), ["", "left\nbehind", ""]);
}

#[test]
fn preferences_keep_unknown_keys_and_a_broken_file_is_not_written_over() {
    let project = Project::new(&[("../home/window.json", "\u{feff}{\"later\": 1}\r\n")]);
    let requests = || [FileRequest::Prefer(Preference::Sidebar(false)), FileRequest::LoadSidebar].map(Request::File);
    assert_eq!(replies(&project, requests()), [Reply::Done, Reply::Sidebar(false)]);
    assert_has(&project.read("../home/window.json"), "\"later\": 1");
    project.write("../home/window.json", "{\"sidebar\": tru");
    assert!(matches!(&replies(&project, requests())[0], Reply::Failed(reason) if reason.contains("window.json")));
    assert_eq!(project.read("../home/window.json"), "{\"sidebar\": tru");
}
