//! The other coding agents, and the requests that the user hands to them.

/// Another coding agent's command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harness {
    Claude,
    Codex,
    Agy,
    OpenCode,
}

impl Harness {
    pub const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Agy, Self::OpenCode];

    /// Returns the name of the harness's slash command, which is also that of its program.
    pub fn name(self) -> &'static str {
        ["claude", "codex", "agy", "opencode"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["Claude Code", "Codex", "Antigravity", "OpenCode"][self as usize]
    }
}

/// A task that the user hands to another coding agent.
#[derive(Clone, Debug, PartialEq)]
pub struct HarnessRequest {
    pub harness: Harness,
    /// The harness may change the workspace.
    pub is_worker: bool,
    pub request: String,
}

impl HarnessRequest {
    /// Returns the slash command that makes this request.
    pub fn line(&self) -> String {
        format!("/{}{} {}", self.harness.name(), if self.is_worker { "!" } else { "" }, self.request)
    }
}
