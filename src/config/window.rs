//! The settings that only a window has a use for.

use std::fmt;
use std::str::FromStr;

use super::sources::{Source, Values};
use super::{ConfigError, Variables, boolean, decimal};

/// How the window looks, and how it takes keys and the mouse.
#[derive(Clone, Debug)]
pub struct WindowSettings {
    /// The theme's name, and where it was named.  `None` leaves it to the last choice.
    pub theme: Option<(String, String)>,
    pub colours: Colours,
    pub plain_borders: bool,
    pub has_ligatures: bool,
    pub font: Font,
    pub present: bool,
    pub show_keys: bool,
    pub spoken_echo: bool,
    pub replay_speed: f64,
    pub hotkey: Option<Hotkey>,
    pub notifications: bool,
    pub rebindings: Vec<Rebinding>,
    pub live_title: bool,
    pub mouse_selection: bool,
    pub always_swapchain: bool,
    /// What would tell an audience whose machine this is: the home's path, and the user's and the host's name.
    pub personal: Vec<String>,
}

/// Whether the window uses its theme's colours, basic ones or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colours {
    Themed,
    Basic,
    Mono,
}

/// The family, size and line height of the window's text.
#[derive(Clone, Debug, PartialEq)]
pub struct Font {
    /// The family's name. `None` is the bundled font.
    pub family: Option<String>,
    /// The size in pixels at scale 1.
    pub size: f64,
    /// The height of a line, as a multiple of the font's own.
    pub line_height: f64,
}

impl Default for Font {
    fn default() -> Self {
        Self { family: None, size: 15.0, line_height: 1.0 }
    }
}

/// A line of `[keys]`, which only the interface can judge.
#[derive(Clone, Debug, PartialEq)]
pub struct Rebinding {
    pub action: String,
    pub keys: Vec<String>,
    pub place: String,
}

impl WindowSettings {
    pub(super) fn resolve(values: &Values, variables: Variables) -> Result<Self, ConfigError> {
        let theme = values.raw("theme");
        let text = |name| variables(name).map(|value| value.to_string_lossy().trim_end_matches('/').to_owned());
        let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let last_part = text("HOME").and_then(|home| Some(home.rsplit('/').next()?.to_owned()));
        let personal = [
            text("HOME"),
            text("USER"),
            text("LOGNAME"),
            last_part,
            machine.split('.').next().map(str::to_owned),
            Some(machine),
        ];
        Ok(Self {
            theme: (theme.source != Source::Default).then(|| (theme.text(), theme.origin.clone())),
            colours: values.get("color", |mode| match mode {
                "auto" if variables("NO_COLOR").is_some() => Ok(Colours::Mono),
                // The last two are what zcoder takes for a terminal.
                "auto" | "truecolor" | "256" => Ok(Colours::Themed),
                "basic" => Ok(Colours::Basic),
                "mono" => Ok(Colours::Mono),
                _ => Err("expected auto, basic or mono".into()),
            })?,
            plain_borders: values.get("borders", |style| match style {
                "auto" | "rounded" | "plain" => Ok(style == "plain"),
                _ => Err("expected rounded or plain".into()),
            })?,
            font: Font {
                family: Some(values.raw("font_family").text()).filter(|family| !family.is_empty()),
                size: values.get("font_size", decimal(6.0..=72.0))?,
                line_height: values.get("line_height", decimal(0.8..=2.5))?,
            },
            has_ligatures: values.get("ligatures", boolean)?,
            present: values.get("present", boolean)?,
            show_keys: values.get("show_keys", boolean)?,
            spoken_echo: values.get("spoken_echo", boolean)?,
            replay_speed: values.get("replay_speed", decimal(0.25..=16.0))?,
            hotkey: values.get("hotkey", |text| if text.is_empty() { Ok(None) } else { text.parse().map(Some) })?,
            notifications: values.get("notifications", boolean)?,
            rebindings: values.file.rebindings.clone(),
            live_title: values.get("terminal_title", boolean)?,
            mouse_selection: values.get("mouse_selection", boolean)?,
            always_swapchain: values.get("swapchain", boolean)?,
            personal: personal.into_iter().flatten().collect(),
        })
    }
}

const SHIFT: u16 = 1;
const MODIFIERS: [(&str, u16); 4] = [("ctrl", 4), ("alt", 8), ("shift", SHIFT), ("super", 64)];

/// A key for the whole desktop.
#[derive(Clone, Debug, PartialEq)]
pub struct Hotkey {
    /// The modifiers, as X11's mask.
    pub modifiers: u16,
    pub keysym: u32,
    /// The key in lower case: one character, `space`, `enter`, or `f1` to `f24`.
    pub key: String,
    text: String,
}

impl Hotkey {
    pub fn modifier_names(&self) -> impl Iterator<Item = &'static str> {
        MODIFIERS.into_iter().filter(|(_, bit)| self.modifiers & bit != 0).map(|(name, _)| name)
    }
}

/// Returns the usual name for a part of a hotkey that has several.
fn usual_name(name: &str) -> &str {
    match name {
        "cmd" => "super",
        "option" => "alt",
        "return" => "enter",
        "grave" => "`",
        name => name,
    }
}

impl FromStr for Hotkey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || {
            "expected ctrl, alt, shift or super and then a key, as in ctrl+alt+z; or a key from f1 to f24".to_owned()
        };
        let text = text.to_ascii_lowercase();
        let mut parts = text.rsplit('+').map(str::trim).map(usual_name);
        let name = parts.next().unwrap_or_default();
        let function = name
            .strip_prefix('f')
            .and_then(|number| number.parse::<u32>().ok())
            .filter(|number| (1..=24).contains(number));
        let keysym = match (name, function) {
            (_, Some(number)) => 0xffbd + number,
            ("space", _) => ' '.into(),
            ("enter", _) => 0xff0d,
            _ => name.parse::<char>().ok().filter(char::is_ascii_graphic).ok_or_else(expected)?.into(),
        };
        let modifier = |name| MODIFIERS.iter().find(|(known, _)| *known == name).map(|(_, bit)| bit);
        let modifiers = parts.try_fold(0, |all, name| Some(all | modifier(name)?)).ok_or_else(expected)?;
        // Anything else would take a letter away from every program.
        if function.is_some() || modifiers & !SHIFT != 0 {
            Ok(Self { modifiers, keysym, key: name.to_owned(), text })
        } else {
            Err(expected())
        }
    }
}

impl fmt::Display for Hotkey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(formatter)
    }
}
