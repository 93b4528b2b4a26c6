//! Long output, old results and endless replies are kept out of the context. Sampling and the window suit the model.

use serde_json::json;

use crate::support::http::{Request, Response};
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks};

#[test]
fn long_output_is_cut_to_its_failures_and_verdict_and_the_rest_can_be_read() {
    let mut project = Project::new(&[]);
    project.context.output_limit = 32768;
    let cases = |range: &str| format!("seq -f 'case_%g_handles_error ... ok' {range}");
    project.write("test_ok.sh", format!("{}; echo 2000 passed", cases("2000")));
    let text = project.call("run_command", json!({"command": "sh test_ok.sh"})).text;
    assert!(text.contains("\n2000 passed\n") && text.len() < 1300, "{text}");

    let failure = "echo 'FAILED case_x'; echo '  left: 1'";
    project.write("test_bad.sh", format!("{}; {failure}; {}; echo 1 failed; exit 1", cases("2000"), cases("2000")));
    let text = project.call("run_command", json!({"command": "sh test_bad.sh"})).text;
    assert!(
        text.contains("FAILED case_x\n  left: 1\n") && text.contains("\n1 failed\n") && text.len() < 4400,
        "{text}"
    );
    let name = text.rsplit(' ').next().unwrap().trim_end_matches(".]");
    let rest = project.call("read_file", json!({"path": name, "start_line": 1500, "end_line": 1500})).text;
    assert_eq!(rest, "1500: case_1500_handles_error ... ok\n");
    assert_has(&project.refusal("read_file", json!({"path": "output:000000"})), "Run the command again");
}

#[test]
fn old_results_are_shortened_in_rare_batches_before_any_summary() {
    let project = Project::new(&[]);
    let reads = (0..20).map(|number| {
        project.write(&format!("f{number}"), format!("file {number}\n{}", "some words\n".repeat(300)));
        calls("read_file", json!({"path": format!("f{number}")}))
    });
    let model = Model::new(reads.chain([says("Fine"), says("Again")]));
    let flags = ["--context-window", "16384", "-p", "go"];
    assert_eq!(project.run(&model, &flags).succeeded().stdout, "Fine\n");
    let history = model.last_history();
    assert!(history[2].starts_with("tool: file 0\n") && history[2].ends_with("Repeat the call if you need it.]"));
    assert!(history.last().unwrap().len() > 3000);
    project.run(&model, &[&["--continue"][..], &flags].concat()).succeeded();
    let chats = model.chats();
    let rewrites = chats.windows(2).filter(|pair| !extends(&pair[1], &pair[0])).count();
    assert!((1..=2).contains(&rewrites) && chats.iter().all(|chat| system(chat) == system(&chats[0])), "{rewrites}");
}

#[test]
fn a_reply_that_repeats_itself_is_cut_off_and_left_out() {
    let sentence = "I will now look at the file. ";
    let model =
        Model::new([lines(vec![content(sentence); 1200].into_iter().chain([done("length", 8192)])), says("Fine")]);
    let run = Project::new(&[]).run(&model, &["-p", "go"]).succeeded();
    assert!(run.stdout == "Fine\n" && run.stderr.matches(sentence).count() < 100, "{}", run.stderr);
    assert_lacks(&model.last_request(), sentence);

    let zeros = format!("[{}]", "0, ".repeat(1000));
    assert_eq!(Project::new(&[]).run(&Model::new([says(&zeros)]), &["-p", "go"]).stdout.trim_end(), zeros);
}

#[test]
fn reasoning_past_its_budget_is_cut_off_and_the_turn_goes_on_without() {
    let thoughts = (0..3000).map(|step| json!({"message": {"thinking": format!("Step {step}. ")}}));
    let long = lines(thoughts.chain([content("Late"), done("stop", 9000)]));
    let model = Model::new([long.clone(), calls("list_files", json!({})), says("Fine")]);
    assert_eq!(Project::new(&[]).run(&model, &["-p", "go"]).succeeded().stdout, "Fine\n");
    let thinks: Vec<_> = model.chats().iter().map(|chat| chat["think"] == true).collect();
    assert_eq!(thinks, [true, false, true]);
    assert_has(&model.last_request(), "Step 1550. Step 1551.");
    assert_eq!(Project::new(&[]).run(&Model::new([long]), &["--effort", "high", "-p", "go"]).stdout, "Late\n");
}

#[test]
fn sampling_is_set_for_each_model() {
    let project = Project::new(&[]);
    project.write(
        "../home/config.toml",
        "temperature = 1\n[models.qwen3-coder]\ntemperature = 0.6\ntop_k = 20\npresence_penalty = 0\n",
    );
    let model = Model::answering(|_| says("Fine"));
    project.run(&model, &["-p", "go"]).succeeded();
    project.run(&model, &["-m", "plain:1b", "-p", "go"]).succeeded();
    finish(project.zcoder(&model.host).env("ZCODER_TEMPERATURE", "0.1").args(["-p", "go"])).succeeded();
    let options =
        |chat: &serde_json::Value| ["temperature", "top_k", "presence_penalty"].map(|key| chat["options"][key].clone());
    assert_eq!(
        json!(model.chats().iter().map(options).collect::<Vec<_>>()),
        json!([[0.6, 20, 0.0], [1.0, null, null], [0.1, 20, 0.0]])
    );
    for (section, problem) in
        [("[models.a]\ntop_p = 7", "from 0 to 1"), ("[models.qwen3.5]\ntop_k = 1", "needs quotes")]
    {
        project.write("../home/config.toml", section);
        let run = project.run(&model, &["-p", "go"]);
        assert!(run.status == 2 && run.stderr.contains(problem), "{}", run.stderr);
    }
}

#[test]
fn auto_takes_the_largest_window_that_fits_unless_a_size_is_set() {
    let server = |request: &Request| match request.path.as_str() {
        "/api/tags" => Some(Response::json(200, json!({"models": [{"name": "qwen3-coder:latest", "size": 1000}]}))),
        "/api/show" => {
            let info = json!({
                "general.architecture": "x", "x.context_length": 131_072, "x.block_count": 1, "x.embedding_length": 8,
                "x.attention.head_count": 1, "x.attention.head_count_kv": 1,
            });
            Some(Response::json(200, json!({"model_info": info})))
        }
        _ => None,
    };
    let model = Model::special(|_| says("Fine"), server);
    let project = Project::new(&[]);
    project.run(&model, &["-p", "go"]).succeeded();
    finish(project.zcoder(&model.host).env("ZCODER_CONTEXT_FALLBACK", "16384").args(["-p", "go"])).succeeded();
    let windows: Vec<_> = model.chats().iter().map(|chat| chat["options"]["num_ctx"].clone()).collect();
    assert_eq!(windows, [131_072, 16384]);
}
