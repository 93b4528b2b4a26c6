//! How the window looks: its theme, its zoom, and whether it is being presented.

use std::sync::Arc;

use super::canvas::theme::Theme;
use crate::config::themes::{self, Themes};
use crate::config::{Colours, Settings, WindowSettings};
use crate::text::masking::{KnownSecrets, Masker};

pub const AUTO: &str = "auto";
const ZOOM_STEP: f64 = 1.1;
const ZOOM_STEPS: [i32; 2] = [-6, 16];
const PRESENTING_ZOOM: f64 = 1.4;

/// The window's theme, zoom and masking, from the settings and the user's choices.
pub struct Appearance {
    pub themes: Themes,
    pub chosen: String,
    pub desktop_is_light: bool,
    /// Whether the agent is on a remote server. The default theme then gives way to its remote variant.
    pub is_remote: bool,
    pub zoom: i32,
    pub settings: WindowSettings,
    /// What hides secrets. It is `Some` only while presenting.
    pub masker: Option<Arc<Masker>>,
    /// The secrets of files and variables, once they have been looked for.
    pub known_secrets: Option<Arc<KnownSecrets>>,
    pub secret_search: SecretSearch,
}

/// How the search for secrets stands. Only one runs at a time.
#[derive(Clone, Copy, PartialEq)]
pub enum SecretSearch {
    Idle,
    Running,
    /// Files may have changed since the running one began.
    Overtaken,
}

fn without_port(server: &str) -> &str {
    server.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(server, |(host, _)| host)
}

impl Appearance {
    pub fn new(Settings { window: settings, remote, .. }: &Settings) -> Self {
        let chosen = settings.theme.as_ref().map_or("default", |(name, _)| name).to_owned();
        let mut settings = settings.clone();
        let distant = remote.server.as_ref().filter(|server| !server.is_loopback());
        settings.personal.extend(distant.map(|server| without_port(&server.to_string()).to_owned()));
        Self {
            themes: themes::load(None),
            chosen,
            desktop_is_light: false,
            is_remote: remote.server.is_some(),
            zoom: 0,
            settings,
            masker: None,
            known_secrets: None,
            secret_search: SecretSearch::Idle,
        }
    }

    pub fn is_presenting(&self) -> bool {
        self.masker.is_some()
    }

    /// Starts masking secrets and personal names. `server` is the model's, as `host:port`, and is masked if private.
    pub fn mask(&mut self, server: &str) {
        let host = without_port(server);
        let is_public = ["127.", "[::1]"].iter().any(|loopback| host.starts_with(loopback))
            || crate::config::BUILT_IN.iter().any(|usual| usual.host.split('/').nth(2) == Some(host));
        let names = self.settings.personal.iter().cloned().chain((!is_public).then(|| host.to_owned()));
        let masker = Masker::new(names, self.known_secrets.clone());
        if self.masker.as_deref() != Some(&masker) {
            self.masker = Some(Arc::new(masker));
        }
    }

    /// Returns the theme of this name, or what is wrong with it.
    pub fn named(&self, name: &str) -> Result<Theme, String> {
        let name = match name {
            AUTO if self.desktop_is_light => "light",
            AUTO | "default" if self.is_remote => "remote",
            AUTO => "default",
            name => name,
        };
        let names = || self.themes.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
        let (_, palette) = self
            .themes
            .iter()
            .find(|(known, _)| known == name)
            .ok_or_else(|| format!("There is no theme {name:?}; there are {AUTO}, {}", names()))?;
        palette.clone().map(Theme)
    }

    pub fn theme(&self, preview: Option<&str>) -> Theme {
        match self.settings.colours {
            Colours::Basic if self.is_remote => Theme::basic_remote(),
            Colours::Basic => Theme::BASIC,
            Colours::Mono => Theme::mono(),
            Colours::Themed => preview
                .into_iter()
                .chain([self.chosen.as_str()])
                .find_map(|name| self.named(name).ok())
                .unwrap_or_default(),
        }
    }

    pub fn set_zoom(&mut self, steps: i32) {
        self.zoom = steps.clamp(ZOOM_STEPS[0], ZOOM_STEPS[1]);
    }

    /// Returns the factor by which zoom and presenting enlarge the text, on top of the display's own scale.
    pub fn magnification(&self) -> f64 {
        ZOOM_STEP.powi(self.zoom) * if self.is_presenting() { PRESENTING_ZOOM } else { 1.0 }
    }
}
