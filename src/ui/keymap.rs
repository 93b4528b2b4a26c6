//! The keys in force: the table's, with the user's own from `[keys]` in their place.

use std::cell::RefCell;

use super::input::{Chord, Input, Key};
use super::keys::{Action, BINDINGS, Binding, Scope};
use crate::config::{Rebinding, nearest};

thread_local! {
    /// For each binding of the table. The interface lives on one thread, and every field and dialog needs this.
    static KEYS: RefCell<Vec<Vec<Chord>>> = RefCell::new(usual());
}

fn usual() -> Vec<Vec<Chord>> {
    BINDINGS.iter().map(|binding| binding.keys.iter().filter_map(|key| key.parse().ok()).collect()).collect()
}

impl Binding {
    /// Its name in `[keys]`, such as `move_word_left`. `None` if its keys are fixed.
    pub fn name(&self) -> Option<String> {
        let is_free = matches!(self.scope, Scope::Anywhere | Scope::Prompt) && self.action != Action::Escape;
        let mut name = String::new();
        for letter in format!("{:?}", self.action).chars().filter(char::is_ascii_alphanumeric) {
            name.extend((!letter.is_ascii_lowercase() && !name.is_empty()).then_some('_'));
            name.push(letter.to_ascii_lowercase());
        }
        is_free.then_some(name)
    }
}

/// A key that is given to one action is taken from any other. After a mistake, nothing has changed.
pub fn rebind(rebindings: &[Rebinding]) -> Result<(), String> {
    let (mut keys, mut given) = (usual(), Vec::new());
    let names: Vec<_> =
        BINDINGS.iter().take(if rebindings.is_empty() { 0 } else { usize::MAX }).map(Binding::name).collect();
    for Rebinding { action, keys: texts, place } in rebindings {
        let Some(index) = names.iter().position(|name| name.as_ref() == Some(action)) else {
            let nearest = nearest(names.iter().flatten().map(String::as_str), action);
            return Err(format!("{place}: unknown action {action:?}; the nearest is {nearest:?}"));
        };
        keys[index].clear();
        for text in texts {
            let chord = match text.parse::<Chord>().map_err(|problem| format!("{place}: {problem}"))? {
                Chord { key: Key::Char(_), ctrl: false, alt: false, .. } => Err("is needed for typing"),
                Chord { key: Key::Escape, .. } => Err("is needed to close and stop things"),
                chord if given.contains(&chord) => Err("is given to two actions"),
                chord => Ok(chord),
            };
            let chord = chord.map_err(|problem| format!("{place}: {text} {problem}"))?;
            keys.iter_mut()
                .zip(&names)
                .filter(|(_, name)| name.is_some())
                .for_each(|(own, _)| own.retain(|other| *other != chord));
            keys[index].push(chord);
            given.push(chord);
        }
    }
    KEYS.set(keys);
    Ok(())
}

/// Of the binding at this place in the table.
pub fn keys_of(index: usize) -> Vec<String> {
    KEYS.with_borrow(|keys| keys[index].iter().map(Chord::to_string).collect())
}

/// The first key for an action outside the sidebar; empty if it has none.
pub fn key_for(action: Action) -> String {
    let index = BINDINGS.iter().position(|binding| binding.action == action && binding.scope != Scope::Sessions);
    index.and_then(|index| KEYS.with_borrow(|keys| keys[index].first().map(Chord::to_string))).unwrap_or_default()
}

/// What `input` does in the first of `scopes` that binds it. Shift may be held needlessly.
pub fn action(input: &Input, scopes: &[Scope]) -> Option<Action> {
    if *input == Input::CloseRequested {
        return scopes.contains(&Scope::Anywhere).then_some(Action::Quit);
    }
    let chord = input.chord()?;
    KEYS.with_borrow(|keys| {
        let find = |chord| {
            scopes.iter().find_map(|scope| {
                BINDINGS.iter().zip(keys).find(|(binding, own)| binding.scope == *scope && own.contains(&chord))
            })
        };
        find(chord).or_else(|| find(Chord { shift: false, ..chord })).map(|(binding, _)| binding.action)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_in_the_table_reaches_its_own_action() {
        for binding in BINDINGS {
            for key in binding.keys {
                assert_eq!(action(&Input::Key(key.parse().unwrap()), &[binding.scope]), Some(binding.action), "{key}");
            }
        }
    }
}
