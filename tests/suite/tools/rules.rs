//! Which command lines run unasked, and which never do. The tables are judged by verdict alone.

use std::path::Path;

use serde_json::json;
use zcoder_gui::agent;
use zcoder_gui::tools::{Decision, ToolSessionState};

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks};

const RULES: &str = r#"[commands]
allow = ["git status", "git log", "cargo test", "ls", "echo", "grep", "find", "xargs", "env", "sh", "timeout 5 make"]
deny = ["git push", "rm", "/usr/bin/curl"]
"#;

/// Decides as an agent with these rules and flags would, in the workspace `/work/shop`.
fn judge(rules: &str, flags: &[&str]) -> impl Fn(&str) -> Decision + use<> {
    let project = Project::new(&[("../home/config.toml", rules)]);
    let settings = project.settings("127.0.0.1:1", flags);
    let exec_policy = agent::exec_policy(&settings).unwrap();
    let policy = ToolSessionState::new(&settings).policy();
    move |line| {
        exec_policy.decide(line, &project.context.workspace.at("/work/shop".into()), Path::new("/work/shop"), policy)
    }
}

fn word(decision: Decision) -> &'static str {
    match decision {
        Decision::Run | Decision::RunConfined => "run",
        Decision::Ask(_) => "ask",
        Decision::Caution(_) => "doubt",
        Decision::Refuse(_) => "refuse",
    }
}

#[track_caller]
fn check(decide: impl Fn(&str) -> Decision, table: &[(&str, &[&str])]) {
    let lines = table.iter().flat_map(|(expected, lines)| lines.iter().map(move |line| (*expected, *line)));
    let wrong: Vec<_> = lines
        .map(|(expected, line)| (line, expected, word(decide(line))))
        .filter(|(_, expected, got)| expected != got)
        .collect();
    assert!(wrong.is_empty(), "line, expected, got: {wrong:#?}");
}

#[rustfmt::skip]
const COVERED: &[&str] = &[
    "git status", "  git   status  --short ", "git 'status'", "\"git\" st\\atus", "cargo test -- --nocapture", "git status && cargo test",
    "ls; ls || ls\nls", "git log | grep -c fix", "(ls; ls)", "! ls", "ls &", "ls 2>&1", "ls >/dev/null 2>&-", "grep x < file", "ls *.rs ~/src",
    "echo 'rm -rf x; $(touch y)'", "echo \"a && b\"", "ls # && touch x", "find . -name '*.rs' -exec grep x {} +", "env ls", "sh -c 'git status'",
    "timeout 5 make all", "echo 日本", "echo rm", "git log -Sfunc -SOpen HEAD~1 HEAD@{0}", "echo hi >/dev/stderr",
];
#[rustfmt::skip]
const NOT_COVERED: &[&str] = &[
    "git", "git statusx", "git stash", "gitk status", "./git status", "/tmp/ls", "git status && touch x", "git status; touch x", "git status\ntouch x",
    "git status | tee x", "git status & touch x", "ls || (touch x)", "ls > x", "ls >> x", "ls &> x", "ls 2> x", "ls >& x", "ls >| x", "> x", "ls > /dev/nullx",
    "echo $(touch x)", "echo `touch x`", "echo \"$(touch x)\"", "ls <(touch x)", "ls > >(touch x)", "echo ${x:=y}", "echo $((x = 1))", "echo $HOME",
    "PATH=. ls", "x=1; ls", "env LD_PRELOAD=x ls", "env touch x", "export X=1", "ls() { touch x; }; ls", "for x in a; do ls; done", "if ls; then ls; fi",
    "[[ -e x ]]", "echo <<END\n$(touch x)\nEND", "grep x < /dev/tcp/localhost/1", "git -c core.pager=x status", "git log --output=x", "git log --out=x",
    "find . -delete", "find . -exec touch {} +", "sh -c 'touch x'", "sh -c 'ls > x'", "timeout 5 touch x", "git sta\\\ntus", "git status\\\nx", "echo a#b; touch x",
    "git commit -m push", "git --no-pager diff HEAD~1 *.txt", "git -C . diff *.txt", "echo -delete | xargs find", "rmdir x", "command -v rm", "",
];
#[rustfmt::skip]
const DENIED: &[&str] = &[
    "rm x", "/bin/rm x", "\\rm x", "'r'm x", "ls && rm x", "ls | rm x", "echo $(rm x)", "echo \"`rm x`\"", "x=$(rm x)", "X=1 rm x", "git push origin main", "git 'push'",
    "git >/dev/null push", "curl x", "sudo -u root rm x", "env -i X=1 nice -n 5 rm x", "timeout 5 rm x", "time rm x", "ls | xargs -n1 rm", "find . -exec rm {} \\;",
    "sh -c 'rm x'", "bash -euo pipefail -c \"ls; rm x\"", "eval rm x", "trap 'rm x' EXIT", "f() { rm x; }", "while ls; do rm x; done", "bash <<END\nrm x\nEND",
    "r\\\nm x", "ls # \\\nrm x", "case x in x) rm x;; esac",
];
#[rustfmt::skip]
const DOUBTFUL: &[&str] = &[
    "$CMD x", "$(echo rm) x", "{rm,x}", "/bin/r? x", "$'\\x72m' x", "git $VERB", "git pu*", "git -C . push", "echo push | xargs git", "echo rm x | sh",
    "sh -c \"$SCRIPT\"", "eval \"$x\"", "ls 'open", "ls )", "ls\rtouch x", "sh -c \"sh -c \\\"eval eval eval ls\\\"\"",
];

#[test]
fn a_line_runs_unasked_only_if_all_of_it_is_covered() {
    check(judge(RULES, &[]), &[("run", COVERED), ("ask", NOT_COVERED), ("refuse", DENIED), ("doubt", DOUBTFUL)]);
}

#[test]
fn deny_wins_over_yes() {
    check(judge(RULES, &["--yes"]), &[("run", COVERED), ("run", NOT_COVERED), ("refuse", DENIED), ("doubt", DOUBTFUL)]);
    check(judge("", &["--yes"]), &[("run", DOUBTFUL)]);
    check(judge(RULES, &["--deny-commands"]), &[("refuse", COVERED)]);
}

/// The programs are shell functions that only note their names, so that nothing real can run.
#[test]
fn bash_does_no_more_with_a_random_line_than_its_verdict_says() {
    let rules = "[commands]\nallow = ['ok']\ndeny = ['bad']";
    let strict = judge(rules, &[]);
    let lenient = judge(rules, &["--yes"]);
    let project = Project::new(&[]);
    let bash = zcoder_gui::workspace::process::find_program("bash").expect("bash");
    #[rustfmt::skip]
    let pieces = [
        "ok", "ok ", "ok ", " ", " ", "bad", " bad ", "b", "ad", "x", ";", "\n", "&&", "|", "&", "(", ")", "'", "\"", "\\", "#", "$(", "`", ">", "<", "2>&1", "$", "{", "}", "!", "=", "\t", "<<", "[", "]", "\u{a0}",
    ];
    let mut random = fastrand::Rng::with_seed(11);
    let mut tried = [0, 0];
    for _ in 0..8000 {
        let line: String =
            ["ok "].into_iter().chain((0..random.usize(2..9)).map(|_| pieces[random.usize(..pieces.len())])).collect();
        let is_covered = strict(&line) == Decision::Run;
        if !line.contains("ad") || lenient(&line) != Decision::Run {
            continue;
        }
        tried[usize::from(is_covered)] += 1;
        let mut shell = project.program(bash.to_str().unwrap());
        shell
            .env("PATH", "/nowhere")
            .env("BASH_FUNC_ok%%", "() { :; }")
            .env("BASH_FUNC_command_not_found_handle%%", "() { echo \"<$1>\" >&9; }");
        let ran = finish(shell.args(["-c", "exec 9>&1; eval \"$0\"; wait", &line])).stdout;
        let files: Vec<_> =
            project.root.read_dir().unwrap().map(|file| std::fs::remove_file(file.unwrap().path())).collect();
        assert!(
            !ran.contains("<bad>") && (!is_covered || (ran.is_empty() && files.is_empty())),
            "{line:?} ran {ran:?} and wrote {files:?}"
        );
    }
    assert!(tried[0] > 50 && tried[1] > 50, "{tried:?}");
}

#[test]
fn the_rules_on_offer_are_narrow() {
    let decide = judge("[commands]\nallow = ['cd']", &[]);
    for (line, expected) in [
        ("cd x && cargo build --release | head -5", &["cargo build", "head"][..]),
        ("npm run lint -- --fix", &["npm run lint"]),
        ("python3 -m pytest -q", &["python3 -m pytest"]),
        ("python3 'my script.py' -v", &["python3 'my script.py' -v"]),
        ("./test.sh", &["./test.sh"]),
        ("uv run python t.py", &["uv run python t.py"]),
        ("git log -3; git diff", &["git log", "git diff"]),
        ("git config user.name", &[]),
        ("python3", &[]),
        ("rm build", &[]),
        ("sudo make install", &[]),
        ("cargo test > log", &[]),
        ("cargo test $(cat x)", &[]),
    ] {
        assert_eq!(decide(line), Decision::Ask(expected.iter().map(|rule| rule.parse().unwrap()).collect()), "{line}");
    }
}

#[test]
fn the_sysadmin_guard_blocks_catastrophes_and_asks_about_all_else() {
    #[rustfmt::skip]
    let blocked = [
        ":(){ :|:& };:", "bomb() { bomb | bomb & }; bomb", "mkfs.ext4 /dev/sda1", "/sbin/mkfs -t xfs x", "blkdiscard /dev/nvme0n1", "wipefs -af /dev/sda", "zpool destroy tank",
        "lvremove vg/lv", "vgremove vg", "pvremove /dev/sdb", "dd if=/dev/zero of=/dev/sda", "shred -n1 /dev/sda", "echo x > /dev/sda", "cat x >>/dev//sda", "cd /dev; echo x > sda",
        "rm -rf /", "rm -rf /*", "rm -rf -- //", "rm -r /etc/", "rm -rf /usr/*", "rm -rf /var/log/..", "rm -rf /{etc,usr}", "rm -rf ~", "rm -rf ~/*", "rm -rf ~someone", "rm -rf \"$HOME\"",
        "rm -rf ${HOME}/", "rm -rf /home/someone", "rm -rf /root", "rm -rf .", "rm -rf *", "rm -rf ../shop", "rm -rf /work/shop/", "rm -rf $PWD", "cd / && rm -rf etc", "cd src; rm -f *", "chmod -R 777 /",
        "chown -R nobody /usr", "chgrp x /boot", "find / -name x -delete", "find -delete", "find /etc -exec rm {} +", "sudo rm -rf /", "sudo -u x sh -c 'rm -rf /lib64'",
        "eval 'mkfs /dev/x'", "sh -c \"rm -rf $HOME\"", "ls; x=$(rm -rf /srv)", "eval eval eval eval eval ls",
    ];
    #[rustfmt::skip]
    let asked = [
        "ls /", "git status", "rm -rf /var/log/old", "rm -rf ~/.cache/x", "rm build/*", "cd src && rm -f *", "chmod 644 /etc/hosts", "chown root file", "find / -name x", "find /tmp/x -delete", "wipefs /dev/sda",
        "zpool status", "dd if=/dev/sda of=disk.img", "ls > /dev/null 2>/dev/stderr", "shred secret.txt", "echo 'rm -rf /'", "grep mkfs notes", "eval eval eval eval ls",
    ];
    check(
        judge("[commands]\nallow = ['ls', 'git status']", &["--profile", "sysadmin"]),
        &[("refuse", &blocked), ("ask", &asked)],
    );
}

#[test]
fn the_sysadmin_profile_cannot_be_told_always() {
    let command = || calls("run_command", json!({"command": "echo checked"}));
    let mut driver = Driver::new(&[], &["--profile", "sysadmin"], [command(), says("Fine")]);
    let refused = driver.project.run(&driver.model, &["--profile", "sysadmin", "--yes", "-p", "go"]);
    assert_eq!((refused.status, refused.stderr.contains("asks before each command")), (2, true));
    driver.send("go");
    let screen = driver.until("Run this command?");
    assert!(screen.contains("ask each") && !screen.contains("Always") && !screen.contains("Save rule"), "{screen}");
    assert_has(&driver.model.chats()[0]["messages"][0].to_string(), "least privilege");
    driver.answer("Alt+A");
    assert_has(&driver.screen(), "This is asked every time");
    driver.refuse();
    driver.until("Fine");
    assert_has(&driver.model.last_history()[2], "the user refused");
}

#[test]
fn mistakes_in_rules_name_their_line() {
    for (text, expected) in [
        (
            "\u{feff}[commands]\r\ndeny = [\r\n  'ok',\r\n  'rm *',\r\n]\r\n",
            "config.toml:4: \"rm *\": a rule is the leading words",
        ),
        ("[commands]\nallow = ['']", "config.toml:2: \"\": a rule needs a word"),
        ("[commands]\nallow = 'ls'", "config.toml:2: [commands] takes allow and deny"),
        ("[commands]\n\nmodel = 'x'", "config.toml:3: unknown key \"model\"; it goes above"),
        ("[command]", "the nearest is \"commands\""),
    ] {
        let run = finish(Project::new(&[("../home/config.toml", text)]).zcoder("127.0.0.1:1").args(["-p", "go"]));
        assert_eq!(run.status, 2);
        assert_has(&run.stderr, expected);
    }
}

#[test]
fn a_rule_is_shown_saved_outside_the_workspace_listed_and_removed() {
    let command = |line: &str| calls("run_command", json!({"command": line}));
    let script = [
        command("echo one | wc -c"),
        command("echo two"),
        says("Done"),
        command("echo three"),
        says("No"),
        command("echo four"),
        says("No"),
    ];
    let mut driver = Driver::new(&[("../home/config.toml", "[commands]\ndeny = ['rm']"), ("sub/f", "")], &[], script);
    driver.send("go");
    assert_has(&driver.until("Rule to save: echo …"), "Rule to save: wc …");
    driver.answer("Alt+S");
    assert_has(&driver.until("Done"), "2 allow, 1 deny");
    assert_eq!(driver.project.shell("ls -A; stat -c %a ../home/command-rules.json"), "sub\n600\n");

    let run = |flags: &[&str]| driver.project.run(&driver.model, flags);
    assert_has(&run(&["-w", "sub", "-p", "go"]).stderr, "refused");
    assert_has(&run(&["-p", "/permissions"]).stdout, "1 allow");
    run(&["-p", "/permissions remove rm"]).failed_with("is in config.toml");
    assert_eq!(run(&["-p", "/permissions remove 1"]).stdout, "Removed the rule echo\n");
    driver.until_idle();
    driver.send("again");
    assert_lacks(&driver.until("$ echo four"), "rule: wc");
}

#[test]
fn a_line_too_tangled_to_read_is_doubted() {
    let decide = judge(RULES, &["--yes"]);
    for line in [
        "a $(".repeat(9000) + &")".repeat(9000),
        "env -a ".repeat(9000) + "x",
        "f(){ ".repeat(4000) + "a;" + &"};".repeat(4000),
        "env -a env ".repeat(9000),
    ] {
        assert_eq!(word(decide(&line)), "doubt", "{}", &line[..20]);
    }
}

#[test]
fn a_deny_rule_matches_its_options_wherever_they_stand() {
    let rules = r#"commands.deny = ["git push --force", "rm -rf", "find -delete", "kubectl delete -n prod"]"#;
    #[rustfmt::skip]
    let table: [(&str, &[&str]); 3] = [
        ("refuse", &[
            "git push origin main --force", "git push -f", "git push -uf origin main", "rm -fr a", "rm a -r -f",
            "sudo rm --force -R a", "find . -name a -delete", "kubectl delete pod a --namespace=prod",
        ]),
        ("doubt", &["git push --force-with-lease", "git push origin +main", "git -C a push x --force", "git push $HOW", "rm --rec -f a"]),
        ("run", &["git push origin main", "git fetch --force", "rm -r a", "rm -r -- -f", "rm -f \"$name.o\"", "find . -depth -ls", "kubectl delete pod a -n test"]),
    ];
    check(judge(rules, &["--yes"]), &table);
}
