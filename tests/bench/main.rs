//! The benchmarks behind `docs/performance.md`: `tests/bench/run [PART...]`.

mod driver;
mod figures;
mod frames;
mod model;
mod pictures;
mod process;
mod project;
mod prompt;
mod remote;
mod review;
mod scaling;
mod screen;
mod sessions;
mod slots;
mod terminal;
mod tree;
mod window;

use anyhow::{Result, ensure};

type Part = fn() -> Result<()>;

const PARTS: [(&str, Part); 14] = [
    ("window", window::beside_terminals),
    ("shell", terminal::run),
    ("pictures", pictures::run),
    ("growth", window::growth),
    ("together", window::sessions_together),
    ("slots", slots::run),
    ("frames", frames::run),
    ("adapter", frames::on_adapter),
    ("review", review::run),
    ("scaling", scaling::run),
    ("prompt", prompt::run),
    ("tree", tree::run),
    ("sessions", sessions::run),
    ("remote", remote::run),
];

fn main() -> Result<()> {
    // Cargo adds `--bench`.
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names = PARTS.map(|(name, _)| name);
    ensure!(wanted.iter().all(|name| names.contains(&name.as_str())), "the parts are {}", names.join(", "));
    for (name, run) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|part| part == name) {
            println!("\n## {name}\n");
            run()?;
        }
    }
    Ok(())
}
