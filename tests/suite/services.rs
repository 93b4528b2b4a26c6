//! The workers behind the interface's effects.

use std::os::unix::fs::MetadataExt;
use std::sync::mpsc;

use zcoder_gui::services::Services;
use zcoder_gui::text::highlight::{Framing, Language};
use zcoder_gui::text::style::Role;
use zcoder_gui::ui::effect::{HighlightRequest, Reply, Request, RequestId};

use crate::support::assert_has;
use crate::support::project::Project;

/// The replies of one window's services.
fn replies(project: &Project, requests: impl IntoIterator<Item = Request>) -> Vec<Reply> {
    let (sender, replies) = mpsc::channel();
    let mut services =
        Services::new(&project.settings("127.0.0.1:1", &[]), move |_, reply| sender.send(reply).unwrap());
    let ask = |request| {
        services.request(RequestId(1), request);
        replies.recv().unwrap()
    };
    requests.into_iter().map(ask).collect()
}

fn remember(text: &str) -> Request {
    Request::Remember(text.to_owned())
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
    let Reply::History(all) = &replies(&project, [Request::LoadHistory])[0] else { panic!("no history") };
    assert_eq!(all.len(), 90);
    assert!(all.contains(&"2\n\"29\"".to_owned()));

    let later = (0..20).map(|number| remember(&number.to_string())).chain([
        remember("19"),
        remember(&"x".repeat(4097)),
        Request::LoadHistory,
    ]);
    let Some(Reply::History(all)) = replies(&project, later).pop() else { panic!("no history") };
    assert_eq!((all.len(), &all[98..]), (100, &["18".to_owned(), "19".to_owned()][..]));
    assert_eq!(project.outside.join("home/prompt-history.jsonl").metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn a_damaged_history_costs_one_line_and_an_unwritable_one_is_reported_once() {
    let project = Project::new(&[("../home/prompt-history.jsonl", "\u{feff}\"one\"\r\n\"tw\n\"three\"")]);
    assert_eq!(
        replies(&project, [remember("four"), Request::LoadHistory])[1],
        Reply::History(["one", "three", "four"].map(String::from).to_vec())
    );

    let [Reply::Failed(reason), Reply::Done] =
        &replies(&Project::new(&[("../home", "a file")]), [remember("a"), remember("b")])[..]
    else {
        panic!("not reported once")
    };
    assert_has(reason, "prompt-history.jsonl");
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
