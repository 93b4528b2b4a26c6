//! Fits the reasoning that the user asks for to the controls that a model has.

use crate::config::{EFFORTS, Reasoning};

/// How a model's reasoning is steered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Thinking {
    /// The server does not say whether the model reasons.
    #[default]
    Unknown,
    Absent,
    /// The model reasons only when it is given a number of tokens for that.
    Budget,
    /// The model reasons by itself. `efforts` is `None` if the server does not say which levels it takes.
    Present {
        efforts: Option<Efforts>,
        off: OffSwitch,
    },
}

/// How reasoning is turned off, other than by the effort `none`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffSwitch {
    /// The server states none.
    Missing,
    /// The wire format's usual switch works.
    Usual,
    /// Anthropic's `between_tools`, for the models that refuse `disabled`.
    BetweenTools,
}

/// A set of levels of effort, with one bit for each of [`EFFORTS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Efforts(u8);

impl Efforts {
    /// Returns the levels for which `is_taken` holds.
    pub fn matching(is_taken: impl Fn(&str) -> bool) -> Self {
        let mut bits = 0;
        for (rank, effort) in EFFORTS.into_iter().enumerate() {
            bits |= u8::from(is_taken(effort)) << rank;
        }
        Self(bits)
    }

    /// Returns the levels from the lowest up.
    pub fn names(self) -> Vec<&'static str> {
        let ranked = EFFORTS.into_iter().enumerate();
        ranked.filter(|(rank, _)| self.0 & (1 << rank) != 0).map(|(_, effort)| effort).collect()
    }

    /// Returns the level that is closest to `wanted`. A wish for some reasoning never turns it off.
    fn nearest(self, wanted: &str) -> Option<&'static str> {
        let rank = |name: &str| EFFORTS.iter().position(|effort| *effort == name).unwrap_or(0);
        let candidates = self.names().into_iter().filter(|effort| *effort != "none" || wanted == "none");
        candidates.min_by_key(|effort| rank(effort).abs_diff(rank(wanted)))
    }
}

impl Thinking {
    /// Returns what to ask of the model. It is `Off` only if the model has a switch for that.
    pub fn fit(self, wanted: Reasoning) -> Reasoning {
        match self {
            Self::Absent => Reasoning::Auto,
            Self::Budget | Self::Present { off: OffSwitch::Usual | OffSwitch::BetweenTools, .. } if wanted.is_off() => {
                Reasoning::Off
            }
            Self::Present { efforts: Some(efforts), .. } if wanted != Reasoning::Auto => {
                let nearest = efforts.nearest(wanted.effort().unwrap_or("none"));
                nearest.map_or(Reasoning::Auto, Reasoning::Effort)
            }
            // If the model lacks this level, its refusal will name those that it has.
            Self::Present { .. } if wanted.is_off() => Reasoning::Effort("none"),
            _ => wanted.effort().map_or(Reasoning::Auto, Reasoning::Effort),
        }
    }

    /// Returns whether a reply is sure to come without reasoning when none is wanted.
    pub fn can_stop(self) -> bool {
        self == Self::Absent || self.fit(self.least()).is_off()
    }

    /// Returns the least reasoning that can be asked for without the risk of a refusal.
    pub fn least(self) -> Reasoning {
        match self {
            Self::Present { efforts: None, off: OffSwitch::Missing } => Reasoning::Auto,
            _ => Reasoning::Off,
        }
    }

    /// Returns what to tell the user if `model` cannot reason as they have asked.
    pub fn caveat(self, wanted: Reasoning, model: &str) -> Option<String> {
        let fitted = self.fit(wanted);
        if fitted == wanted || (wanted.is_off() && (self == Self::Absent || fitted.is_off())) {
            return None;
        }
        Some(match (wanted.is_off(), fitted.effort()) {
            (true, Some(effort)) => format!("{model} cannot stop reasoning, so it is asked for the effort {effort}."),
            (true, None) if matches!(self, Self::Present { efforts: Some(_), .. }) => {
                format!("{model} cannot stop reasoning.")
            }
            (true, None) => format!("The server states no way to stop {model} from reasoning. Try --effort none."),
            (false, Some(effort)) => format!("{model} does not take that effort, so it is asked for {effort}."),
            (false, None) if self == Self::Absent => format!("{model} does not reason, so the effort has no effect."),
            (false, None) => format!("{model} has no levels of reasoning, so the effort has no effect."),
        })
    }

    /// Returns a few words for a report.
    pub fn describe(self) -> String {
        match self {
            Self::Unknown => "not stated".to_owned(),
            Self::Absent => "none".to_owned(),
            Self::Budget => "off, or within a budget".to_owned(),
            Self::Present { efforts, off } => {
                let mut levels = efforts.unwrap_or_default().names();
                if levels.is_empty() {
                    levels.push("on");
                }
                if off != OffSwitch::Missing && !levels.contains(&"none") {
                    levels.insert(0, "off");
                }
                levels.join(", ")
            }
        }
    }
}
