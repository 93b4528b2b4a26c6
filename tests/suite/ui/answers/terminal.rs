//! Typing ahead of a question of `--repl`.

use serde_json::json;

use crate::support::assert_has;
use crate::support::model::*;
use crate::support::project::Project;
use crate::support::terminal::Terminal;

/// Starts a request, types `ahead` while the model works on it, and only then lets the model reply with `step`.
fn typed_ahead(project: &Project, step: Step, ahead: &str) -> (Terminal, Model) {
    let model = Model::new([step.after(project.root.join("gate")), says("All done")]);
    let mut terminal = Terminal::start(project.zcoder(&model.host).arg("--repl"));
    terminal.enter("go");
    terminal.types(ahead);
    terminal.until(ahead.lines().last().unwrap());
    project.write("gate", "");
    (terminal, model)
}

#[test]
fn neither_the_end_of_a_word_nor_a_sentence_answers() {
    let project = Project::new(&[]);
    let (mut terminal, model) = typed_ahead(&project, runs("touch ran"), "y\nthat is not oka");
    assert_has(&terminal.until("Allow?"), "typed ahead is no answer");
    terminal.enter("y");
    assert_has(&terminal.until("Allow?"), "begun before the question");
    for line in ["you must not", ""] {
        terminal.enter(line);
        terminal.until("Allow?");
    }
    assert_eq!((model.chats().len(), project.has("ran")), (1, false));
    terminal.enter("y");
    terminal.until("All done");
    assert!(project.has("ran"));
}

#[test]
fn the_rest_of_a_sentence_is_no_answer_to_the_models_question() {
    let project = Project::new(&[]);
    let asks = calls("ask_user", json!({"questions": [{"question": "Which?", "options": ["This", "That"]}]}));
    let (mut terminal, model) = typed_ahead(&project, asks, "use port 808");
    terminal.until("Enter takes");
    terminal.enter("1");
    terminal.until("Enter takes");
    terminal.enter("2");
    terminal.until("All done");
    assert_has(&model.last_history().pop().unwrap(), "Which? → That");
}
