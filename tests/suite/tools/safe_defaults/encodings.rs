//! Text that is not UTF-8 is never misread in silence, and an edit keeps its other bytes.

use serde_json::json;

use super::unasked;
use crate::support::model::*;
use crate::support::project::Project;
use crate::support::{assert_has, assert_lacks};

fn bytes(project: &Project, path: &str) -> Vec<u8> {
    std::fs::read(project.root.join(path)).unwrap()
}

#[test]
fn utf16_with_a_mark_is_read_searched_and_edited_like_any_file() {
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let encoded = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect::<Vec<_>>();
        let project = Project::new(&[]);
        project.write("a.rc", encoded("café 😀\r\nsize = 1\r\n"));
        assert_eq!(unasked(&project, "read_file", json!({"path": "a.rc"})), "café 😀\nsize = 1\n");
        assert_has(&unasked(&project, "search", json!({"query": "café"})), "1: café 😀");
        let edit = project.call("replace_text", json!({"path": "a.rc", "old_text": "= 1", "new_text": "= 二"}));
        assert_has(edit.diffs[0].hunks.as_str(), "+size = 二");
        project.call("apply_patch", json!({"patch": "--- a/a.rc\n+++ b/a.rc\n@@\n size = 二\n+end\n"}));
        assert_eq!(bytes(&project, "a.rc"), encoded("café 😀\r\nsize = 二\r\nend\r\n"));
        project.call("write_file", json!({"path": "a.rc", "content": "é\n"}));
        assert_eq!(bytes(&project, "a.rc"), encoded("é\r\n"));
    }
}

#[test]
fn an_unknown_encoding_is_said_and_its_bytes_outlast_an_edit() {
    // The second is Shift-JIS, with a backslash for a second byte. The third spells an escape itself.
    for comment in [&b"caf\xe9 \x80"[..], b"\x95\x5c\x8e\xa6", b"\xe9 is '\\xE9'"] {
        let with = |code: &str| [b"# ", comment, b"\n", code.as_bytes()].concat();
        let project = Project::new(&[]);
        project.write("a.txt", with("size = 1\n"));
        let read = unasked(&project, "read_file", json!({"path": "a.txt"}));
        assert_has(&read, "is not UTF-8");
        assert_lacks(&read, "\u{fffd}");
        assert_has(&unasked(&project, "search", json!({"query": "é"})), "a.txt (not UTF-8");
        project.call("replace_text", json!({"path": "a.txt", "old_text": "= 1", "new_text": "= 2"}));
        assert_eq!(bytes(&project, "a.txt"), with("size = 2\n"));
        let copied = format!("{}\nsize = 3\n", read.lines().next().unwrap());
        project.call("write_file", json!({"path": "a.txt", "content": copied}));
        assert_eq!(bytes(&project, "a.txt"), with("size = 3\n"));
        let mixed = json!({"path": "a.txt", "old_text": "size", "new_text": "größe"});
        assert_has(&project.refusal("replace_text", mixed), "the bytes for ö are not known");
    }
}

#[test]
fn instructions_and_output_in_an_unknown_encoding_are_not_garbled_in_silence() {
    let project = Project::new(&[]);
    project.write("AGENTS.md", b"Say caf\xe9.\n");
    let model = Model::new([runs(r"printf 'caf\351\nsald\344-5\n\033]open\nlater'"), says("Fine")]);
    assert_has(&project.run(&model, &["--yes", "-p", "go"]).stderr, "AGENTS.md is not UTF-8");
    assert_has(system(&model.chats()[0]), r"Say caf\xE9.");
    assert_has(&model.last_history()[2], "caf\\xE9\nsald\\xE4-5\nopen\nlater");
}

#[test]
fn the_model_is_told_of_the_line_ends_that_an_edit_keeps() {
    let project = Project::new(&[("run.sh", "#!/bin/sh\r\necho hi\r\n")]);
    assert_has(&unasked(&project, "read_file", json!({"path": "run.sh"})), "CRLF");
    assert_has(&unasked(&project, "write_file", json!({"path": "run.sh", "content": "#!/bin/sh\necho hi\n"})), "CRLF");
}
