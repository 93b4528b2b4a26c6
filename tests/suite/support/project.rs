//! A temporary workspace and home, and ways to run the binary and the tools in them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
use zcoder_gui::config::Settings;
use zcoder_gui::protocol::{ApprovalDecision, ApprovalRequest, FileDiff, RunningCommand, ToolCall};
use zcoder_gui::tools::{
    AgentAction, Approver, CommandSpec, Context, Supervisor, ToolOutput, ToolRegistry, ToolSessionState, Verdict,
};
use zcoder_gui::workspace::Workspace;
use zcoder_gui::workspace::process::live_command::Progress;
use zcoder_gui::workspace::snapshots::ChangeScope;

use super::model::Model;

pub struct Project {
    pub root: PathBuf,
    /// Holds the workspace and the home.
    pub outside: PathBuf,
    pub context: Context,
    _folder: TempDir,
}

pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn failed_with(self, cause: &str) {
        assert_eq!((self.status, self.stdout.as_str()), (1, ""), "{}", self.stderr);
        super::assert_has(&self.stderr, cause);
    }
}

pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
    Finished {
        status: output.status.code().expect("an exit status"),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

#[track_caller]
pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self::under(&std::env::temp_dir(), files)
    }

    pub fn under(parent: &Path, files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new_in(parent).unwrap();
        let outside = folder.path().canonicalize().unwrap();
        let root = outside.join("shop");
        std::fs::create_dir(&root).unwrap();
        let workspace = Workspace::new(root.clone(), Some(&root.join(".zcoder-home")), None);
        let context = Context {
            workspace,
            tool_state: Arc::new(ToolSessionState::default()),
            seen_files: Arc::default(),
            exec_policy: Arc::default(),
            project_context: None,
            disclosed: Vec::new(),
            removal_requests: Arc::default(),
            check_command: None,
            output_limit: 4096,
            cancel: CancellationToken::new(),
        };
        let project = Self { root, outside, context, _folder: folder };
        for (path, text) in files {
            project.write(path, text);
        }
        project
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Writes a script that can be run.
    pub fn write_program(&self, path: &str, script: &str) {
        // A file that this process writes could still be open in a child of another test, and would then not run.
        // So another process makes the copy that is run.
        self.write("../program.txt", script);
        finish(self.program("install").args(["-D", "-m", "755", "../program.txt", path])).succeeded();
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn has(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    /// A program in the workspace that sees none of the user's settings.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.current_dir(&self.root).stdin(Stdio::null()).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("HOME", &self.outside)
            .env("ZCODER_HOME", self.outside.join("home"))
            .env("XDG_RUNTIME_DIR", &self.outside);
        command
    }

    /// Its stdout. Exit status 1 is allowed, as `diff` gives it.
    pub fn shell(&self, script: &str) -> String {
        let mut shell = self.program("sh");
        for variable in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"] {
            shell.env(variable, "test");
        }
        let finished = finish(shell.args(["-ec", script]));
        assert!(finished.status <= 1 && finished.stderr.is_empty(), "{script}: {}", finished.stderr);
        finished.stdout
    }

    /// Has the window's shell be this program, with `$ ` as its prompt and none of the user's files. Returns its path.
    pub fn set_shell(&self, program: &str) -> PathBuf {
        let home = self.outside.display();
        let script = format!("#!/bin/sh\nexport HOME='{home}' PS1='$ ' LANG=C.UTF-8\nexec {program}\n");
        self.write_program("../shell", &script);
        self.outside.join("shell")
    }

    pub fn zcoder(&self, host: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_zcoder-gui"));
        command.args(["--host", host]).env("WINIT_X11_SCALE_FACTOR", "1");
        command
    }

    pub fn run(&self, model: &Model, arguments: &[&str]) -> Finished {
        finish(self.zcoder(&model.host).args(arguments))
    }

    /// What `zcoder-gui sessions` prints as JSON.
    #[track_caller]
    pub fn sessions(&self, arguments: &[&str]) -> Value {
        let run = finish(self.zcoder("127.0.0.1:1").arg("sessions").args(arguments).arg("--json"));
        assert_eq!((run.status, run.stderr.as_str()), (0, ""));
        serde_json::from_str(&run.stdout).unwrap()
    }

    #[track_caller]
    pub fn newest_session(&self) -> String {
        self.sessions(&["list"])[0]["id"].as_str().expect("a saved session").to_owned()
    }

    /// Waits until a real window has saved a draft that holds `text`, which shows that it has taken those keys.
    #[track_caller]
    pub fn until_drafted(&self, text: &str) {
        let mut grep = self.program("grep");
        grep.args(["-rsqF", "--include", "*.txt", text, "../home/drafts"]);
        super::wait_for(text, || (finish(&mut grep).status == 0).then_some(()));
    }

    pub fn store(&self) -> PathBuf {
        self.outside.join("home/sessions/zcoder-gui.db")
    }

    /// Returns the hash of the workspace's path, after which its snapshots and drafts are named.
    pub fn workspace_hash(&self) -> String {
        blake3::hash(self.root.as_os_str().as_encoded_bytes()).to_string()
    }

    pub fn snapshot_store(&self) -> PathBuf {
        self.outside.join(format!("home/sessions/zcoder-gui.snapshots/{}.db", &self.workspace_hash()[..32]))
    }

    pub fn settings(&self, host: &str, flags: &[&str]) -> Settings {
        let line = [&["zcoder-gui", "--host", host, "--workspace", self.root.to_str().unwrap()], flags].concat();
        let home = self.outside.join("home");
        Settings::resolve(&zcoder_gui::cli::command().get_matches_from(line), &|name| match name {
            "ZCODER_HOME" => Some(home.clone().into()),
            "XDG_RUNTIME_DIR" => Some(self.outside.clone().into()),
            "SHELL" => Some(self.outside.join("shell").into()),
            _ => None,
        })
        .unwrap()
    }

    /// Reads a file, as a model has to, and then replaces it.
    pub fn overwrite(&self, path: &str, content: &str) -> ToolOutput {
        self.call("read_file", json!({"path": path}));
        self.call("write_file", json!({"path": path, "content": content}))
    }

    /// Calls a tool and approves whatever it asks.
    pub fn call(&self, name: &str, arguments: Value) -> ToolOutput {
        self.call_reviewed(name, arguments, |_| ApprovalDecision::Once)
    }

    pub fn call_reviewed(
        &self,
        name: &str,
        arguments: Value,
        review: impl FnMut(ApprovalRequest) -> ApprovalDecision + Send,
    ) -> ToolOutput {
        let call = ToolCall { id: "1".into(), name: name.into(), arguments };
        self.context.seen_files.settle();
        let mut tool_registry = ToolRegistry::new(self.context.tool_state.policy(), 32768, false);
        tool_registry.add_web(32768, false);
        tokio::runtime::Runtime::new().unwrap().block_on(tool_registry.call(
            &call,
            true,
            &self.context,
            &Reviewer(Mutex::new(review)),
        ))
    }

    /// Calls a tool that must fail without asking, and returns what the model is told.
    #[track_caller]
    pub fn refusal(&self, name: &str, arguments: Value) -> String {
        let report = self.call_reviewed(name, arguments, |subject| panic!("asked about {subject:?}"));
        assert!(!report.succeeded && report.text.starts_with("Error: "), "{report:?}");
        report.text
    }
}

struct Reviewer<F>(Mutex<F>);

#[async_trait::async_trait]
impl<F: FnMut(ApprovalRequest) -> ApprovalDecision + Send> Approver for Reviewer<F> {
    async fn ask(&self, subject: ApprovalRequest) -> Verdict {
        Verdict::Answered(self.0.lock().unwrap()(subject))
    }
}

#[async_trait::async_trait]
impl<F: FnMut(ApprovalRequest) -> ApprovalDecision + Send> Supervisor for Reviewer<F> {
    fn approver(&self) -> &dyn Approver {
        self
    }

    fn planned(&self, _: &[FileDiff]) {}

    async fn snapshot_ahead(&self) -> bool {
        true
    }

    async fn starting(&self, _: Option<ChangeScope>) {}

    fn show_running(&self, _: Option<RunningCommand>) {}

    fn progress(&self, _: Progress) {}

    async fn finished(&self) {}

    fn may_detach(&self) -> anyhow::Result<()> {
        anyhow::bail!("there is no agent here")
    }

    async fn detach(&self, _: CommandSpec, _: &Context) -> ToolOutput {
        unreachable!()
    }

    async fn run_agent_action(&self, _: AgentAction) -> anyhow::Result<ToolOutput> {
        anyhow::bail!("there is no agent here")
    }
}

/// Waits until the process whose id a command wrote to `file` is dead.
#[track_caller]
pub fn wait_until_dead(project: &Project, file: &str) {
    let id = project.read(file);
    // `ps` prints nothing for a malformed id either, which would pass for a process that has died.
    assert!(id.trim().parse::<u32>().is_ok(), "{file} holds no process id: {id:?}");
    super::wait_for("a process to die", || {
        let state = finish(project.program("ps").args(["-o", "stat=", "-p", id.trim()])).stdout;
        (state.is_empty() || state.starts_with('Z')).then_some(())
    });
}
