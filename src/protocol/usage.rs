//! What requests to a model have used, in tokens and in money.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

const NANODOLLARS_PER_DOLLAR: f64 = 1e9;

/// The tokens and cost of one request, or of several together. `None` is unknown, and not zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// All of the input, whether it was cached or not.
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The part of the input that was read from the server's cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached_tokens: Option<u64>,
    /// The part of the input that was written to the cache, which some services charge more for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
}

/// An amount in US dollars. It is a whole number of billionths, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    pub nanodollars: u64,
    /// Some of the amount was worked out from prices, and not reported by the server.
    pub is_estimate: bool,
    /// The amount leaves out requests whose cost is not known.
    pub is_partial: bool,
}

impl Cost {
    pub fn reported(dollars: f64) -> Self {
        Self { nanodollars: (dollars * NANODOLLARS_PER_DOLLAR).round() as u64, ..Self::default() }
    }

    pub fn estimated(dollars: f64) -> Self {
        Self { is_estimate: true, ..Self::reported(dollars) }
    }

    pub fn dollars(self) -> f64 {
        self.nanodollars as f64 / NANODOLLARS_PER_DOLLAR
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let dollars = self.dollars();
        if self.is_partial {
            write!(formatter, "at least ")?;
        } else if self.is_estimate {
            write!(formatter, "about ")?;
        }
        // A request often costs less than a cent, which must not read as nothing.
        let decimals = match self.nanodollars {
            0 | 100_000_000.. => 2,
            100_000.. => 4,
            _ => 6,
        };
        write!(formatter, "${dollars:.decimals$}")
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} tokens in", self.input_tokens)?;
        if let Some(cached) = self.cached_tokens {
            write!(formatter, " ({cached} cached)")?;
        }
        write!(formatter, " · {} out", self.output_tokens)?;
        match self.cost {
            Some(cost) => write!(formatter, " · {cost}"),
            None => Ok(()),
        }
    }
}

impl Usage {
    fn lacks_cost(&self) -> bool {
        self.cost.map_or(*self != Self::default(), |cost| cost.is_partial)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        let sum = |own: Option<u64>, more: Option<u64>| own.into_iter().chain(more).reduce(u64::saturating_add);
        if self.cost.is_some() || other.cost.is_some() {
            let own = self.cost.unwrap_or_default();
            let more = other.cost.unwrap_or_default();
            self.cost = Some(Cost {
                nanodollars: own.nanodollars.saturating_add(more.nanodollars),
                is_estimate: own.is_estimate || more.is_estimate,
                is_partial: self.lacks_cost() || other.lacks_cost(),
            });
        }
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cached_tokens = sum(self.cached_tokens, other.cached_tokens);
        self.cache_write_tokens = sum(self.cache_write_tokens, other.cache_write_tokens);
    }
}
