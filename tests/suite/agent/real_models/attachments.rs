//! The model starts informed: of the project, and of the files that a request is about.

use super::STATS;
use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks};

fn sent(project: &Project, flags: &[&str], request: &str) -> String {
    let model = Model::answering(|_| says("Fine"));
    project.run(&model, &[flags, &["-p", request]].concat()).succeeded();
    assert_eq!(model.chats().len(), 1);
    model.last_request()
}

/// Has hundreds of files, of which one is too large to send whole.
fn package() -> Project {
    let filler: String =
        (0..200).map(|number| format!("def helper_{number}(graph):\n    return graph\n\n\n")).collect();
    let project = Project::new(&[("lib/measures.py", &format!("{filler}def density(graph):\n    return 0.5\n"))]);
    for number in 0..300 {
        project.write(&format!("lib/parts/part_{number}.py"), format!("def part_{number}(graph):\n    return graph\n"));
    }
    project
        .write("tests/test_measures.py", "from lib.measures import density\nassert density(graph) == density(graph)\n");
    project
}

#[test]
fn the_first_request_comes_with_the_date_the_branch_the_state_and_a_map() {
    let project = package();
    project.shell("git init -q -b topic; git add -A; git commit -qm start; echo >> lib/measures.py");
    let years = || project.shell("date +%Y");
    let before = years();
    let text = sent(&project, &[], "Hi");
    let after = years();
    assert!([before, after].iter().any(|year| text.contains(&format!("Today is {}-", year.trim()))), "{text}");
    assert_has(&text, "Git: topic, modified: lib/measures.py. Files: lib/parts/ (300), lib/measures.py, tests/");
    assert!(text.ends_with("]\n\nHi") && text.len() < 300, "{text}");
}

#[test]
fn named_files_are_sent_once_and_shown_as_reads_without_breaking_the_prefix() {
    let files = [("src/stats.py", STATS), ("my notes.md", "```\nfenced\n```\n"), ("other.py", "unrelated\n")];
    let mut driver = Driver::new(&files, &[], [says("One"), says("Two")]);
    assert_has(&driver.ask("Compare stats.py with @\"my notes.md\" please"), "2 reads · my notes.md, stats.py");
    driver.ask("And what about src/stats.py?");
    let text = driver.model.last_request();
    assert_eq!(text.matches(STATS).count(), 1);
    assert_has(&text, "my notes.md\n````\n```\nfenced\n```\n````");
    assert_lacks(&text, "unrelated");
    let chats = driver.model.chats();
    assert!(extends(&chats[1], &chats[0]) && system(&chats[0]) == system(&driver.model.warm_ups()[0]));
}

#[test]
fn a_likely_definition_is_found_in_a_large_package() {
    for request in ["Why does nx.density give half for a graph?", "What does density in lib/measures.py do?"] {
        let text = sent(&package(), &[], request);
        assert_has(&text, "lib/measures.py (lines 801 to 802)\n```\ndef density(graph):\n    return 0.5\n```");
        assert!(text.len() < 600, "{text}");
    }
    assert_has(&sent(&package(), &[], "Why does tests/test_measures.py fail for density?"), "return 0.5");
}

#[test]
fn files_keep_to_their_share_of_a_small_window() {
    let project = Project::new(&[("a.txt", &"line\n".repeat(9000)), ("b.txt", &"row\n".repeat(9000))]);
    let text = sent(&project, &["--context-window", "4096"], "Compare @a.txt and @b.txt");
    assert!(text.contains("a.txt (lines 1 to") && text.contains("b.txt (lines 1 to") && text.len() < 4096, "{text}");
}

#[test]
fn a_secret_goes_only_by_a_mention_and_under_the_policy() {
    let project = Project::new(&[
        (".env", "PASSWORD=hunter2\n"),
        ("secrets.json", "{\"password\": \"hunter2\"}\n"),
        ("db.tfvars", "database_password=\"hunter2\"\n"),
        ("local.py", "KEY = 'hunter2'\n"),
        ("notes.py", "# hunter2\n"),
        (".gitignore", "local.py\n"),
    ]);
    for (flags, request, is_sent) in [
        (&["--yes"][..], "What is the password? Leave .env alone.", false),
        (&["--yes"], "What is the password?", false),
        (&[], "What is in @.env?", false),
        (&[], "Why does local.py fail?", false),
        (&[], "What is wrong? Do not read notes.py.", false),
        (&["--yes"], "What is in @.env?", true),
    ] {
        assert_eq!(sent(&project, flags, request).contains("hunter2"), is_sent, "{request}");
    }
}

#[test]
fn it_can_be_turned_off() {
    let project = Project::new(&[("stats.py", STATS)]);
    let model = Model::new([says("Fine")]);
    finish(project.zcoder(&model.host).env("ZCODER_ATTACH_CONTEXT", "off").args(["-p", "See @stats.py"])).succeeded();
    assert_eq!(model.last_request(), "See @stats.py");
}

#[test]
fn a_file_that_the_model_has_just_read_is_sent_again_only_once_it_has_changed() {
    for (change, is_sent) in [("true", false), ("echo '# more' >> stats.py", true)] {
        let read = calls("read_file", serde_json::json!({"path": "stats.py"}));
        let mut driver = Driver::new(&[("stats.py", STATS)], &[], [read, says("One"), says("Two")]);
        driver.ask("Hi");
        driver.project.shell(change);
        driver.ask("What is in stats.py?");
        assert_eq!(driver.model.last_request().contains("stats.py\n```"), is_sent);
    }
}

#[test]
fn of_a_long_text_only_the_surroundings_of_cited_lines_are_sent() {
    let news: String = (1..=600).map(|number| format!("Entry {number}\n")).collect();
    let project = Project::new(&[("NEWS.rst", &news)]);
    let text = sent(&project, &[], "What is meant in NEWS.rst:4, NEWS.rst:10 and NEWS.rst:300-302?");
    assert_has(&text, "NEWS.rst (lines 1 to 30)");
    assert_has(&text, "NEWS.rst (lines 280 to 322)");
    assert_lacks(&text, "Entry 100");
    assert_has(&sent(&project, &[], "What is meant in @NEWS.rst:4?"), "Entry 100");

    let export = project.sessions(&["export", &project.newest_session()]).to_string();
    assert_has(&export, "\"call_id\":null");
}
