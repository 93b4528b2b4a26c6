//! Flags, variables and `config.toml`, resolved once into typed settings.

mod credentials;
mod extensions;
mod file;
mod harnesses;
mod host;
mod models;
mod providers;
mod relay;
mod remote;
mod rule;
mod sources;
pub mod table;
pub mod themes;
mod trace;
mod web;
mod window;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::ErrorKind;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use crate::protocol::Permission;
pub use credentials::{ApiKey, ApiKeys};
pub use extensions::{ExtensionSettings, ForwardedServer, ForwardedTransport};
pub use file::nearest;
pub use harnesses::{HarnessChoice, HarnessSettings};
pub use host::{Host, Proxies};
pub use models::{EditFormat, ModelSettings, Models, Prices, untagged};
pub use providers::{BUILT_IN, Kind, ProviderSettings, Providers};
pub use relay::RelaySettings;
pub use remote::RemoteSettings;
pub use rule::CommandRule;
use sources::{Source, Values};
pub use sources::{Variables, with_flags};
pub use trace::TraceSettings;
pub use web::{HostRule, WebSettings};
pub use window::{Colours, Font, Hotkey, Rebinding, WindowSettings};

/// A mistake in the settings, worded for the user.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

/// Everything that the user can configure, validated and typed.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The canonical path of the folder that the agent works in.
    pub workspace: PathBuf,
    /// The workspace was named by a setting, and not just by being the current folder.
    pub workspace_is_named: bool,
    /// Our own folder, which no tool may write to. It need not exist.
    pub home: Option<PathBuf>,
    /// The absolute path of the folder in which worktrees are made, or `None` if the user has no home.
    pub worktrees: Option<PathBuf>,
    /// The absolute path of the sessions' folder, or `None` if the user has no home to keep them in.
    pub sessions: Option<PathBuf>,
    /// The variables that another launch needs to find the same sessions.
    pub storage_variables: Vec<(&'static str, PathBuf)>,
    pub profile: Profile,
    pub providers: Providers,
    /// The model was named by a flag, so it wins over the model of a resumed session.
    pub model_is_explicit: bool,

    pub edits: Permission,
    pub commands: Permission,
    pub secrets: Permission,
    pub read_only: bool,
    pub allowed: Vec<CommandRule>,
    pub denied: Vec<CommandRule>,
    pub sandbox: Option<SandboxSettings>,
    pub keys: ApiKeys,
    /// The canonical path of the user's home folder.
    pub users_home: Option<PathBuf>,
    pub context: ContextSettings,
    pub compaction: Compaction,
    pub undo: UndoSettings,
    pub reasoning: Reasoning,
    pub models: Models,
    /// Reasoning of a local model is cut off after this many tokens. `None` sets no limit.
    pub max_reasoning_tokens: Option<usize>,
    /// A request comes with the project's state and the files that it is about.
    pub attaches_context: bool,
    pub check_command: Option<String>,
    /// The command line that opens a file for the user, if one is set.
    pub editor: Option<String>,
    /// The user's shell, if `SHELL` names one.
    pub shell: Option<PathBuf>,
    pub stream: bool,
    /// The model is first asked whether a request needs tools, before it is offered any.
    pub staged: bool,
    pub warmup: bool,
    /// How long Ollama keeps the model loaded. Negative means forever.
    pub keep_alive_seconds: i64,
    /// How many sessions may use a local server at once, or `None` to go by what the server says.
    pub slots: Option<u32>,
    pub read_timeout: Duration,
    /// The most tokens in one reply. `None` is `auto`.
    pub max_output_tokens: Option<u32>,
    pub max_tool_output: usize,
    pub guards: Guards,
    pub proxies: Proxies,
    pub web: WebSettings,
    pub extensions: ExtensionSettings,
    pub goals: GoalSettings,
    pub harnesses: HarnessSettings,
    /// The relay's settings, or `None` if it is off.
    pub relay: Option<RelaySettings>,
    pub trace: TraceSettings,
    pub remote: RemoteSettings,
    pub window: WindowSettings,
}

/// The levels of reasoning, from the lowest up.
pub const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// How hard the user wants the model to reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reasoning {
    Off,
    /// As the model sees fit.
    Auto,
    Effort(&'static str),
}

impl Reasoning {
    pub fn is_off(self) -> bool {
        matches!(self, Self::Off | Self::Effort("none"))
    }

    pub fn effort(self) -> Option<&'static str> {
        if let Self::Effort(effort) = self { Some(effort) } else { None }
    }
}

/// The size of the context window in tokens, and what to assume where it is not known.
#[derive(Clone, Copy, Debug)]
pub struct ContextSettings {
    /// The size that the user has set. `None` is `auto`.
    pub window: Option<u32>,
    pub fallback: u32,
    /// The user has set `fallback`, so it is not raised or lowered to suit the memory.
    pub fallback_is_set: bool,
    pub cloud_fallback: u32,
}

/// The kind of work that the agent is set up for, each with its own sessions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    Coding,
    Sysadmin,
}

impl Profile {
    pub fn name(self) -> &'static str {
        match self {
            Self::Coding => "coding",
            Self::Sysadmin => "sysadmin",
        }
    }
}

/// What a sandboxed command may reach beyond the workspace.
#[derive(Clone, Debug)]
pub struct SandboxSettings {
    pub network: bool,
    /// The absolute paths that commands may also write to.
    pub writable: Vec<PathBuf>,
}

/// When the history is compacted, and how much of it is kept. The sizes are in tokens, and a small window lowers them
/// all.
#[derive(Clone, Copy, Debug)]
pub struct Compaction {
    pub percent: u32,
    pub summary: u32,
    pub requests: u32,
    pub recent: u32,
    pub min_yield: u32,
    pub retries: u32,
}

/// The limits on snapshots, and how long they are kept.
#[derive(Clone, Copy, Debug)]
pub struct UndoSettings {
    /// Why no snapshots are taken, if none are.
    pub off: Option<&'static str>,
    pub max_files: usize,
    pub max_bytes: u64,
    pub max_time: Duration,
    pub kept_for: Duration,
}

/// The limits and checks that keep a turn from running for ever or ending too early.
#[derive(Clone, Copy, Debug)]
pub struct Guards {
    pub max_steps: u32,
    pub require_finish: bool,
    pub verify: bool,
    pub max_cycle: usize,
    pub repeat_limit: usize,
    pub incomplete_retries: u32,
    pub transport_retries: u32,
    pub busy_retries: u32,
}

/// The limits on the verification of a goal.
#[derive(Clone, Copy, Debug)]
pub struct GoalSettings {
    /// The most requests to the model for one verdict.
    pub verifier_steps: u32,
    pub max_rejections: u32,
}

/// The origin of a workspace that was chosen in the window.
const CHOSEN: &str = "/project";
pub const NO_HOME: &str = "there is no home folder; set ZCODER_HOME";
/// The sizes, in tokens, that a context window can be set to.
pub const WINDOW_SIZES: RangeInclusive<u32> = 4096..=16_777_216;
/// The values that a limit on a text's characters can be set to.
const TEXT_LIMITS: RangeInclusive<usize> = 64..=1 << 24;

impl Settings {
    pub fn resolve(flags: &clap::ArgMatches, variables: Variables) -> Result<Self, ConfigError> {
        Self::resolve_in(flags, variables, None)
    }

    /// Resolves the settings, with `chosen` in the place of the workspace that they name.
    pub fn resolve_in(
        flags: &clap::ArgMatches,
        variables: Variables,
        chosen: Option<&Path>,
    ) -> Result<Self, ConfigError> {
        let variables = |name: &str| variables(name).filter(|value| !value.is_empty());
        let home = home(&variables);
        let file = home.as_ref().map(|home| home.join("config.toml"));
        let mut values = Values::gather(flags, &variables, file.as_deref())?;
        if let Some(path) = chosen {
            values.set("workspace", path, Source::Flag, CHOSEN.to_owned());
        }
        let users_home = variables("HOME").and_then(|home| Path::new(&home).canonicalize().ok());
        let workspace = workspace(&values, users_home.as_deref())?;
        let absolute = |path: &Path| std::path::absolute(path).ok();
        let named_sessions = absolute(&expanded(&values.raw("sessions_dir").text, users_home.as_deref()));
        let named_home = variables("ZCODER_HOME").and_then(|home| absolute(Path::new(&home)));
        let storage = [("ZCODER_HOME", named_home), ("ZCODER_SESSIONS_DIR", named_sessions.clone())];
        let mut keys = ApiKeys::default();
        let sandbox = SandboxSettings {
            network: values.get("sandbox_network", boolean)?,
            writable: values.get("sandbox_writable", |list| paths(list, users_home.as_deref()))?,
        };
        let named_worktrees = optional_path(&values, "worktrees_dir", users_home.as_deref());
        let effort = values.get("reasoning_effort", reasoning)?;
        let settings = Self {
            worktrees: named_worktrees.or_else(|| usual_worktrees(&variables)).and_then(|folder| absolute(&folder)),
            sessions: named_sessions.or_else(|| absolute(&home.as_ref()?.join("sessions"))),
            storage_variables: storage.into_iter().filter_map(|(name, path)| Some((name, path?))).collect(),
            home,
            profile: values.get("profile", |name| {
                let known = [Profile::Coding, Profile::Sysadmin].into_iter().find(|profile| profile.name() == name);
                known.ok_or_else(|| "expected coding or sysadmin".into())
            })?,
            model_is_explicit: flags.contains_id("model"),
            providers: Providers::resolve(&values, &variables, &mut keys)?,
            keys,
            edits: values.get("edit_policy", permission)?,
            commands: values.get("command_policy", permission)?,
            secrets: values.get("secret_policy", permission)?,
            read_only: values.get("read_only", boolean)?,
            allowed: values.file.allowed.clone(),
            denied: values.file.denied.clone(),
            sandbox: values.get("sandbox", boolean)?.then_some(sandbox),
            context: ContextSettings {
                window: values.get("context_window", auto_or(number(WINDOW_SIZES)))?,
                fallback: values.get("context_fallback", number(WINDOW_SIZES))?,
                fallback_is_set: values.raw("context_fallback").source != Source::Default,
                cloud_fallback: values.get("cloud_context_fallback", number(WINDOW_SIZES))?,
            },
            compaction: Compaction {
                percent: values.get("compact_percent", number(25..=90))?,
                summary: values.get("compact_max_tokens", number(64..=*WINDOW_SIZES.end()))?,
                requests: values.get("compact_keep_user_tokens", number(0..=*WINDOW_SIZES.end()))?,
                recent: values.get("compact_keep_recent_tokens", number(0..=*WINDOW_SIZES.end()))?,
                min_yield: values.get("compact_min_yield_tokens", number(0..=*WINDOW_SIZES.end()))?,
                retries: values.get("compact_retry_limit", number(0..=100))?,
            },
            undo: UndoSettings {
                off: if values.get("undo", boolean)? {
                    is_home_or_root(&workspace, users_home.as_deref())
                        .then_some("the workspace is your home folder or /")
                } else {
                    Some("ZCODER_UNDO is off")
                },
                max_files: values.get("undo_max_files", number(1..=10_000_000))?,
                max_bytes: values.get("undo_max_mib", number(1..=1_000_000u64))? << 20,
                max_time: Duration::from_secs(values.get("undo_max_seconds", number(1..=3600))?),
                kept_for: Duration::from_secs(86_400 * values.get("undo_keep_days", number(1..=36_500u64))?),
            },
            extensions: ExtensionSettings::resolve(&values, &variables, users_home.as_deref())?,
            goals: GoalSettings {
                verifier_steps: values.get("goal_verifier_max_steps", number(1..=1000))?,
                max_rejections: values.get("goal_max_rejections", number(1..=1000))?,
            },
            harnesses: HarnessSettings::resolve(&values, users_home.as_deref())?,
            relay: RelaySettings::resolve(&values, &variables, users_home.as_deref())?,
            trace: TraceSettings::resolve(&values, &variables, users_home.as_deref())?,
            remote: RemoteSettings::resolve(&values, flags, users_home.as_deref())?,
            workspace,
            workspace_is_named: values.raw("workspace").source != Source::Default,
            users_home,
            reasoning: if values.get("think", boolean)? { effort } else { Reasoning::Off },
            models: Models::resolve(&values)?,
            max_reasoning_tokens: Some(values.get("max_reasoning_tokens", number(0..=16_777_216))?)
                .filter(|max| *max > 0),
            attaches_context: values.get("attach_context", boolean)?,
            shell: variables("SHELL").map(PathBuf::from),
            editor: Some(values.raw("editor").text()).filter(|command| !command.is_empty()),
            check_command: Some(values.raw("check_command").text()).filter(|command| !command.is_empty()),
            stream: values.get("stream", boolean)?,
            staged: values.get("tool_exposure", |mode| match mode {
                "full" | "staged" => Ok(mode == "staged"),
                _ => Err("expected full or staged".into()),
            })?,
            warmup: values.get("warmup", boolean)?,
            slots: values.get("slots", auto_or(number(1..=1000)))?,
            keep_alive_seconds: values.get("keep_alive", number(-1..=31_536_000))?,
            read_timeout: Duration::from_secs(values.get("http_read_timeout", number(1..=86_400))?),
            max_output_tokens: values.get("max_output_tokens", auto_or(number(1..=*WINDOW_SIZES.end())))?,
            max_tool_output: values.get("max_tool_output", number(256..=16_777_216))?,
            guards: Guards {
                max_steps: values.get("max_steps", number(1..=1_000_000))?,
                require_finish: values.get("require_finish_tool", boolean)?,
                verify: values.get("verify", boolean)?,
                max_cycle: values.get("loop_max_cycle", number(1..=100))?,
                repeat_limit: values.get("loop_repeat_limit", number(2..=1_000_000))?,
                incomplete_retries: values.get("incomplete_retry_limit", number(0..=100))?,
                transport_retries: values.get("transport_retry_limit", number(0..=100))?,
                busy_retries: values.get("busy_retry_limit", number(0..=100))?,
            },
            proxies: Proxies::gather(&variables),
            web: WebSettings::resolve(&values)?,
            window: WindowSettings::resolve(&values, &variables)?,
        };
        if (settings.profile, settings.commands) == (Profile::Sysadmin, Permission::Allow) {
            let origin = &values.raw("command_policy").origin;
            return Err(ConfigError(format!(
                "{origin}: the sysadmin profile asks before each command, and cannot allow them all"
            )));
        }
        Ok(settings)
    }

    /// Returns whether the workspace is the home folder or `/`.
    pub fn is_home_or_root(&self) -> bool {
        self.remote.server.is_none() && is_home_or_root(&self.workspace, self.users_home.as_deref())
    }

    /// Returns what a window's draft and toggle go by: the workspace, or the remote server.
    pub fn place(&self) -> PathBuf {
        self.remote.server.as_ref().map_or(self.workspace.clone(), |server| server.to_string().into())
    }

    /// Returns the name of the workspace's folder.
    pub fn project(&self) -> String {
        self.workspace.file_name().unwrap_or(self.workspace.as_os_str()).to_string_lossy().into_owned()
    }
}

fn is_home_or_root(workspace: &Path, users_home: Option<&Path>) -> bool {
    workspace.parent().is_none() || users_home == Some(workspace)
}

fn home(variables: Variables) -> Option<PathBuf> {
    let under = |base: OsString, path: &str| Path::new(&base).join(path);
    variables("ZCODER_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(under(variables("XDG_CONFIG_HOME")?, "zcoder")))
        .or_else(|| Some(under(variables("HOME")?, ".config/zcoder")))
}

fn temporary_folder(variables: Variables) -> PathBuf {
    variables("TMPDIR").unwrap_or("/tmp".into()).into()
}

/// Returns where worktrees go by default. That cannot be in our home, which tools and commands may not write.
fn usual_worktrees(variables: Variables) -> Option<PathBuf> {
    if let Some(home) = variables("ZCODER_HOME") {
        let mut beside = Path::new(&home).components().as_path().as_os_str().to_owned();
        beside.push("-worktrees");
        return Some(beside.into());
    }
    let data = variables("XDG_DATA_HOME").map(PathBuf::from);
    Some(data.or_else(|| Some(Path::new(&variables("HOME")?).join(".local/share")))?.join("zcoder-gui/worktrees"))
}

/// Expands a leading `~`, since no shell has done so for a path in a file.
pub fn expanded(path: impl AsRef<Path>, users_home: Option<&Path>) -> PathBuf {
    let path = path.as_ref();
    path.strip_prefix("~").ok().zip(users_home).map_or(path.to_owned(), |(rest, home)| home.join(rest))
}

/// Returns the program's path, for a command that starts it again. Once an upgrade has replaced its file, only the name
/// is of use.
pub fn own_program() -> String {
    let path = std::env::current_exe().ok().filter(|path| path.exists());
    path.map_or("zcoder-gui".into(), |path| path.to_string_lossy().into_owned())
}

/// Returns the path in a setting, or `None` if the setting is empty.
fn optional_path(values: &Values, key: &str, users_home: Option<&Path>) -> Option<PathBuf> {
    Some(expanded(&values.raw(key).text, users_home)).filter(|path| path != Path::new(""))
}

fn workspace(values: &Values, users_home: Option<&Path>) -> Result<PathBuf, ConfigError> {
    let value = values.raw("workspace");
    let path = expanded(&value.text, users_home);
    let problem = match path.canonicalize() {
        Ok(path) if path.is_dir() => return Ok(path),
        Ok(_) => "is not a folder".to_owned(),
        Err(error) if error.kind() == ErrorKind::NotFound => "does not exist".to_owned(),
        Err(error) => format!("cannot be opened: {error}"),
    };
    let origin = &value.origin;
    let how = if value.origin == CHOSEN { CHOSEN } else { "--workspace" };
    Err(ConfigError(format!("{origin}: the workspace {path:?} {problem}. Name an existing folder with {how} DIR")))
}

/// Parses absolute paths that are joined by colons. A relative path would mean something else in every folder that we
/// are started in.
fn paths(list: &str, users_home: Option<&Path>) -> Result<Vec<PathBuf>, String> {
    let path = |text| {
        Some(expanded(text, users_home))
            .filter(|path| path.is_absolute())
            .ok_or("expected paths that start with / or ~/".to_owned())
    };
    list.split(':').filter(|text| !text.is_empty()).map(path).collect()
}

fn permission(text: &str) -> Result<Permission, String> {
    match text {
        "ask" => Ok(Permission::Ask),
        "allow" => Ok(Permission::Allow),
        "deny" => Ok(Permission::Deny),
        _ => Err("expected ask, allow or deny".into()),
    }
}

fn reasoning(text: &str) -> Result<Reasoning, String> {
    match EFFORTS.into_iter().find(|effort| *effort == text) {
        Some(effort) => Ok(Reasoning::Effort(effort)),
        None if text == "auto" => Ok(Reasoning::Auto),
        None => Err(format!("expected auto, {}", EFFORTS.join(", "))),
    }
}

fn boolean(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" => Ok(false),
        _ => Err("expected true or false".into()),
    }
}

fn number<T: FromStr + PartialOrd + Display>(range: RangeInclusive<T>) -> impl Fn(&str) -> Result<T, String> {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("expected a whole number from {} to {}", range.start(), range.end()))
    }
}

fn decimal(range: RangeInclusive<f64>) -> impl Fn(&str) -> Result<f64, String> {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("expected a number from {} to {}", range.start(), range.end()))
    }
}

/// Extends a parser to take `auto` too, which it reads as `None`.
fn auto_or<T>(parse: impl Fn(&str) -> Result<T, String>) -> impl Fn(&str) -> Result<Option<T>, String> {
    move |text| match text {
        "auto" => Ok(None),
        _ => parse(text).map(Some).map_err(|expected| format!("{expected}, or auto")),
    }
}
