//! The list that opens under the composer: commands, their arguments, files, earlier messages.

use std::ops::Range;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::style::Style;

use super::commands::Command;
use super::text::{Row, amount, clip, plain, span};
use super::theme::Theme;
use crate::event::Pick;
use crate::event::text::one_line;
use crate::host::project::File;

const MOST_OFFERS: usize = 100;
const BYTES_PER_TOKEN: u64 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Command,
    Argument,
    File,
    History,
}

pub struct Popup {
    pub kind: Kind,
    /// The part of the draft that an offer replaces.
    pub range: Range<usize>,
    offers: Vec<Offer>,
    selected: usize,
    /// The person has picked a row with the arrows.
    has_moved: bool,
}

struct Offer {
    label: String,
    detail: String,
    text: String,
}

impl Popup {
    fn new(kind: Kind, range: Range<usize>, offers: impl Iterator<Item = Offer>) -> Option<Self> {
        let offers: Vec<_> = offers.take(MOST_OFFERS).collect();
        (!offers.is_empty()).then_some(Self { kind, range, offers, selected: 0, has_moved: false })
    }

    /// `typed` starts with `:` or `/`. An exact match comes first.
    pub fn commands(typed: &str, commands: &[Command]) -> Option<Self> {
        let (sign, name) = (&typed[..1], typed[1..].to_lowercase());
        let mut found: Vec<_> =
            commands.iter().filter(|it| it.name.to_lowercase().starts_with(&name)).collect();
        found.sort_by_key(|it| !it.name.eq_ignore_ascii_case(&name));
        let offers = found.into_iter().map(|it| Offer {
            label: format!("{sign}{}", it.name),
            detail: it.description.clone(),
            text: format!("{sign}{}{}", it.name, if it.hint.is_some() { " " } else { "" }),
        });
        Self::new(Kind::Command, 0..typed.len(), offers)
    }

    pub fn arguments(range: Range<usize>, picks: Vec<Pick>) -> Option<Self> {
        let offers = picks.into_iter().map(|Pick { value, description }| Offer {
            label: value.clone(),
            detail: description.unwrap_or_default(),
            text: value,
        });
        Self::new(Kind::Argument, range, offers)
    }

    pub fn files(range: Range<usize>, typed: &str, files: &[File]) -> Option<Self> {
        let pattern =
            Pattern::new(typed, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
        let scored = files.iter().filter_map(|file| {
            Some((pattern.score(Utf32Str::new(&file.path, &mut buffer), &mut matcher)?, file))
        });
        let mut scored: Vec<_> = scored.collect();
        if !typed.is_empty() {
            scored.sort_by_key(|(score, it)| (it.path != typed, u32::MAX - score, it.path.len()));
        }
        let offers = scored.into_iter().map(|(_, File { path, bytes })| {
            let quote = if path.contains(char::is_whitespace) { "\"" } else { "" };
            let tokens = bytes.map(|bytes| amount(bytes.div_ceil(BYTES_PER_TOKEN)));
            Offer {
                label: path.clone(),
                detail: tokens.map_or(String::new(), |tokens| format!("~{tokens} tokens")),
                text: format!("@{quote}{path}{quote} "),
            }
        });
        Self::new(Kind::File, range, offers)
    }

    pub fn history(typed: &str, history: &[String]) -> Option<Self> {
        let (wanted, mut seen) = (typed.to_lowercase(), std::collections::HashSet::new());
        let found = history.iter().rev().filter(|it| it.to_lowercase().contains(&wanted));
        let offers = found.filter(|it| seen.insert(*it)).map(|it| Offer {
            label: one_line(it, 300),
            detail: String::new(),
            text: it.clone(),
        });
        Self::new(Kind::History, 0..typed.len(), offers)
    }

    pub fn step(&mut self, by: isize) {
        // Enter would not have taken the first argument, so Down goes there first.
        let by = if self.shows_selection() { by } else { by.min(0) };
        let next = (self.selected.cast_signed() + by).rem_euclid(self.offers.len().cast_signed());
        (self.selected, self.has_moved) = (next.cast_unsigned(), true);
    }

    pub fn shows_selection(&self) -> bool {
        self.has_moved || self.kind != Kind::Argument
    }

    pub fn chosen(&self) -> &str {
        &self.offers[self.selected].text
    }

    pub fn view(&self, width: usize, height: usize, theme: &Theme) -> Vec<Row> {
        let first = (self.selected + 1).saturating_sub(height);
        let widest = self.offers.iter().map(|it| plain(&it.label).width()).max().unwrap_or(0);
        let row = |(n, offer): (usize, &Offer)| {
            let (mark, style) = match n == self.selected && self.shows_selection() {
                true => ("› ", theme.accent.patch(theme.strong)),
                false => ("  ", Style::new()),
            };
            let label = span(&offer.label, style);
            let gap = " ".repeat(widest.min(width / 2).saturating_sub(label.width()) + 2);
            let detail = (!offer.detail.is_empty()).then(|| span(gap + &offer.detail, theme.dim));
            clip([span(mark, style), label].into_iter().chain(detail).collect(), width)
        };
        self.offers.iter().enumerate().skip(first).take(height).map(row).collect()
    }
}

/// What each `@` names: a word, or what is between quotes.
pub fn mentions(text: &str) -> Vec<String> {
    let starts_word = |at: usize| text[..at].chars().next_back().is_none_or(char::is_whitespace);
    let signs = text.match_indices('@').filter(|(at, _)| starts_word(*at));
    let named =
        signs.map(|(at, _)| &text[at + 1..]).filter_map(|rest| match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => rest.split(char::is_whitespace).next(),
        });
    named.filter(|name| !name.is_empty()).map(String::from).collect()
}
