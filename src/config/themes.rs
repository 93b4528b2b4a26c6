//! Themes: TOML files that give each role a colour, built in or in `$ZCODER_HOME/themes`.

use std::path::Path;
use std::sync::LazyLock;

use toml::de::DeTable;

use super::file::{nearest, read_text};

/// The names of the colours in a theme, in the order of the interface's roles.
#[rustfmt::skip]
pub const ROLES: [&str; 17] = [
    "text", "surface", "raised", "accent", "muted", "border", "header_border", "success", "warning", "error", "syntax", "info",
    "added", "removed", "added_words", "removed_words", "found",
];

const SOURCES: [(&str, &str); 5] = [
    ("default", include_str!("../../assets/themes/default.toml")),
    ("remote", include_str!("../../assets/themes/remote.toml")),
    ("light", include_str!("../../assets/themes/light.toml")),
    ("high-contrast", include_str!("../../assets/themes/high-contrast.toml")),
    ("colorblind", include_str!("../../assets/themes/colorblind.toml")),
];
const MAX_FILES: usize = 256;

/// A theme's colours, as `0xRRGGBB` for each role.
pub type Palette = [u32; ROLES.len()];

/// All themes by name. A file with a mistake keeps its name, and has the mistake in place of its colours.
pub type Themes = Vec<(String, Result<Palette, String>)>;

/// The built-in themes, of which the default comes first.
pub static BUILT_IN: LazyLock<Vec<(&str, Palette)>> = LazyLock::new(|| {
    let mut all = Vec::new();
    for (name, source) in SOURCES {
        let palette = parse(source, &all).expect("a test reads every built-in theme");
        all.push((name, palette));
    }
    all
});

/// Returns the built-in themes and the user's. A file takes the place of the built-in theme of its name.
pub fn load(home: Option<&Path>) -> Themes {
    let mut themes: Themes = BUILT_IN.iter().map(|(name, palette)| (name.to_string(), Ok(*palette))).collect();
    let entries = home.and_then(|home| std::fs::read_dir(home.join("themes")).ok()).into_iter().flatten().flatten();
    let is_theme =
        |path: &std::path::PathBuf| path.extension().is_some_and(|ending| ending == "toml") && path.is_file();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).filter(is_theme).take(MAX_FILES).collect();
    files.sort();
    for file in files {
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let place = file.display();
        let source = read_text(&file).map_err(|error| format!("{place}: {error}"));
        let palette = source.and_then(|source| {
            parse(&source, &BUILT_IN).map_err(|(line, problem)| format!("{place}:{line}: {problem}"))
        });
        match themes.iter_mut().find(|(known, _)| *known == name) {
            Some((_, known)) => *known = palette,
            None => themes.push((name, palette)),
        }
    }
    themes
}

/// Parses a theme. What a file leaves out comes from its `base`, or from the first of `bases`. A mistake comes with its
/// line.
fn parse(source: &str, bases: &[(&str, Palette)]) -> Result<Palette, (usize, String)> {
    let at = |offset: usize, problem: String| {
        (source.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1, problem)
    };
    let table = DeTable::parse(source)
        .map_err(|error| at(error.span().map_or(0, |span| span.start), error.message().to_owned()))?;
    let mut base = bases.first().map(|(_, palette)| *palette).unwrap_or_default();
    let mut colours = Vec::new();
    for (key, value) in table.get_ref() {
        let name = &**key.get_ref();
        let text = value.get_ref().as_str().unwrap_or_default();
        let offset = key.span().start;
        if name == "base" {
            let names = || bases.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
            let known = bases.iter().find(|(known, _)| *known == text);
            base = known.ok_or_else(|| at(offset, format!("base takes one of {}", names())))?.1;
            continue;
        }
        let role = ROLES.iter().position(|role| *role == name);
        let role = role
            .ok_or_else(|| at(offset, format!("unknown role {name:?}; the nearest is {:?}", nearest(ROLES, name))))?;
        let digits = text.strip_prefix('#').filter(|digits| digits.len() == 6 && !digits.starts_with('+'));
        let colour = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok());
        colours.push((role, colour.ok_or_else(|| at(offset, format!("{name} takes a colour such as \"#88c0d0\"")))?));
    }
    for (role, colour) in colours {
        base[role] = colour;
    }
    Ok(base)
}
