//! Edits of which the user leaves some files or hunks out.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::json;
use zcoder_gui::protocol::{ApprovalDecision, ApprovalRequest, EditPart};
use zcoder_gui::tools::ToolOutput;

use crate::support::project::Project;
use crate::support::{assert_has, assert_lacks, random_sides};

/// Two changes to the file of `numbers`, far enough apart to be two hunks.
const TWO_HUNKS: &str = "@@\n n1\n-n2\n+TWO\n n3\n@@\n n17\n-n18\n+EIGHTEEN\n n19\n";

fn numbers() -> String {
    (1..=20).map(|number| format!("n{number}\n")).collect()
}

fn patch_without(project: &Project, patch: &str, parts: &[(usize, Option<usize>)]) -> ToolOutput {
    let parts: BTreeSet<_> = parts.iter().map(|&(file, hunk)| EditPart { file, hunk }).collect();
    project.call_reviewed("apply_patch", json!({"patch": patch}), |_| ApprovalDecision::Except(parts.clone()))
}

#[test]
fn any_choice_of_hunks_gives_the_bytes_that_git_apply_gives() {
    let project = Project::new(&[]);
    let mut compared = 0;
    for seed in 0..150 {
        let mut random = Rng::with_seed(seed);
        let [before, after] = random_sides(&mut random);
        let before = if seed % 4 == 0 { before.replace('\n', "\r\n") } else { before };
        project.write("f", &before);
        project.write("../g/f", &before);
        project.call("read_file", json!({"path": "f"}));
        let mut taken = String::new();
        let mut left_out = BTreeSet::new();
        project.call_reviewed("write_file", json!({"path": "f", "content": after}), |subject| {
            let ApprovalRequest::Edit(diffs) = subject else { panic!("asked about {subject:?}") };
            let hunks = &diffs[0].hunks;
            for (index, hunk) in hunks.iter().enumerate() {
                let last = hunk.lines.last().unwrap();
                if random.bool() {
                    taken += &hunks.as_str()[hunk.offset..last.offset + last.raw.len()];
                } else {
                    left_out.insert(EditPart { file: 0, hunk: Some(index) });
                }
            }
            ApprovalDecision::Except(left_out.clone())
        });
        if !taken.is_empty() {
            project.write("../g/taken.patch", format!("--- a/f\n+++ b/f\n{taken}"));
            project.shell("cd ../g && git init -q && git apply --whitespace=nowarn taken.patch");
            compared += usize::from(!left_out.is_empty());
        }
        assert_eq!(project.read("f"), project.read("../g/f"), "seed {seed}");
    }
    assert!(compared > 75, "only {compared} choices took a part");
}

#[test]
fn the_model_is_told_what_was_applied_and_what_was_not() {
    let project = Project::new(&[("b", &numbers()), ("c", "kept\n")]);
    project.call("read_file", json!({"path": "c"}));
    let patch = format!("*** Add File: a\n+new\n*** Update File: b\n{TWO_HUNKS}*** Delete File: c\n");
    let report = patch_without(&project, &patch, &[(1, Some(1)), (2, None)]);
    assert_eq!([project.read("a"), project.read("c")], ["new\n", "kept\n"]);
    assert_eq!(project.read("b"), numbers().replace("n2\n", "TWO\n"));
    assert_eq!(report.outcome, "2 files changed, +2 -1, 1 file and 1 hunk left out");
    assert_eq!(report.changed, ["a", "b"]);
    let (applied, rest) = report.text.split_once("\nThat is all that was applied.").unwrap();
    assert_eq!(applied, "Created a (+1 -0)\nChanged b (+1 -1)");
    assert_has(rest, "- All of the change to c\n- Hunk 2 of b\n n15\n n16\n n17\n-n18\n+EIGHTEEN\n");
    assert_lacks(rest, "TWO");
}

#[test]
fn a_move_is_left_out_whole_or_made_with_the_hunks_that_are_taken() {
    let project = Project::new(&[("old", &numbers())]);
    let patch = format!("*** Add File: a\n+new\n*** Update File: old\n*** Move to: renamed\n{TWO_HUNKS}");
    assert_has(&patch_without(&project, &patch, &[(1, None)]).text, "change to renamed (renamed from old)");
    assert!(project.has("a") && !project.has("renamed"));
    assert_eq!(project.read("old"), numbers());

    project.shell("rm a");
    patch_without(&project, &patch, &[(1, Some(0))]);
    assert!(!project.has("old"));
    assert_eq!(project.read("renamed"), numbers().replace("n18", "EIGHTEEN"));
}

#[test]
fn a_part_keeps_the_encoding_of_its_file() {
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = |text: &str| [text.as_bytes(), b"caf\xe9\n"].concat();
    for encode in [utf16, latin1] as [fn(&str) -> Vec<u8>; 2] {
        let project = Project::new(&[]);
        project.write("f", encode(&numbers()));
        let report = patch_without(&project, &format!("*** Update File: f\n{TWO_HUNKS}"), &[(0, Some(1))]);
        assert!(report.succeeded, "{report:?}");
        assert_eq!(std::fs::read(project.root.join("f")).unwrap(), encode(&numbers().replace("n2\n", "TWO\n")));
    }
}

#[test]
fn a_file_that_has_changed_meanwhile_is_never_overwritten() {
    for (changed, is_applied) in [("a", false), ("b", true)] {
        let project = Project::new(&[("a", &numbers()), ("b", &numbers())]);
        let patch = format!("*** Update File: a\n{TWO_HUNKS}*** Update File: b\n{TWO_HUNKS}");
        let report = project.call_reviewed("apply_patch", json!({"patch": patch}), |_| {
            project.write(changed, "mine\n");
            ApprovalDecision::Except([EditPart { file: 0, hunk: Some(0) }, EditPart::whole(1)].into())
        });
        assert_eq!(project.read(changed), "mine\n");
        assert_eq!(report.succeeded, is_applied, "{report:?}");
    }
}

#[test]
fn an_answer_that_does_not_fit_the_request_changes_nothing() {
    let project = Project::new(&[("f", &numbers())]);
    let patch = format!("*** Update File: f\n{TWO_HUNKS}");
    for parts in [&[(1, None)][..], &[(usize::MAX, None)], &[(0, Some(2))], &[(0, None)], &[(0, Some(0)), (0, Some(1))]]
    {
        assert!(!patch_without(&project, &patch, parts).succeeded, "{parts:?}");
        assert_eq!(project.read("f"), numbers());
    }
    project.call_reviewed("run_command", json!({"command": "touch ran"}), |_| ApprovalDecision::Except([].into()));
    assert!(!project.has("ran"));
}
