//! Finds the secrets that presenting hides wherever they appear.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::config::Settings;
use crate::text::masking::KnownSecrets;
use crate::ui::effect::Reply;
use crate::workspace::Workspace;
use crate::workspace::secrets::{is_secret_variable, secret_texts, secret_values};

/// Returns the handler of each search. What one has found stays secret, since the transcript may still hold a value that
/// its file no longer does.
pub fn worker(settings: &Settings) -> impl FnMut(()) -> Reply + Send + use<> {
    let workspace = Workspace::new(settings.workspace.clone(), settings.home.as_deref(), settings.sessions.as_deref());
    let home = settings.users_home.clone();
    let keys = settings.keys.clone();
    let mut texts = BTreeSet::new();
    move |()| {
        texts.extend(secret_texts(&workspace, home.as_deref()));
        let values = [secret_values(home.as_deref()), keys.all()].concat();
        let known =
            KnownSecrets::new(texts.iter().map(String::as_str), values.iter().map(String::as_str), is_secret_variable);
        Reply::Secrets(Arc::new(known))
    }
}
