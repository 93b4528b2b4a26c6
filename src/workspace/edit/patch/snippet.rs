//! Merges a block of code that a model wrote in its reply into the file that it is meant for.
//!
//! The block may be the whole file, or only the definitions that change. What it lacks is kept, unless the request
//! asks for its removal by name.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::placeholder::{find_placeholder, is_placeholder};
use super::revision::{Revision, merged_preamble};
use super::{conflicts, fragment};
use crate::workspace::edit::indentation::{reindent, split};
use crate::workspace::syntax::{Item, ItemKind, Language, Source, new_errors};
use crate::workspace::words::{identifiers, mentions};

/// How alike two statements have to be for one to count as a new version of the other.
const MIN_SIMILARITY: f64 = 0.7;

/// What the user has asked for, as far as it decides what a block means.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub text: &'a str,
    /// The request asks for something to be removed, renamed or moved.
    pub removes: bool,
}

/// Returns the file's new text. `old` has line feeds alone.
pub fn merge(path: &Path, old: &str, block: &str, request: Request) -> Result<String> {
    if let Some(sides) = conflicts::sides(old).filter(|_| request.text.to_lowercase().contains("conflict")) {
        // The block has settled every conflict only if it makes no difference which side it is merged into.
        return match sides.map(|side| merge(path, &side, block, request)) {
            [Ok(ours), Ok(theirs)] if ours == theirs => Ok(ours),
            _ => bail!("this does not resolve every conflict. Give the whole file, without the marker lines."),
        };
    }
    let merged = merge_unchecked(path, old, block, request)?;
    match new_errors(path, old, &merged).first() {
        Some(error) => bail!("the result would have a syntax error in {error}. Give the whole file."),
        None => Ok(merged),
    }
}

fn merge_unchecked(path: &Path, old: &str, block: &str, request: Request) -> Result<String> {
    // Scripts and data have no definitions to go by.
    let has_definitions = |source: &Source| !matches!(source.language, Language::Json | Language::Bash);
    let Some(source) = Source::of_file(path, old).filter(has_definitions) else {
        return fragment::place(old, block, request.removes);
    };
    let dedented = reindent(block, "");
    // In most languages a method parses only inside a class.
    let wrapped = format!("class Wrapper {{\n{dedented}}}\n");
    let as_file = Source::parse(source.language, &dedented);
    let as_members = || Source::parse(source.language, &wrapped).filter(|source| source.errors().is_empty());
    let old_items = source.outline();
    let (new, new_items) = match as_file.as_ref().map(|parsed| (parsed.errors(), parsed.outline())) {
        Some((errors, items)) if errors.is_empty() => (&dedented, items),
        _ if let Some(class) = as_members().and_then(|parsed| parsed.outline().pop()) => {
            (&wrapped, class.members.into_iter().map(|member| Item { is_method: true, ..member }).collect())
        }
        Some((errors, _)) if source.errors().is_empty() => bail!("the code has a syntax error in its {}", errors[0]),
        _ => return fragment::place(old, block, request.removes),
    };

    let mut merger = Merger { old, new, request, language: source.language, splices: Vec::new() };
    let is_whole = merger.covers(&old_items, &new_items) && merger.keeps_comments(0..old.len(), &old_items);
    if new == &dedented && is_whole && find_placeholder(old, block).is_none() {
        return Ok(dedented);
    }
    let is_unnamed = |item: &Item| item.kind == ItemKind::Statement;
    let has_no_place = |new: &Item| is_unnamed(new) && !old_items.iter().any(|old| merger.is_sibling_of(old, new));
    if new_items.iter().all(has_no_place) || !source.errors().is_empty() {
        let placed = fragment::place(old, block, false);
        return placed
            .or_else(|_| bail!("it is not clear where this goes. Give the whole function, or the whole file."));
    }
    merger.merge_items(&old_items, &new_items)?;
    Ok(merger.finish())
}

/// Collects the replacements that bring the new items into the old text.
struct Merger<'a> {
    old: &'a str,
    new: &'a str,
    request: Request<'a>,
    language: Language,
    splices: Vec<(Range<usize>, String)>,
}

impl<'a> Merger<'a> {
    fn old_code(&self, item: &Item) -> &'a str {
        &self.old[item.code.clone()]
    }

    fn new_code(&self, item: &Item) -> &'a str {
        &self.new[item.code.clone()]
    }

    fn is_mentioned(&self, item: &Item) -> bool {
        match item.kind {
            ItemKind::Statement if self.is_docstring(item) => mentions(self.request.text, "docstring"),
            ItemKind::Import | ItemKind::Statement => {
                identifiers(self.old_code(item)).any(|word| word.len() > 1 && mentions(self.request.text, word))
            }
            _ => identifiers(&item.name).last().is_some_and(|name| mentions(self.request.text, name)),
        }
    }

    fn is_version_of(&self, old: &Item, new: &Item) -> bool {
        if old.kind == ItemKind::Statement || new.kind == ItemKind::Statement {
            // Another route or test looks much like the last, and must not take its place.
            let is_another =
                self.adds() && self.revision(old, new).changes_a_line() && self.is_mentioned_anew(old, new);
            return old.kind == new.kind && is_similar(self.old_code(old), self.new_code(new)) && !is_another;
        }
        old.name == new.name && !self.is_overload(old, new)
    }

    /// Returns whether the request asks for an addition.
    fn adds(&self) -> bool {
        !self.request.removes && ["add", "Add", "create", "Create"].iter().any(|verb| mentions(self.request.text, verb))
    }

    /// Returns whether the new statement has a word of the request that the old one lacks, and lacks one of its own.
    fn is_mentioned_anew(&self, old: &Item, new: &Item) -> bool {
        let old = self.old_code(old);
        let new = self.new_code(new);
        identifiers(new).any(|word| !mentions(old, word) && mentions(self.request.text, word))
            && identifiers(old).any(|word| !mentions(new, word))
    }

    /// Returns whether two statements are calls of the same thing, such as `app.get` or `describe`.
    fn is_sibling_of(&self, old: &Item, new: &Item) -> bool {
        let callee = |code: &'a str| code.split_once('(').and_then(|(callee, _)| identifiers(callee).next());
        let is_print = matches!(callee(self.new_code(new)), None | Some("print" | "console" | "if" | "assert"));
        old.kind == ItemKind::Statement && !is_print && callee(self.old_code(old)) == callee(self.new_code(new))
    }

    fn is_overload(&self, old: &Item, new: &Item) -> bool {
        let parameters = |code: &'a str| code.split_once('(').and_then(|(_, rest)| Some(rest.split_once(')')?.0));
        let is_asked_for = self.adds() && !mentions(self.request.text, "parameter");
        matches!(self.language, Language::Java | Language::Cpp)
            && is_asked_for
            && old.members.is_empty()
            && parameters(self.old_code(old)) != parameters(self.new_code(new))
    }

    fn revision(&self, old: &Item, new: &Item) -> Revision<'a> {
        let docstring = old.docstring.clone().filter(|_| new.docstring.is_none()).map(|bytes| &self.old[bytes]);
        Revision { old: self.old_code(old), new: self.new_code(new), docstring }
    }

    /// Returns whether the new version of a definition lacks code that the request gives no reason to lose.
    fn loses_code(&self, old: &Item, new: &Item) -> bool {
        let revision = self.revision(old, new);
        let is_leaf = old.members.is_empty() && old.kind == ItemKind::Definition;
        is_leaf && !self.request.removes && (revision.is_abridged() || (self.adds() && revision.loses_half()))
    }

    /// Returns whether the request may be to take an `export` or a decorator away.
    fn may_strip(&self) -> bool {
        self.request.removes || mentions(self.request.text, "private")
    }

    /// Returns whether `new` is `old` renamed: the request has both names, and the code is otherwise much the same.
    fn is_renamed_to(&self, old: &Item, new: &Item) -> bool {
        let renamed = self.old_code(old).replace(&old.name, &new.name);
        let is_same = identifiers(&renamed).eq(identifiers(self.new_code(new)));
        old.kind == new.kind
            && self.is_mentioned(old)
            && self.is_mentioned(new)
            && (is_same || (self.request.removes && is_similar(&renamed, self.new_code(new))))
    }

    /// Returns whether the new items can take the place of the old ones with nothing lost that should stay.
    fn covers(&self, old_items: &[Item], new_items: &[Item]) -> bool {
        let mut kept = 0;
        for old in old_items {
            let is_successor = |new: &&Item| self.is_version_of(old, new) || self.is_renamed_to(old, new);
            let successors: Vec<_> = new_items.iter().filter(is_successor).collect();
            let members: Vec<_> = successors.iter().flat_map(|new| new.members.clone()).collect();
            match successors.first() {
                Some(new) if old.is_documented() && !new.is_documented() => return false,
                Some(new) if !self.unlisted_names(old, new).is_empty() || self.loses_code(old, new) => return false,
                Some(new)
                    if self.revision(old, new).completed(self.may_strip()) != reindent(self.new_code(new), "") =>
                {
                    return false;
                }
                Some(_) if self.covers(&old.members, &members) => kept += 1,
                None if self.request.removes && self.is_mentioned(old) => {}
                _ => return false,
            }
        }
        kept > 0 || old_items.is_empty()
    }

    /// Returns whether the block has the plain comments that stand between these items, such as a licence or a shebang.
    fn keeps_comments(&self, bytes: Range<usize>, items: &[Item]) -> bool {
        let leaves = items.iter().flat_map(Item::with_members).filter(|item| item.members.is_empty());
        let mut gaps = Vec::new();
        let mut position = bytes.start;
        for leaf in leaves {
            gaps.extend(self.old.get(position..leaf.code.start));
            position = leaf.code.end;
        }
        gaps.extend(self.old.get(position..bytes.end));
        let is_plain_comment =
            |line: &&str| line.starts_with(['#', '/']) && !["#[", "///", "/**"].iter().any(|doc| line.starts_with(doc));
        let mut comments = gaps.into_iter().flat_map(str::lines).map(str::trim).filter(is_plain_comment);
        self.request.text.contains("comment") || comments.all(|comment| self.new.contains(comment))
    }

    /// Returns the names that an old list of imports or exports has, the new one lacks, and the request does not
    /// remove.
    fn unlisted_names(&self, old: &Item, new: &Item) -> Vec<&'a str> {
        if old.kind != ItemKind::Import && old.name != "module.exports" {
            return Vec::new();
        }
        let stays = |name: &&str| !(self.request.removes && mentions(self.request.text, name));
        let names = identifiers(self.old_code(old)).filter(|name| !matches!(*name, "const" | "let" | "var"));
        names.filter(|name| !mentions(self.new_code(new), name)).filter(stays).collect()
    }

    fn merge_items(&mut self, old_items: &[Item], new_items: &[Item]) -> Result<()> {
        let is_replaced = |old: &Item| new_items.iter().any(|new| old.name == new.name);
        for new in new_items {
            let mut matches: Vec<_> = old_items.iter().filter(|old| self.is_version_of(old, new)).collect();
            let nested = || old_items.iter().flat_map(Item::with_members);
            if matches.is_empty() && new.kind == ItemKind::Definition {
                matches = nested().filter(|old| self.is_version_of(old, new)).collect();
            }
            if matches.is_empty() && !new.name.is_empty() {
                matches = nested().filter(|old| !is_replaced(old) && self.is_renamed_to(old, new)).collect();
            }
            // Overloads, and methods of several classes, share a name.
            let similarity = |old: &Item| strsim::sorensen_dice(self.old_code(old), self.new_code(new));
            match matches.into_iter().max_by(|left, right| similarity(left).total_cmp(&similarity(right))) {
                Some(old) => self.replace(old, new)?,
                None => self.insert(old_items, new, new_items)?,
            }
        }
        Ok(())
    }

    fn replace(&mut self, old: &Item, new: &Item) -> Result<()> {
        let is_partial = !self.covers(&old.members, &new.members)
            || !self.keeps_comments(old.code.clone(), &old.members)
            || self.check_is_whole(new).is_err();
        if !old.members.is_empty() && !new.members.is_empty() && is_partial {
            return self.merge_items(&old.members, &new.members);
        }
        self.check_is_whole(new)?;
        ensure!(old.members.is_empty() || !is_partial, "this leaves out the rest of {}. Give all of it.", old.name);
        let indent = split(self.old_code(old)).0;
        let unlisted = self.unlisted_names(old, new);
        if !unlisted.is_empty() {
            self.extend_list(old, new);
            return Ok(());
        }

        if self.loses_code(old, new) {
            // Beside what was asked for, such a definition only shows where that goes, or how it is used.
            let is_context = self.adds() && !self.is_mentioned(old);
            ensure!(is_context, "this leaves out a part of {}. Give all of it.", old.name);
            return Ok(());
        }
        let preamble = merged_preamble(&self.old[old.start..old.code.start], &self.preamble(new));
        let code = preamble + &self.revision(old, new).completed(self.may_strip());
        self.splices.push((old.start..old.code.end, reindent(&code, indent)));
        Ok(())
    }

    /// Adds the new names to a list of imports or exports, and keeps the old ones.
    fn extend_list(&mut self, old: &Item, new: &Item) {
        let code = self.old_code(old);
        if self.language == Language::Go {
            let paths = self.new_code(new).split('"').skip(1).step_by(2).map(|path| format!("\"{path}\""));
            let added = paths.filter(|path| !self.old.contains(path)).map(|path| format!("import {path}\n"));
            self.splices.push((old.code.end..old.code.end, added.collect()));
            return;
        }
        let keywords = ["const", "let", "var"];
        let added = identifiers(self.new_code(new)).filter(|name| !mentions(code, name) && !keywords.contains(name));
        let added: String = added.map(|name| format!(", {name}")).collect();
        if added.is_empty() {
            return;
        }
        let splice = match code.rfind('}') {
            Some(brace) => {
                let end = old.code.start + code[..brace].trim_end().trim_end_matches(',').len();
                (end..end, added)
            }
            None => (old.code.end..old.code.end, self.new_code(new).to_owned()),
        };
        self.splices.push(splice);
    }

    fn insert(&mut self, old_items: &[Item], new: &Item, new_items: &[Item]) -> Result<()> {
        let is_needed = |other: &Item| other.kind == ItemKind::Definition && mentions(self.new_code(other), &new.name);
        let is_export = mentions(&new.name, "exports");
        let belongs = match new.kind {
            ItemKind::Definition | ItemKind::Import => true,
            ItemKind::Variable => is_export || self.is_mentioned(new) || new_items.iter().any(is_needed),
            // In a part of a file, any other loose statement shows how the rest is used.
            ItemKind::Statement => old_items.iter().any(|old| self.is_sibling_of(old, new)),
        };
        if !belongs {
            return Ok(());
        }
        self.check_is_whole(new)?;
        let siblings = if new.is_method { self.class_for(new, old_items)? } else { old_items };
        let last_of = |kinds: &[ItemKind]| {
            siblings
                .iter()
                .rfind(|item| kinds.contains(&item.kind) && item.name != "tests" && !mentions(&item.name, "exports"))
        };
        let leading = || siblings.iter().take_while(|item| item.kind != ItemKind::Definition);
        let is_user = |old: &Item| new_items.iter().any(|other| other.name == old.name && is_needed(other));
        let first_user = siblings.iter().position(is_user);
        let (anchor, gap) = match new.kind {
            _ if is_export => (siblings.last(), "\n"),
            ItemKind::Import => (last_of(&[ItemKind::Import]).or(leading().find(|item| self.is_docstring(item))), ""),
            ItemKind::Variable => (leading().last(), ""),
            ItemKind::Statement => {
                let kin = |item: &&Item| self.is_sibling_of(item, new);
                let call = |code: &'a str| code.split('(').next();
                let twin =
                    siblings.iter().filter(kin).rfind(|item| call(self.old_code(item)) == call(self.new_code(new)));
                (twin.or(siblings.iter().find(kin)), "\n")
            }
            // C wants a function declared before its first use.
            _ if matches!(self.language, Language::C | Language::Cpp)
                && let Some(user) = first_user =>
            {
                (user.checked_sub(1).map(|before| &siblings[before]), "\n")
            }
            _ => (last_of(&[ItemKind::Definition]).or(siblings.last()), self.gap_between(siblings)),
        };
        let indent = siblings.first().map_or("", |item| split(self.old_code(item)).0);
        let code = reindent(&(self.preamble(new) + self.new_code(new)), indent);
        let splice = match anchor {
            Some(anchor) => (anchor.code.end..anchor.code.end, format!("{gap}{code}")),
            None => {
                let start = siblings.first().map_or(self.old.len(), |first| first.start);
                (start..start, format!("{code}\n"))
            }
        };
        self.splices.push(splice);
        Ok(())
    }

    fn is_docstring(&self, item: &Item) -> bool {
        item.kind == ItemKind::Statement && self.old_code(item).starts_with(['"', '\''])
    }

    /// Returns the members among which a new method goes.
    fn class_for<'items>(&self, method: &Item, items: &'items [Item]) -> Result<&'items [Item]> {
        if items.iter().any(|item| !split(self.old_code(item)).0.is_empty()) {
            return Ok(items);
        }
        let is_class = |item: &&Item| !item.members.is_empty() && !item.name.contains(" for ") && item.name != "tests";
        let mut classes: Vec<_> = items.iter().filter(is_class).collect();
        if classes.len() > 1 {
            classes.retain(|class| self.is_mentioned(class));
        }
        match classes[..] {
            [class] => Ok(&class.members),
            _ => bail!("it is not clear which type {} belongs to. Give it inside that type.", method.name),
        }
    }

    /// Returns the blank lines that the file puts before a definition.
    fn gap_between(&self, siblings: &[Item]) -> &'static str {
        let has_two = |item: &Item| self.old[..item.start].ends_with("\n\n\n");
        if siblings.iter().any(has_two) { "\n\n" } else { "\n" }
    }

    fn preamble(&self, item: &Item) -> String {
        self.new[item.start..item.code.start].split_inclusive('\n').filter(|line| !is_placeholder(line)).collect()
    }

    fn check_is_whole(&self, item: &Item) -> Result<()> {
        let code = self.new_code(item);
        let is_new_ellipsis = |line: &&str| *line == "..." && !self.old.lines().any(|old| old.trim() == "...");
        match find_placeholder(self.old, code).or(code.lines().map(str::trim).find(is_new_ellipsis)) {
            Some(line) => bail!("`{line}` stands for code that is left out. Give all of {}.", item.name),
            None => Ok(()),
        }
    }

    fn finish(mut self) -> String {
        // The sort is stable, so what is inserted at one place stays in the block's order.
        self.splices.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
        let mut text = String::new();
        let mut position = 0;
        for (bytes, replacement) in &self.splices {
            // A block that gives one definition twice has only its first version used.
            if bytes.start < position {
                continue;
            }
            text += &self.old[position..bytes.start];
            if bytes.start == self.old.len() && !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            text += replacement;
            position = bytes.end;
        }
        text + &self.old[position..]
    }
}

fn is_similar(left: &str, right: &str) -> bool {
    strsim::sorensen_dice(left, right) >= MIN_SIMILARITY
}
