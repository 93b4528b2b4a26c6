//! The parsers that we wrote, on mutated input. That of the relay is in `agent/relay.rs`, and those of pictures are in
//! `pictures/decoding.rs`.

use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio_util::sync::CancellationToken;
use zcoder_gui::agent::{ReplySplitter, recover_calls};
use zcoder_gui::config::CommandRule;
use zcoder_gui::extensions::agents::Agents;
use zcoder_gui::extensions::commands::Commands;
use zcoder_gui::extensions::hooks::{Answer, Event, HookFiles};
use zcoder_gui::extensions::template::Piece;
use zcoder_gui::text::markdown::{Markdown, Options, Syntax, linked_pictures};
use zcoder_gui::text::masking::{KnownSecrets, Masker, Secrets};
use zcoder_gui::text::style::Style;
use zcoder_gui::ui::canvas::frame::{Frame, Viewport};
use zcoder_gui::ui::canvas::joining::join;
use zcoder_gui::ui::canvas::theme::Theme;
use zcoder_gui::web::{self, Page, Route, WebUrl};
use zcoder_gui::workspace::edit::patch::{self, snippet};
use zcoder_gui::workspace::process::Ending;
use zcoder_gui::workspace::process::recording::Recording;
use zcoder_gui::workspace::shell::guard::{Places, objection};
use zcoder_gui::workspace::shell::{Reachable, Rules};
use zcoder_gui::workspace::syntax::{dropped_definitions, new_errors};

use crate::model::wire;
use crate::support::frames::check_frame;
use crate::support::fuzzer::{fuzz, pieces};
use crate::support::http::{Response, Server};
use crate::support::project::Project;

#[test]
fn patches() {
    let project =
        Project::new(&[("a", "one\n\ttwo\nthree\n\nfn f()\n  x\n  x\nlast"), ("b", "\u{feff}é\r\n日\r\n"), ("e", "")]);
    let samples = [
        "--- a/a\n+++ b/a\n@@ -1,3 +1,3 @@\n one\n-\ttwo\n+2\n three\n@@ -8 +8,2 @@\n-last\n\\ No newline at end of file\n+l\n+m\n",
        "diff --git a/b b/c\nold mode 100644\nnew mode 100755\nrename from b\nrename to \"\\303\\251\"\n--- a/b\n+++ b/c\n@@\n é\n-日\n+本\n",
        "From 1 Mon Sep 17 00:00:00 2001\n\ndiff --git a/n b/n\nnew file mode 100644\n--- /dev/null\n+++ b/n\n@@ -0,0 +1 @@\n+x\n-- \n2.39\n",
        "*** a\t2020\n--- a\t2020\n***************\n*** 1,3 ****\n  one\n! \ttwo\n  three\n--- 1,3 ----\n  one\n! 2\n  three\n",
        "*** Begin Patch\n*** Update File: a\n*** Move to: d/a\n@@ fn f()\n-x\n+y\n+  z\n x\n\n*** Add File: n\n+x\n*** Delete File: e\n*** End Patch\n",
    ];
    let words = [
        "@@",
        "@@ -2,0 +3 @@\n",
        "-",
        "+",
        "! ",
        "\\ x\n",
        " x\n",
        "-  x\n",
        "+\n",
        "*** End of File\n",
        "../",
        "/",
        "copy from a\n",
    ];
    fuzz(4000, &samples, &words, |text, _| {
        let workspace = &project.context.workspace;
        let Ok(changes) = patch::parse(text, workspace).and_then(|files| patch::plan(workspace, &files)) else {
            return false;
        };
        for diff in changes.diffs() {
            assert!(Path::new(&diff.path).iter().all(|name| name != ".." && name != "/"), "{}", diff.path);
        }
        true
    });
}

#[test]
fn code_blocks_merge_without_losing_a_definition_or_breaking_the_syntax() {
    let files = [
        (
            "a.py",
            "import os\n\n\nclass Café:\n    @cached\n    def size(self):\n        \"\"\"日.\"\"\"\n        return 1\n\n\ndef f():\n    pass\n",
        ),
        (
            "a.js",
            "const { a } = require('a');\n\n/** É. */\nfunction f() {\n  return 1;\n}\n\nclass C {\n  g() {}\n}\n\nmodule.exports = { f };",
        ),
        ("a.rs", "use a::{b, c};\n\n#[derive(Debug)]\nstruct S;\n\nimpl S {\n    pub fn f(&self) {}\n}\n"),
        ("a.ini", "[é]\nport = 1\nhost = a\n\n[b]\nport = 2\n"),
    ];
    let samples =
        [&files.map(|(_, text)| text)[..], &["def size(self):\n    return 2\n", "function h() {}\n"]].concat();
    let words = ["\n", "    ", "}", "{", "# ...\n", "def g():\n  1\n", "fn g(&self) {}\n", "@a\n", "f", "é", "x = 1\n"];
    fuzz(1500, &samples, &words, |block, random| {
        let (name, old) = files[random.usize(..files.len())];
        let path = Path::new(name);
        let request = snippet::Request { text: ["Fix it", "Add it"][random.usize(..2)], removes: false };
        let Ok(merged) = snippet::merge(path, old, block, request) else { return false };
        assert_eq!(dropped_definitions(path, old, &merged), [""; 0], "{block}\n{merged}");
        assert_eq!(new_errors(path, old, &merged), [], "{block}\n{merged}");
        true
    });
}

#[test]
fn calls_written_as_text() {
    let samples = [
        "<tool_call>read<arg_key>path</arg_key><arg_value>a</arg_value></tool_call>",
        "<｜DSML｜tool_calls><｜DSML｜invoke name=\"f\"><｜DSML｜parameter name=\"a\" string=\"false\">1</｜DSML｜parameter></｜DSML｜invoke>",
        "<|channel|>commentary to=functions.f<|message|>{}<|call|>",
        "<think>Hm</think>\nFirst:\n<tool_call>\n{\"name\": \"read\", \"arguments\": {\"path\": \"a\"}}\n</tool_call>",
        "<function=write>\n<parameter=content>\n```\nx\n</parameter>\n</function>\n</tool_call>",
        "<|tool_call_start|>[f(a=-1.5e3, b=[True, None], c={'k': \"\"\"\\u00e9\\x41\\n\"\"\"}), g()]<|tool_call_end|>",
        "[TOOL_CALLS]read[ARGS]{\"path\": \"a\"}",
        "[{\"name\": \"f\", \"parameters\": {}}]",
    ];
    let words = [
        "<",
        "[",
        "]",
        "(",
        ")",
        "{",
        "}",
        "'",
        "=",
        ",",
        "`",
        "```",
        "> ",
        "\\u",
        "\\U",
        "<think>",
        "</think>",
        "<|python_tag|>",
    ];
    fuzz(4000, &samples, &words, |text, random| {
        let sort = |pieces: &[&str]| -> (String, String) {
            let mut opening = ReplySplitter::default();
            let sorted: Vec<_> = pieces.iter().map(|piece| opening.push(piece)).collect();
            sorted.into_iter().chain([opening.finish()]).map(|sorted| (sorted.reasoning, sorted.text)).unzip()
        };
        let [whole, cut] = [sort(&[text]), sort(&pieces(text, random))];
        assert_eq!([whole.0.trim(), whole.1.trim()], [cut.0.trim(), cut.1.trim()]);
        recover_calls(text).inspect(|(prose, calls)| assert!(prose.len() < text.len() && !calls.is_empty())).is_some()
    });
}

/// `tools/rules.rs` holds such lines against what bash does with them.
#[test]
fn command_lines() {
    let rule = |text: &str| CommandRule::of(text.split(' ').map(str::to_owned).collect()).unwrap();
    let rules = Rules { allow: ["ok", "git log", "env", "xargs", "sh"].map(rule).into(), deny: vec![rule("git push")] };
    let samples = [
        "ok 'a b' \"c\" 2>&1 | xargs -n1 ok && git log -3 >/dev/null",
        "env A=1 sudo -u x timeout 5 sh -c 'git push; ok' &",
        "for f in *; do find . -exec rm -rf {} \\; ; done; cd /; rm -r ~/ $HOME/../*",
        "cat <<EOF >/dev/sda\n$(ok `x`) ${a:-b} $'\\x41'\nEOF\n",
    ];
    let words = [
        ";", "|", "&", "(", ")", "'", "$(", "`", ">", "<<<", "{", "}", "#", "-", "--", "eval ", "bash -c ", "env -S ",
        "ssh x ",
    ];
    let places = Places { workspace: Path::new("/w"), directory: Path::new("/w/d"), home: Some(Path::new("/home/u")) };
    fuzz(1500, &samples, &words, |line, _| {
        let reachable = Reachable::of(line);
        let proposal = rules.proposal(line);
        let wider = Rules { allow: [rules.allow.clone(), proposal.clone()].concat(), ..rules.clone() };
        assert!(proposal.is_empty() || (wider.covers(line) && !rules.covers(line)));
        objection(&reachable, &places).is_some() | rules.denial(&reachable).is_some() | wider.covers(line)
    });
}

#[test]
fn model_streams() {
    let chunk = |delta| json!({"choices": [{"index": 0, "delta": delta}]});
    let call = json!({"index": 0, "id": "a", "function": {"name": "f", "arguments": "{\"p\":"}});
    let item = json!({"type": "function_call", "id": "i", "call_id": "a", "name": "f", "arguments": "{}"});
    let usage = json!({"input_tokens": 7, "output_tokens": 3, "prompt_tokens": 7, "cache_read_input_tokens": 1});
    let ollama = [
        json!({"message": {"content": "é", "thinking": "hm", "tool_calls": [{"function": {"name": "f", "arguments": {}}}]}}),
        json!({"done": true, "done_reason": "stop", "prompt_eval_count": 7, "eval_count": 3}),
    ];
    let chat = [
        chunk(json!({"content": "é", "reasoning": "hm", "reasoning_details": [{"index": 0, "text": "t"}]})),
        chunk(json!({"tool_calls": [call]})),
        json!({"choices": [{"finish_reason": "tool_calls"}], "usage": usage}),
        json!("[DONE]"),
    ];
    let responses = [
        json!({"type": "response.output_text.delta", "output_index": 0, "delta": "é"}),
        json!({"type": "response.output_item.added", "output_index": 1, "item": item}),
        json!({"type": "response.output_item.done", "output_index": 1, "item": item}),
        json!({"type": "response.completed", "response": {"status": "completed", "output": [item], "usage": usage}}),
    ];
    let messages = [
        json!({"type": "message_start", "message": {"usage": usage}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "a", "name": "f"}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": "{}"}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    let replies = [
        ("ollama", Response::lines(200, ollama)),
        ("openai", Response::events(chat)),
        ("responses", Response::events(responses)),
        ("anthropic", Response::events(messages)),
    ];
    let next = Arc::new(Mutex::new(Response::json(500, json!(null))));
    let shared = next.clone();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let server = Server::new(move |_| shared.lock().unwrap().clone());
    let providers = replies.each_ref().map(|(name, reply)| (wire::connect(name, &server), reply));
    let words = [
        "null",
        "[]",
        "{}",
        "7",
        "\"x\"",
        "\"index\":9,",
        "\"error\":{},",
        "\"type\":\"error\",",
        "data: 1\n\n",
        "data: []\n\n",
        "event: ",
    ];
    fuzz(200, &replies.each_ref().map(|(_, reply)| reply.body.as_str()), &words, |body, random| {
        let answers = providers.iter().filter(|(provider, reply)| {
            let [whole, cut] = [usize::MAX, random.usize(16..200)].map(|piece| {
                *next.lock().unwrap() = Response { body: body.to_owned(), piece, ..(*reply).clone() };
                runtime.block_on(wire::read(&**provider)).map_err(|error| error.message)
            });
            assert_eq!(whole, cut);
            whole.is_ok()
        });
        answers.count() > 0
    });
}

#[test]
fn markdown() {
    let samples = [
        include_str!("screens/every-construct.md"),
        "> 1. a\n>    ```rs\n>    \tx\n>    ```\n> - [ ] **b *c*** __d__ a*b*c\n",
        "| a | `b` |\n|:-|-:|\n| 日本<br>x | [l](https://x.org) |\n\n[r]: <u> 't'\n![i][r] &amp;\n===\n<div>\n\n    x\n",
        "$$\n\\frac{é}{2}\n=\n$$\n\\(a_1\\) $b$ **提示：**先[^1]\n\n[^1]: x\n\n> [!TIP]\n> \\[\n\n```md\n```c\n```\n```\n",
        "<p align=a>\n<a href='é'><img src=\"b\"> &lt;</a></p>\n\n<details><summary>s</summary>\n\n- <b>x</b> | `a|b` |\n",
    ];
    let words = [
        "- ",
        "1. ",
        "> ",
        "```",
        "~~~",
        "`",
        "|",
        "|-|",
        "#",
        "*",
        "**",
        "_",
        "[",
        "](",
        ")",
        "<",
        "<br>",
        "&#9;",
        "  \n",
        "http://a.b",
    ];
    fuzz(1000, &samples, &words, |text, random| {
        let options = Options {
            cells: random.usize(6..90),
            base: Style::TEXT,
            syntax: [Syntax::Full, Syntax::KeptLines, Syntax::OnlyFences][random.usize(..3)],
        };
        let [mut streamed, mut whole] = [(); 2].map(|()| Markdown::new(options));
        let mut end = 0;
        for piece in pieces(text, random) {
            end += piece.len();
            streamed.update(&text[..end], true);
            assert!(streamed.rows().is_sorted_by_key(|row| row.anchor));
        }
        for markdown in [&mut streamed, &mut whole] {
            markdown.update(text, false);
        }
        assert!(streamed.rows() == whole.rows());
        for row in whole.rows() {
            assert!(row.width() <= options.cells, "{:?} is wider than {}", row.text(), options.cells);
            assert!(row.spans.iter().filter_map(|span| span.source.clone()).all(|bytes| text.get(bytes).is_some()));
        }
        assert!(linked_pictures(text).into_iter().all(|picture| text.get(picture.source).is_some()));
        !whole.rows().is_empty()
    });
}

#[test]
fn terminal_output() {
    let samples = [
        "\x1b[1;31ma\x1b[m\r\n10%\r\x1b[K日本\x1b[38;5;46mc\x1b[48;2;0;0;255m\n\x1b[2Ab\x1b[3C\x1b[J\x1b]0;t\x07\x08\x1b[5G",
    ];
    let words = [
        "\x1b",
        "\x1b[",
        "\x1b]",
        "\x1bP",
        ";",
        ":",
        "A",
        "B",
        "F",
        "m",
        "38;",
        "\x1b[99A",
        "\x1b[2K",
        "\n\n\n\n\n\n\n\n",
        "\u{9b}",
    ];
    fuzz(4000, &samples, &words, |text, random| {
        let limit = random.usize(1..400);
        let mut recording = Recording::new(limit);
        for piece in text.as_bytes().chunks(random.usize(1..50)) {
            recording.write(piece);
        }
        let preview = recording.preview();
        let printed = recording.finish();
        assert!(printed.text.len() < limit + 40 && !printed.text.contains(['\x1b', '\r']));
        for printed in [&preview, &printed] {
            assert!(printed.color_spans.iter().all(|tint| printed.text.get(tint.bytes.clone()).is_some()));
        }
        !printed.color_spans.is_empty()
    });
}

#[test]
fn hook_files() {
    let project = Project::new(&[]);
    let settings = project.settings("127.0.0.1:1", &[]);
    let samples = [
        r#"{"hooks": {"PreToolUse": [{"matcher": "Edit|Write", "hooks": [{"type": "command", "command": "./a.sh 'é'", "timeout": 5}]}]}}"#,
        r#"{"hooks": {"Stop": [{"hooks": [{"command": "a", "args": ["${CLAUDE_PROJECT_DIR}/b"], "async": true, "statusMessage": "c"}]}]}}"#,
        r#"{"env": {}, "hooks": {"PostToolUse": {"matcher": "mcp__.*", "hooks": [{"command": "a", "if": "Bash(git push *)"}]}}}"#,
    ];
    let words =
        ["(", ")", "*", "[", "$", "'", "../", "\\n", "\\u001b", "e308", "e-308", "null", "\"if\": \"Edit(**/{a,b)\","];
    let input = json!({"tool_name": "Bash", "tool_input": {"command": "git push x", "file_path": "/a/b.rs"}});
    fuzz(1500, &samples, &words, |text, _| {
        // They are only read, and none runs.
        project.write(".claude/settings.json", text);
        let found = HookFiles::read(&settings);
        if serde_json::from_str::<serde_json::Value>(text.trim_start_matches('\u{feff}')).is_err() {
            assert!(found.files.is_empty() && (text.trim().is_empty() || !found.problems.is_empty()));
        }
        for hook in found.files.iter().flat_map(|file| &file.hooks) {
            // What the user reviews must not hide a second line, and no hook may run for ever.
            assert!(!hook.line().contains('\n') && hook.timeout.as_secs() <= 86_400);
            assert!(!hook.applies(Event::Stop, &input) || hook.event == Event::Stop);
            hook.applies(hook.event, &input);
        }
        !found.files.is_empty()
    });
}

#[test]
fn hook_answers() {
    let events = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"];
    let groups = events.map(|event| (event.to_owned(), json!([{"hooks": [{"command": "true"}]}])));
    let project = Project::new(&[("../home/hooks.json", &serde_json::Value::from_iter(groups).to_string())]);
    let hooks = HookFiles::read(&project.settings("127.0.0.1:1", &[])).files.remove(0).hooks;
    let samples = [
        r#"{"decision": "block", "reason": "No é", "continue": false, "stopReason": "x", "systemMessage": "y"}"#,
        r#"{"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "r", "updatedInput": {"a": 1}}}"#,
        r#"{"hookSpecificOutput": {"permissionDecision": "allow", "additionalContext": "c", "updatedToolOutput": {"stdout": "o"}}}"#,
    ];
    fuzz(4000, &samples, &["null", "[]", "{}", "7", "\"\"", "\"decision\": \"approve\","], |stdout, random| {
        let hook = &hooks[random.usize(..hooks.len())];
        let endings = [Ending::Exited(0), Ending::Exited(1), Ending::Exited(2), Ending::Signalled(9), Ending::TimedOut];
        let ending = endings[random.usize(..endings.len())];
        let answer = Answer::read(hook, ending, stdout, ["", "why"][random.usize(..2)]);
        let said = serde_json::from_str::<serde_json::Value>(stdout).unwrap_or_default();
        let is_denied = hook.event == Event::PreToolUse && said["hookSpecificOutput"]["permissionDecision"] == "deny";
        let has_exited = matches!(ending, Ending::Exited(_));
        if ending == Ending::Exited(2) || (has_exited && (is_denied || said["decision"] == "block")) {
            assert!(answer.objection.as_ref().is_some_and(|reason| !reason.is_empty()), "{answer:?}");
        }
        // Only a guard that has run to its end can let a call through, or change it.
        if answer.permit.is_some() || answer.input.is_some() {
            assert!(hook.event == Event::PreToolUse && has_exited, "{answer:?}");
        }
        answer.objection.is_some()
    });
}

#[test]
fn custom_commands_and_named_agents() {
    let project = Project::new(&[]);
    let settings = project.settings("127.0.0.1:1", &[]);
    let samples = [
        "---\ndescription: Use when: é\nargument-hint: [a] [b]\narguments: [file, line]\n---\nFix $file:$line and $0 !`git log '$1' \"$ARGUMENTS\"`",
        "---\nname: The critic\ndescription: >\n  Finds\n  faults\ntools:\n  - Read\n  - Bash(git *)\nmaxTurns: 3\nmodel: inherit\n---\nBe harsh",
        "---\ndescription: \"a\"\nsubtask: true\n---\n```!\ncat $1 # $2\n```\n$ARGUMENTS[1] \\$1 $$",
    ];
    let words =
        ["---\n", ": ", "- ", "[", "{", "&a ", "*a", "|\n", "#", "'", "$", "$9", "!`", "`", "```", "$(", "name: "];
    let is_word = |name: &str| !name.is_empty() && !name.contains(char::is_whitespace);
    let shell_lines = |pieces: &[Piece]| pieces.iter().filter(|piece| matches!(piece, Piece::Shell(_))).count();
    fuzz(1000, &samples, &words, |text, _| {
        for path in [".claude/commands/a.md", ".agents/commands/b.md", ".claude/agents/c.md"] {
            project.write(path, text);
        }
        let commands = Commands::discover(&settings, &project.root, |_| None);
        let agents = Agents::discover(&settings, &project.root);
        // Each file defines something, or the user is told why it does not.
        assert!(
            commands.all.len() + commands.problems.len() >= 2
                && (!agents.all.is_empty() || !agents.problems.is_empty())
        );
        for agent in &agents.all {
            assert!(is_word(&agent.name) && !agent.description.contains('\n') && agent.max_turns != Some(0));
        }
        for command in &commands.all {
            assert!(!command.description.contains('\n') && !command.template.hint.contains('\n'));
            // Nothing that is typed becomes a shell line. The lines are only counted, and none runs.
            let [plain, marked] = ["a b", "!`a` ```!\nb\n``` $1"].map(|typed| command.template.fill(typed));
            if let (Ok(plain), Ok(marked)) = (plain, marked) {
                assert_eq!(shell_lines(&plain), shell_lines(&marked));
            }
        }
        !commands.all.is_empty() && !agents.all.is_empty()
    });
}

#[test]
fn web_pages() {
    let samples = [
        "<title>T</title><nav>n</nav><main><h1>max_size</h1><p>é <a href='../a(b)'>l</a> <img src=i alt='['></p></main>",
        "<table><caption>c<tr><th colspan=2>a<tr><td><ol start=9><li>b<pre><code class=language-rs>`x`\n</code></pre></table>",
        "# T\n\n[l](a.md) ![p](/b.png 't') <c>\n\n[r]: ../d#e\n\n```\n[x](y)\n```\n",
    ];
    let words =
        ["<", ">", "</", "<div>", "<td>", "<li>", "<a href=", "<base href=//x>", "<!--", "&#", "_", "](", "<script>"];
    let next = Arc::new(Mutex::new(Response::json(500, json!(null))));
    let shared = next.clone();
    let server = Server::new(move |_| shared.lock().unwrap().clone());
    let url = WebUrl::parse(&format!("http://{}/docs/page", server.host), &Default::default()).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    fuzz(400, &samples, &words, |text, random| {
        let kind = ["text/html; charset=utf-8", "text/markdown"][random.usize(..2)];
        *next.lock().unwrap() = Response { piece: usize::MAX, ..Response::new(200, kind, format!("Start {text}")) };
        let route = Route { addresses: &[std::net::Ipv4Addr::LOCALHOST.into()], proxies: &Default::default() };
        let Ok(web::Reply::Body(body)) = runtime.block_on(web::get(&url, route)) else { panic!("no page") };
        let page = Page::from_body(&body, &url, &CancellationToken::new()).unwrap();
        // The converter's stand-in for an underscore never reaches the model.
        assert!(!page.is_cut && !page.text.contains('\u{fdd0}'), "{}", page.text);
        assert!(page.text.contains("Start") || text.contains("<main"), "{}", page.text);
        page.text.contains(&server.host)
    });
}

#[test]
fn masking() {
    const SECRET: &str = "zqxjzqxjzqxj";
    let samples = [
        "export API_KEY=sk-é12345 password: \"two words\" /home/robin/a robin@example.org rob…\n",
        "-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----\ncurl -u me:pw postgres://a:b@c\n",
        "@@ -1 +1 @@\n-A=old # c\n+\"b\": 'new',\n12: YWJjZA==\nprintf 'a\\npassword: daisies'",
    ];
    let words =
        ["password", "token", "_KEY", "=", ": ", "'", "\\n", "://", "@", "…", "Bearer ", "-----BEGIN ", "robin"];
    fuzz(250, &samples, &words, |text, random| {
        let known = KnownSecrets::new([text], [SECRET], |name, _| name.contains("KEY"));
        let masker = Masker::new(["robin".to_owned()], Some(known.into()));
        let (before, after) = text.split_at(text.floor_char_boundary(random.usize(..=text.len())));
        let text = format!("{before}{SECRET}{after}");
        let mut growing = Secrets::new(random.bool());
        let mut end = 0;
        for piece in pieces(&text, random) {
            end += piece.len();
            let ranges = growing.of(&text[..end], &masker);
            assert!(ranges.iter().all(|bytes| text[..end].get(bytes.clone()).is_some()));
            assert!(ranges.is_sorted_by(|earlier, later| earlier.end <= later.start));
        }
        let holds_secret = |bytes: &std::ops::Range<usize>| text[bytes.clone()].contains(SECRET);
        assert!(growing.of(&text, &masker).iter().any(holds_secret));
        let masked = masker.apply(&text);
        assert!(!masked.contains("zqx") && masked.matches('\n').count() == text.matches('\n').count());
        masker.ranges(&text).len() > 1
    });
}

#[test]
fn joining_keeps_every_letter_of_a_row() {
    let samples = ["a != b => c ===> d /* e */ नमस्ते दुनिया <|> க்ஷி -->"];
    let words = ["=", ">", "्", "ि", "क", "\u{200d}", "\u{200c}", "======"];
    fuzz(2000, &samples, &words, |text, random| {
        let viewport = Viewport { columns: random.usize(1..60), rows: 1, row_height: 20, column_width: 10 };
        let mut frame = Frame::new(viewport, Theme::default());
        frame.write(frame.area(), text, Style::TEXT);
        let apart = frame.text();
        join(&mut frame.panes[0].rows[0], random.bool());
        assert_eq!(frame.text(), apart);
        check_frame(&frame, std::time::Instant::now());
        !frame.panes[0].rows[0].runs.is_empty()
    });
}
