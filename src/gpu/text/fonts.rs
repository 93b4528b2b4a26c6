//! The bundled font, and the system's fonts behind it.

use std::sync::Arc;

use cosmic_text::FontSystem;
use cosmic_text::fontdb::{Database, Source};
use unicode_properties::{EmojiStatus, UnicodeEmoji};

pub const BUNDLED_FAMILY: &str = "JetBrains Mono";
const EMOJI_FAMILIES: [&str; 4] = ["Noto Color Emoji", "Apple Color Emoji", "Twemoji", "JoyPixels"];

static FACES: [&[u8]; 4] = [
    include_bytes!("../../../assets/fonts/JetBrainsMono-Regular.ttf"),
    include_bytes!("../../../assets/fonts/JetBrainsMono-Bold.ttf"),
    include_bytes!("../../../assets/fonts/JetBrainsMono-Italic.ttf"),
    include_bytes!("../../../assets/fonts/JetBrainsMono-BoldItalic.ttf"),
];

/// Returns a database of the bundled faces. It touches no file.
pub fn bundled() -> Database {
    let mut database = Database::new();
    for face in &FACES {
        _ = database.load_font_source(Source::Binary(Arc::new(*face)));
    }
    database
}

pub fn font_system(database: Database) -> FontSystem {
    FontSystem::new_with_locale_and_db(locale(), database)
}

/// Adds the system's fonts by a scan of the disk, which can take seconds. The faces already in `database` keep their
/// ids.
pub fn with_system_fonts(mut database: Database) -> FontSystem {
    database.load_system_fonts();
    let is_installed_copy = |face: &&cosmic_text::fontdb::FaceInfo| {
        !matches!(face.source, Source::Binary(_)) && face.families.iter().any(|(name, _)| name == BUNDLED_FAMILY)
    };
    let copies: Vec<_> = database.faces().filter(is_installed_copy).map(|face| face.id).collect();
    for id in copies {
        database.remove_face(id);
    }
    font_system(database)
}

/// Returns the family for emoji. Left to itself, fallback finds monochrome fonts first for many of them.
pub fn emoji_family(database: &Database) -> &'static str {
    first_installed(database, &EMOJI_FAMILIES)
}

/// Returns the monospaced family for Arabic. In a proportional font, a word fills only half of its cells.
pub fn arabic_family(database: &Database) -> &'static str {
    first_installed(database, &["DejaVu Sans Mono", "Menlo"])
}

/// Returns the family in which GNOME sets its titles, or the nearest that is installed.
pub fn desktop_family(database: &Database) -> &'static str {
    first_installed(database, &["Adwaita Sans", "Cantarell", "Ubuntu", "Noto Sans", "DejaVu Sans"])
}

fn first_installed(database: &Database, families: &[&'static str]) -> &'static str {
    let installed = |family: &&str| database.faces().any(|face| face.families.iter().any(|(name, _)| name == family));
    families.iter().copied().find(installed).unwrap_or(BUNDLED_FAMILY)
}

pub fn is_arabic(text: &str) -> bool {
    text.starts_with(|first| ('\u{600}'..='\u{6ff}').contains(&first))
}

pub fn describe(family: &str, database: &Database) -> String {
    let own = format!("{family}{}", if family == BUNDLED_FAMILY { " (bundled)" } else { "" });
    match (database.len().saturating_sub(FACES.len()), emoji_family(database)) {
        (0, _) => format!("{own}; no system font loaded yet"),
        (faces, BUNDLED_FAMILY) => format!("{own}; {faces} system faces; no colour emoji font"),
        (faces, emoji) => format!("{own}; {faces} system faces; {emoji}"),
    }
}

/// Returns a summary of the fonts found, and each script that no font covers with Debian's package for it.
pub fn survey() -> (String, Vec<(&'static str, &'static str)>) {
    let mut fonts = with_system_fonts(bundled());
    let faces: Vec<_> = fonts.db().faces().map(|face| (face.id, face.weight)).collect();
    let has_han = faces
        .into_iter()
        .any(|(id, weight)| fonts.get_font(id, weight).is_some_and(|font| font.as_swash().charmap().map('日') != 0));
    let wanted = [
        (has_han, ("Chinese and Japanese", "fonts-noto-cjk")),
        (emoji_family(fonts.db()) != BUNDLED_FAMILY, ("colour emoji", "fonts-noto-color-emoji")),
    ];
    let found = format!("{BUNDLED_FAMILY} (bundled); system faces: {}", fonts.db().len().saturating_sub(FACES.len()));
    (found, wanted.into_iter().filter(|(is_there, _)| !is_there).map(|(_, missing)| missing).collect())
}

pub fn is_emoji(cluster: &str, cells: usize) -> bool {
    // A digit, `#` and `*` count as emoji because they start keycaps.
    cells == 2
        && !cluster.is_ascii()
        && cluster.starts_with(|first: char| first.emoji_status() != EmojiStatus::NonEmoji)
}

/// Returns the locale for font fallback, which picks the regional forms of Chinese characters by it, and knows `ja` but
/// not `ja-JP`.
fn locale() -> String {
    let locale = sys_locale::get_locale().unwrap_or_default();
    if locale.starts_with("zh") { locale } else { locale.split('-').next().unwrap_or_default().to_owned() }
}
