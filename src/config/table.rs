//! The one table behind flags, variables, `config.toml` and the reference page.

/// One row of the table: a setting's names, default and help.
pub struct Setting {
    /// Its name in `config.toml`.
    pub key: &'static str,
    pub variable: &'static str,
    pub flag: Option<Flag>,
    pub default: &'static str,
    pub help: &'static str,
}

/// How a setting is given on the command line.
pub struct Flag {
    pub long: &'static str,
    pub short: Option<char>,
    pub value_name: &'static str,
}

/// A flag without a value, which stands for values of settings.
pub struct Switch {
    pub long: &'static str,
    pub sets: &'static [(&'static str, &'static str)],
    pub help: &'static str,
}

const fn setting(key: &'static str, variable: &'static str, default: &'static str, help: &'static str) -> Setting {
    Setting { key, variable, flag: None, default, help }
}

impl Setting {
    const fn flag(mut self, long: &'static str, short: Option<char>, value_name: &'static str) -> Self {
        self.flag = Some(Flag { long, short, value_name });
        self
    }
}

pub const DEFAULT_MODEL: &str = "qwen3-coder:latest";

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("workspace", "ZCODER_WORKSPACE", ".", "The folder that the agent works in").flag("workspace", Some('w'), "DIR"),
    setting("provider", "ZCODER_PROVIDER", "ollama", "ollama, openai, responses, openrouter, deepseek, anthropic, or one named in config.toml").flag("provider", None, "NAME"),
    setting("model", "ZCODER_MODEL", DEFAULT_MODEL, "The model to use; the default applies only to Ollama").flag("model", Some('m'), "NAME"),
    setting("host", "OLLAMA_HOST", "localhost:11434", "The server, as host[:port] or a URL; OLLAMA_HOST and the default apply only to Ollama").flag("host", Some('h'), "HOST"),
    setting("profile", "ZCODER_PROFILE", "coding", "The kind of work, each with its own sessions: coding or sysadmin").flag("profile", None, "NAME"),
    setting("edit_policy", "ZCODER_EDIT_POLICY", "ask", "File changes: ask, allow or deny").flag("edits", None, "POLICY"),
    setting("command_policy", "ZCODER_COMMAND_POLICY", "ask", "Shell commands: ask, allow or deny"),
    setting("secret_policy", "ZCODER_SECRET_POLICY", "ask", "Reading files that usually hold secrets: ask, allow or deny"),
    setting("sandbox", "ZCODER_SANDBOX", "false", "Run commands unasked, confined by bubblewrap"),
    setting("sandbox_network", "ZCODER_SANDBOX_NETWORK", "false", "Let confined commands use the network"),
    setting("sandbox_writable", "ZCODER_SANDBOX_WRITABLE", "", "More paths that confined commands may write: a list, or joined by colons"),
    setting("verify", "ZCODER_VERIFY", "true", "Run the project's check after the model's last edit"),
    setting("check_command", "ZCODER_CHECK_COMMAND", "", "The command that checks edits, unless /check has set one; by default taken from the manifest"),
    setting("editor", "ZCODER_EDITOR", "", "The command that opens a file, perhaps with {file} and {line}; otherwise VISUAL or EDITOR"),
    setting("attach_context", "ZCODER_ATTACH_CONTEXT", "true", "Send the project's state, and the files that a request is about, with the request"),
    setting("edit_format", "ZCODER_EDIT_FORMAT", "auto", "How the model is asked to edit: tools, text for code blocks in its reply, or auto"),
    setting("context_window", "ZCODER_CONTEXT_WINDOW", "auto", "Context size in tokens: auto, or at least 4096").flag("context-window", None, "TOKENS"),
    setting("context_fallback", "ZCODER_CONTEXT_FALLBACK", "32768", "The window when auto cannot tell what fits; setting it turns off sizing by memory"),
    setting("cloud_context_fallback", "ZCODER_CLOUD_CONTEXT_FALLBACK", "262144", "The window of a cloud model that does not state its own"),
    setting("compact_percent", "ZCODER_COMPACT_PERCENT", "85", "How full the context gets before it is compacted, 25 to 90").flag("compact-at", None, "PERCENT"),
    setting("compact_max_tokens", "ZCODER_COMPACT_MAX_TOKENS", "2048", "Most tokens in a checkpoint's summary"),
    setting("compact_keep_user_tokens", "ZCODER_COMPACT_KEEP_USER_TOKENS", "4096", "Most tokens of earlier requests that a checkpoint quotes"),
    setting("compact_keep_recent_tokens", "ZCODER_COMPACT_KEEP_RECENT_TOKENS", "16384", "Most tokens of recent history that a compaction keeps"),
    setting("compact_min_yield_tokens", "ZCODER_COMPACT_MIN_YIELD_TOKENS", "2048", "Fewest tokens that a compaction has to free"),
    setting("compact_retry_limit", "ZCODER_COMPACT_RETRY_LIMIT", "2", "Retries after an unusable summary, before the model is asked for one in plain prose"),
    setting("sessions_dir", "ZCODER_SESSIONS_DIR", "", "Where sessions and snapshots are kept, if not in `$ZCODER_HOME/sessions`"),
    setting("worktrees_dir", "ZCODER_WORKTREES_DIR", "", "Where worktrees are made; otherwise `zcoder-gui/worktrees` in XDG_DATA_HOME, or `$ZCODER_HOME-worktrees` if that variable is set"),
    setting("undo", "ZCODER_UNDO", "true", "Take snapshots, so that file changes can be undone"),
    setting("undo_max_files", "ZCODER_UNDO_MAX_FILES", "100000", "Most files and folders in a snapshot"),
    setting("undo_max_mib", "ZCODER_UNDO_MAX_MIB", "512", "Most MiB in a snapshot; past it, the largest files have no undo"),
    setting("undo_max_seconds", "ZCODER_UNDO_MAX_SECONDS", "20", "Most seconds that a snapshot may take"),
    setting("undo_keep_days", "ZCODER_UNDO_KEEP_DAYS", "14", "Days for which snapshots, and what undo has replaced, are kept"),
    setting("think", "ZCODER_THINK", "true", "Let models that can reason do so"),
    setting("reasoning_effort", "ZCODER_REASONING_EFFORT", "auto", "How hard to reason: auto, none, minimal, low, medium, high, xhigh or max").flag("effort", None, "LEVEL"),
    setting("max_reasoning_tokens", "ZCODER_MAX_REASONING_TOKENS", "4096", "Most tokens of a local model's reasoning, unless an effort is set; 0 is no limit"),
    setting("temperature", "ZCODER_TEMPERATURE", "auto", "The sampling temperature for models on your own servers: auto, or from 0 to 2"),
    setting("stream", "ZCODER_STREAM", "true", "Have replies sent as they are written"),
    setting("tool_exposure", "ZCODER_TOOL_EXPOSURE", "full", "full offers the tools at once; with staged, the model first decides whether a request needs tools").flag("tool-exposure", None, "MODE"),
    setting("warmup", "ZCODER_WARMUP", "true", "Load the model when the window opens"),
    setting("keep_alive", "ZCODER_KEEP_ALIVE", "1800", "Seconds that Ollama keeps the model loaded; -1 is forever"),
    setting("slots", "ZCODER_SLOTS", "auto", "How many sessions may use a local server at once; auto is what the server says, or else 1"),
    setting("http_read_timeout", "ZCODER_HTTP_READ_TIMEOUT", "900", "Seconds of silence after which a reply is given up"),
    setting("web_fetch_timeout", "ZCODER_WEB_FETCH_TIMEOUT", "30", "Seconds that a web page may take, with its redirects and its conversion"),
    setting("max_output_tokens", "ZCODER_MAX_OUTPUT_TOKENS", "auto", "Most tokens in one reply; auto follows the model"),
    setting("max_tool_output", "ZCODER_MAX_TOOL_OUTPUT", "32768", "Most bytes in one tool result; a small context lowers it"),
    setting("max_steps", "ZCODER_MAX_STEPS", "200", "Most model requests in one turn"),
    setting("require_finish_tool", "ZCODER_REQUIRE_FINISH_TOOL", "false", "End a turn only on a finish call"),
    setting("loop_max_cycle", "ZCODER_LOOP_MAX_CYCLE", "4", "Longest cycle of tool rounds that counts as a loop"),
    setting("loop_repeat_limit", "ZCODER_LOOP_REPEAT_LIMIT", "3", "Repeats of a cycle that draw a warning"),
    setting("incomplete_retry_limit", "ZCODER_INCOMPLETE_RETRY_LIMIT", "3", "Retries after an empty or malformed reply"),
    setting("transport_retry_limit", "ZCODER_TRANSPORT_RETRY_LIMIT", "1", "Retries after a failed connection"),
    setting("busy_retry_limit", "ZCODER_BUSY_RETRY_LIMIT", "4", "Retries after a rate limit, or when a provider other than Ollama is busy"),
    setting("project_doc_fallbacks", "ZCODER_PROJECT_DOC_FALLBACKS", "", "Names of instruction files to try after AGENTS.md, joined by colons"),
    setting("project_doc_max_bytes", "ZCODER_PROJECT_DOC_MAX_BYTES", "32768", "Most bytes of all instructions"),
    setting("config_skills_dir", "ZCODER_CONFIG_SKILLS_DIR", "~/.config/agents/skills", "A folder of Skills that wins only over ~/.claude/skills; the default follows XDG_CONFIG_HOME"),
    setting("user_skills_dir", "ZCODER_USER_SKILLS_DIR", "~/.agents/skills", "Your folder of Skills; it wins over config_skills_dir, and the project's Skills win over it"),
    setting("max_skills", "ZCODER_MAX_SKILLS", "128", "Most Skills that are loaded"),
    setting("max_active_skills", "ZCODER_MAX_ACTIVE_SKILLS", "8", "Most Skills that are active in a session"),
    setting("skill_max_bytes", "ZCODER_SKILL_MAX_BYTES", "262144", "Most bytes in a SKILL.md"),
    setting("skill_catalog_max_bytes", "ZCODER_SKILL_CATALOG_MAX_BYTES", "32768", "Most bytes of names and descriptions in the system prompt"),
    setting("active_skills_max_bytes", "ZCODER_ACTIVE_SKILLS_MAX_BYTES", "262144", "Most bytes of all active Skills"),
    setting("mcp_startup_timeout", "MCP_STARTUP_TIMEOUT", "20", "Seconds for an MCP server to start and list its tools"),
    setting("mcp_request_timeout", "MCP_REQUEST_TIMEOUT", "120", "Seconds for an MCP tool to answer"),
    setting("read_only", "ZCODER_READ_ONLY", "false", "Let nothing be changed"),
    setting("goal_verifier_max_steps", "ZCODER_GOAL_VERIFIER_MAX_STEPS", "8", "Most model requests for one verdict on a goal"),
    setting("goal_max_rejections", "ZCODER_GOAL_MAX_REJECTIONS", "3", "Rejections after which a goal is blocked"),
    setting("claude_model", "ZCODER_CLAUDE_MODEL", "claude-opus-5", "The model for /claude"),
    setting("codex_model", "ZCODER_CODEX_MODEL", "gpt-5.6-sol", "The model for /codex"),
    setting("agy_model", "ZCODER_AGY_MODEL", "gemini-3.8-flash-high", "The model for /agy"),
    setting("opencode_model", "ZCODER_OPENCODE_MODEL", "", "The model for /opencode, as provider/model; otherwise the one last chosen"),
    setting("opencode_variant", "ZCODER_OPENCODE_VARIANT", "", "A variant of OpenCode's model"),
    setting("claude_program", "ZCODER_CLAUDE_PROGRAM", "claude", "The program behind /claude: a name or an absolute path"),
    setting("codex_program", "ZCODER_CODEX_PROGRAM", "codex", "The program behind /codex: a name or an absolute path"),
    setting("agy_program", "ZCODER_AGY_PROGRAM", "agy", "The program behind /agy: a name or an absolute path"),
    setting("opencode_program", "ZCODER_OPENCODE_PROGRAM", "opencode", "The program behind /opencode: a name or an absolute path"),
    setting("delegate_timeout_seconds", "ZCODER_DELEGATE_TIMEOUT_SECONDS", "1800", "Seconds that another harness may take"),
    setting("delegate_max_output", "ZCODER_DELEGATE_MAX_OUTPUT", "32768", "Most characters of another harness's answer that are shown"),
    setting("delegate_history_chars", "ZCODER_DELEGATE_HISTORY_CHARS", "12000", "Most characters of another harness's answer that the model gets"),
    setting("delegate_request_chars", "ZCODER_DELEGATE_REQUEST_CHARS", "2000", "Most characters of your request to another harness that the model gets"),
    setting("relay", "ZCODER_RELAY", "on", "Exchange tasks with other instances: on, off or paused"),
    setting("relay_dir", "ZCODER_RELAY_DIR", "", "Where instances register; otherwise zcoder-agents in XDG_RUNTIME_DIR"),
    setting("relay_max_bytes", "ZCODER_RELAY_MAX_BYTES", "65536", "Most bytes in a relay message, from 1024 to 1048576"),
    setting("relay_max_message_chars", "ZCODER_RELAY_MAX_MESSAGE_CHARS", "16000", "Most characters in a relayed task"),
    setting("relay_max_queue", "ZCODER_RELAY_MAX_QUEUE", "16", "Most relayed tasks that wait or run, from 1 to 256"),
    setting("relay_io_timeout", "ZCODER_RELAY_IO_TIMEOUT", "2", "Seconds for another instance to answer, from 1 to 30"),
    setting("remote_port", "ZCODER_REMOTE_PORT", "7337", "The port for --server, and the default port for --connect; 0 lets --server take a free one").flag("port", None, "PORT"),
    setting("remote_bind", "ZCODER_REMOTE_BIND", "127.0.0.1", "The address that --server listens on").flag("bind", None, "ADDRESS"),
    setting("remote_token_file", "ZCODER_REMOTE_TOKEN_FILE", "", "The private file with the token of --server and --connect").flag("token-file", None, "FILE"),
    setting("remote_max_request_bytes", "ZCODER_REMOTE_MAX_REQUEST_BYTES", "1048576", "Most bytes in the body of a request to --server, other than an attachment"),
    setting("remote_approval_timeout", "ZCODER_REMOTE_APPROVAL_TIMEOUT", "300", "Seconds after which --server treats an unanswered approval as refused"),
    setting("remote_request_timeout", "ZCODER_REMOTE_REQUEST_TIMEOUT", "30", "Seconds that --connect waits for each answer, from 1 to 3600"),
    setting("debug", "ZCODER_DEBUG", "false", "Record every step, for a report and a log"),
    setting("debug_log", "ZCODER_DEBUG_LOG", "", "Append every step to this file as JSON Lines; one named *.html gets the report instead").flag("debug-log", None, "FILE"),
    setting("debug_max_chars", "ZCODER_DEBUG_MAX_CHARS", "16000", "Most characters of each text in a report or log"),
    setting("theme", "ZCODER_THEME", "default", "default, remote, light, high-contrast, colorblind, auto, or a file's name in `$ZCODER_HOME/themes`").flag("theme", None, "NAME"),
    setting("color", "ZCODER_COLOR", "auto", "auto uses the theme, and basic or mono replaces it; with NO_COLOR, auto means mono"),
    setting("borders", "ZCODER_BORDERS", "rounded", "The style of borders: rounded, or plain for ASCII"),
    setting("font_family", "ZCODER_FONT_FAMILY", "", "An installed monospace font, in place of the bundled JetBrains Mono").flag("font-family", None, "NAME"),
    setting("font_size", "ZCODER_FONT_SIZE", "15", "The font's size in pixels at scale 1, from 6 to 72").flag("font-size", None, "PIXELS"),
    setting("line_height", "ZCODER_LINE_HEIGHT", "1.0", "The line height as a multiple of the font's own, from 0.8 to 2.5"),
    setting("ligatures", "ZCODER_LIGATURES", "false", "Join signs such as -> and != as the font does, except in diffs and dialogs"),
    setting("present", "ZCODER_PRESENT", "false", "Start ready for a shared screen"),
    setting("show_keys", "ZCODER_SHOW_KEYS", "false", "While presenting, show the chords and named keys that are pressed"),
    setting("spoken_echo", "ZCODER_SPOKEN_ECHO", "true", "On Linux, have a screen reader speak edits, cursor moves and a terminal's output"),
    setting("replay_speed", "ZCODER_REPLAY_SPEED", "1", "How fast a replay starts, from 0.25 to 16").flag("replay-speed", None, "FACTOR"),
    setting("hotkey", "ZCODER_HOTKEY", "", "A key such as ctrl+alt+z that shows and hides the window").flag("hotkey", None, "KEY"),
    setting("notifications", "ZCODER_NOTIFICATIONS", "true", "Notify of an approval, or the end of a long turn, while the window is out of focus"),
    setting("terminal_title", "ZCODER_TERMINAL_TITLE", "true", "Show the session and project in the window title"),
    setting("mouse_selection", "ZCODER_MOUSE_SELECTION", "true", "Select transcript text with the mouse"),
    setting("swapchain", "ZCODER_SWAPCHAIN", "false", "Show frames through the driver's swap chain even on a software adapter"),
];

/// The keys of a `[providers.NAME]` section.
pub const PROVIDER_KEYS: &[(&str, &str)] = &[
    ("type", "The built-in provider whose API it has"),
    ("host", "Its base URL"),
    ("model", "Its model"),
    ("api_key", "Its key"),
    ("api_key_env", "The variable that holds its key"),
    ("context_window", "Its context size in tokens"),
];

/// The keys of a `[models.NAME]` section.
pub const MODEL_KEYS: &[(&str, &str)] = &[
    ("temperature", "As the setting, from 0 to 2"),
    ("top_p", "From 0 to 1"),
    ("top_k", "A whole number"),
    ("min_p", "From 0 to 1"),
    ("presence_penalty", "From -2 to 2"),
    ("repeat_penalty", "From 0 to 2"),
    ("edit_format", "As the setting: auto, tools or text"),
    ("input_price", "US dollars for a million tokens of input"),
    ("output_price", "The same for output, which includes reasoning"),
    ("cache_read_price", "The same for input that is read from the cache; input_price if unset"),
    ("cache_write_price", "The same for input that is written to the cache; input_price if unset"),
];

/// The flags without a value. A later switch wins over an earlier one, and a flag with a value over both.
#[rustfmt::skip]
pub const SWITCHES: &[Switch] = &[
    Switch { long: "yes", sets: &[("edit_policy", "allow"), ("command_policy", "allow"), ("secret_policy", "allow")], help: "Allow edits, commands and secret files without asking; --edits, --deny-commands and deny rules win over it" },
    Switch { long: "sandbox", sets: &[("sandbox", "true")], help: "Run commands unasked, confined to the workspace and without a network" },
    Switch { long: "deny-commands", sets: &[("command_policy", "deny")], help: "Offer the model no shell" },
    Switch { long: "read-only", sets: &[("read_only", "true")], help: "Only explore: refuse every edit and command, whatever else is allowed" },
    Switch { long: "debug", sets: &[("debug", "true")], help: "Record every step in an HTML report, and in zcoder-debug-UID.log in the temporary folder" },
    Switch { long: "present", sets: &[("present", "true")], help: "Start ready for a shared screen: large type, and names and secrets masked" },
    Switch { long: "no-think", sets: &[("think", "false")], help: "Turn reasoning off" },
    Switch { long: "no-warmup", sets: &[("warmup", "false")], help: "Load the model only for the first request" },
];
