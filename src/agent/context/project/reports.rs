//! What `/skills`, `/memory` and `/mcp` say.

use super::prompt_sections::tokens;
use super::{ContextSnapshot, LoadedFiles, memory, skills};
use crate::extensions::mcp::{self, State, Transport};
use crate::protocol::*;
use crate::util::counted;

pub(super) fn filled(sections: impl IntoIterator<Item = Section>) -> Vec<Section> {
    sections.into_iter().filter(|(_, rows)| !rows.is_empty()).collect()
}

pub fn problems<'a>(all: impl IntoIterator<Item = &'a String>) -> Section {
    ("Problems", all.into_iter().map(|problem| InfoRow::new("⚠", problem)).collect())
}

pub fn skills(loaded_files: &LoadedFiles, history: &History) -> CommandOutput {
    let describe = |name: &str| {
        loaded_files
            .skills
            .named(name)
            .map_or("Its file is gone".to_owned(), |skill| format!("{}\n{}", skill.description, skill.folder.display()))
    };
    let active: Vec<_> = skills::active(history).map(|(name, _)| InfoRow::new(name, describe(name))).collect();
    let others = loaded_files.skills.all.iter().filter(|skill| active.iter().all(|row| row.name != skill.name));
    let mut others: Vec<_> = others.map(|skill| InfoRow::new(&skill.name, describe(&skill.name))).collect();
    others.extend(loaded_files.skills.all.is_empty().then(|| {
        InfoRow::new(
            "None",
            "A Skill is a NAME/SKILL.md under .agents/skills or .claude/skills, in the project or your home",
        )
    }));
    let sections = filled([
        ("Active", active),
        ("To activate with $name or /skill NAME", others),
        problems(&loaded_files.skills.problems),
    ]);
    CommandOutput::sheet("Skills", sections)
}

pub fn notes(notes: &[String]) -> CommandOutput {
    let used = format!("{} of {} bytes are used", notes.iter().map(String::len).sum::<usize>(), memory::MAX_BYTES);
    let commands = vec![
        InfoRow::new("/remember TEXT", format!("saves a note; {used}")),
        InfoRow::new("/forget N", "removes one; N can be all"),
    ];
    let notes = (1..).zip(notes).map(|(number, note): (usize, _)| InfoRow::new(number.to_string(), note)).collect();
    CommandOutput::sheet("Memory", filled([("Notes for this workspace", notes), ("Commands", commands)]))
}

/// Returns the inspector of `/mcp`. `of_window` lists the problems that the size of the model's window causes.
pub fn servers(context_snapshot: &ContextSnapshot, of_window: &[String], has_project_file: bool) -> CommandOutput {
    let mut servers = Vec::new();
    let mut tools = Vec::new();
    let mut options = Vec::new();
    let mut prompts = Vec::new();
    let mut server_problems = context_snapshot.server_problems.clone();
    for (server, own) in context_snapshot.servers.iter().zip(mcp::tools_of(&context_snapshot.servers)) {
        let definition = &server.definition;
        let state = match server.state() {
            State::Disabled => "disabled".to_owned(),
            State::Waiting => "starting".to_owned(),
            State::Failed(cause) => format!("failed: {cause}"),
            State::Ready(catalog) => {
                let link = if server.is_connected() { "connected" } else { "disconnected until its next call" };
                let count = counted(own.len(), "tool");
                let mut state = format!("{link} · {} · {count} · about {} tokens", catalog.version, tokens(&own));
                if !catalog.resources.is_empty() {
                    state += &format!(" · {}", counted(catalog.resources.len(), "resource"));
                }
                for prompt in &catalog.prompts {
                    let usage = format!("/{} {}", prompt.command(&definition.name), prompt.usage());
                    prompts.push(InfoRow::new(usage.trim_end(), &prompt.description));
                }
                server_problems.extend(catalog.problems(&definition.name));
                state
            }
        };
        servers.push(InfoRow::new(
            &definition.name,
            format!("{} · {} · {state}", definition.scope.name(), definition.transport.name()),
        ));
        for tool in &own {
            let gate = tool.approval.label();
            let summary: String = tool.spec.description.lines().next().unwrap_or_default().chars().take(80).collect();
            let value = format!("{} tokens · {gate} · {summary}", tokens(std::slice::from_ref(tool)));
            tools.push(InfoRow::new(
                format!("{} {:.64}", definition.name, tool.name),
                value.trim_end_matches([' ', '·']),
            ));
        }
        if definition.enabled && !matches!(definition.transport, Transport::Unsupported(_)) {
            options.push(
                SetupOption::new(format!("Restart {}", definition.name), "and list its tools again", "mcp")
                    .with_argument(format!("restart {}", definition.name)),
            );
        }
    }
    servers
        .extend(servers.is_empty().then(|| InfoRow::new("None", "Add one with `zcoder-gui mcp add NAME -- COMMAND`")));
    options.push(SetupOption::new("Reload", "Read the files again, and restart all", "mcp").with_argument("reload"));
    if has_project_file {
        options.push(SetupOption::new("Trust", "Review the project's .mcp.json", "mcp").with_argument("trust"));
        options.push(SetupOption::new("Untrust", "Stop the project's servers", "mcp").with_argument("untrust"));
    }
    let sections = filled([
        ("Servers", servers),
        problems(server_problems.iter().chain(of_window)),
        ("Tools", tools),
        ("Prompts", prompts),
    ]);
    CommandOutput::Inspector {
        title: "MCP".to_owned(),
        sections: owned_sections(sections),
        actions: SetupPrompt { title: "MCP".to_owned(), text: String::new(), options },
    }
}
