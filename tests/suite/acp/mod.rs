//! `--acp`, the adapter for editors.

mod lines;
mod sdk;
