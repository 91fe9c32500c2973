//! The text being written: its cursor, its folded pastes, and how it wraps.

use std::ops::Range;
use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::text::{append, safe};
use super::theme::Theme;
use crate::event::text::counted;

/// A paste of more lines or bytes folds.
const PASTE_LIMITS: (usize, usize) = (10, 1000);
/// Text that the person wrote folds only when it would slow down typing.
const WRITTEN_BYTES: usize = 10_000;
/// A folded paste is one character from here on, in the last private plane.
const FIRST_CHIP: u32 = 0x10_0000;

#[derive(Clone, Default)]
pub struct Draft {
    text: String,
    cursor: usize,
    chips: Vec<Chip>,
    killed: String,
}

#[derive(Clone)]
struct Chip {
    label: String,
    text: Arc<str>,
}

/// One grapheme as it is shown.
struct Cell {
    at: usize,
    text: String,
    is_chip: bool,
}

pub struct Layout {
    pub rows: Vec<Vec<Span<'static>>>,
    /// Row and column.
    pub cursor: (usize, usize),
}

impl Draft {
    pub fn of(text: &str) -> Self {
        let mut draft = Self::default();
        draft.add(text, text.len() > WRITTEN_BYTES);
        draft
    }

    /// With one character for each folded paste.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn cursor(&self) -> usize {
        self.cursor
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// A Markdown image starts the same way.
    pub fn is_shell(&self) -> bool {
        self.text.starts_with('!') && !self.text.starts_with("![")
    }

    pub fn expanded(&self) -> String {
        self.with_chips(|chip| &chip.text)
    }

    pub fn folded(&self) -> String {
        self.with_chips(|chip| &chip.label)
    }

    fn with_chips<'a>(&'a self, shown: impl Fn(&'a Chip) -> &'a str) -> String {
        let mut text = String::new();
        for c in self.text.chars() {
            match self.chip(c) {
                Some(chip) => text.push_str(shown(chip)),
                None => text.push(c),
            }
        }
        text
    }

    fn chip(&self, c: char) -> Option<&Chip> {
        self.chips.get(u32::from(c).checked_sub(FIRST_CHIP)? as usize)
    }

    pub fn paste(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        self.add(&text, text.len() > PASTE_LIMITS.1 || text.lines().count() > PASTE_LIMITS.0);
    }

    fn add(&mut self, text: &str, folds: bool) {
        let looks_folded = text.chars().any(|c| u32::from(c) >= FIRST_CHIP);
        let chip =
            u32::try_from(self.chips.len()).ok().and_then(|n| char::from_u32(FIRST_CHIP + n));
        match chip.filter(|_| folds || looks_folded) {
            None => self.replace(self.cursor..self.cursor, text),
            Some(chip) => {
                let size = match text.len() {
                    bytes @ ..1000 => format!("{bytes} B"),
                    bytes => format!("{}B", super::text::amount(bytes as u64)),
                };
                let label = format!("[Pasted {}, {size}]", counted(text.lines().count(), "line"));
                self.chips.push(Chip { label, text: text.into() });
                self.replace(self.cursor..self.cursor, &chip.to_string());
            }
        }
    }

    /// Puts another draft on the lines below this one.
    pub fn join(&mut self, other: &Self) {
        self.cursor = self.text.len();
        if !self.is_empty() && !other.is_empty() {
            self.add("\n", false);
        }
        for c in other.text.chars() {
            match other.chip(c) {
                Some(chip) => self.add(&chip.text, true),
                None => self.add(&c.to_string(), false),
            }
        }
    }

    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        self.cursor = range.start + text.len();
        self.text.replace_range(range, text);
    }

    /// The keys of readline. False for any other.
    pub fn press(&mut self, key: KeyEvent) -> bool {
        use KeyCode::{Backspace, Char, Delete, End, Enter, Home, Left, Right};
        let [ctrl, alt] =
            [KeyModifiers::CONTROL, KeyModifiers::ALT].map(|it| key.modifiers.contains(it));
        let here = self.cursor;
        match (key.code, ctrl, alt) {
            // AltGr comes as both.
            (Char(c), false, false) | (Char(c), true, true) => self.add(&c.to_string(), false),
            (Enter, ..) | (Char('j'), true, _) => self.add("\n", false),
            (Left, false, false) | (Char('b'), true, _) => self.cursor = self.before(),
            (Right, false, false) | (Char('f'), true, _) => self.cursor = self.after(),
            (Left, ..) | (Char('b'), ..) => self.cursor = self.word_before(char::is_alphanumeric),
            (Right, ..) | (Char('f'), ..) => self.cursor = self.word_after(),
            (Home, ..) | (Char('a'), true, _) => self.cursor = self.line().start,
            (End, ..) | (Char('e'), true, _) => self.cursor = self.line().end,
            (Backspace, false, false) | (Char('h'), true, _) => {
                self.replace(self.before()..here, "")
            }
            (Delete, ..) | (Char('d'), true, _) => self.replace(here..self.after(), ""),
            (Backspace, ..) => self.kill(self.word_before(char::is_alphanumeric)..here),
            (Char('w'), true, _) => self.kill(self.word_before(|c| !c.is_whitespace())..here),
            (Char('d'), ..) => self.kill(here..self.word_after()),
            (Char('u'), true, _) => self.kill(self.line().start.min(self.before())..here),
            (Char('k'), true, _) => self.kill(here..self.line().end.max(self.after())),
            (Char('y'), true, _) => self.replace(here..here, &self.killed.clone()),
            _ => return false,
        }
        true
    }

    fn kill(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.killed = self.text[range.clone()].to_owned();
            self.replace(range, "");
        }
    }

    fn before(&self) -> usize {
        self.cursor - self.text[..self.cursor].graphemes(true).next_back().map_or(0, str::len)
    }

    fn after(&self) -> usize {
        self.cursor + self.text[self.cursor..].graphemes(true).next().map_or(0, str::len)
    }

    fn word_before(&self, in_word: fn(char) -> bool) -> usize {
        let graphemes = self.text[..self.cursor].grapheme_indices(true).rev();
        let word = graphemes.skip_while(|(_, it)| !it.starts_with(in_word));
        word.take_while(|(_, it)| it.starts_with(in_word)).last().map_or(0, |(at, _)| at)
    }

    fn word_after(&self) -> usize {
        let is_gap = |(_, it): &(usize, &str)| !it.starts_with(char::is_alphanumeric);
        let mut word = self.text[self.cursor..].grapheme_indices(true).skip_while(is_gap);
        word.find(is_gap).map_or(self.text.len(), |(at, _)| self.cursor + at)
    }

    fn line(&self) -> Range<usize> {
        let (before, after) = self.text.split_at(self.cursor);
        let start = before.rfind('\n').map_or(0, |at| at + 1);
        start..after.find('\n').map_or(self.text.len(), |at| self.cursor + at)
    }

    /// Moves by rows as they are shown. False if there is no such row.
    pub fn climb(&mut self, by: isize, width: usize) -> bool {
        let rows = self.rows(width);
        let (row, column) = self.place(&rows);
        let Some(cells) = row.checked_add_signed(by).and_then(|row| rows.get(row)) else {
            return false;
        };
        let mut used = 0;
        let under = cells.iter().find(|cell| {
            used += cell.text.width();
            used > column
        });
        self.cursor = under.or(cells.last()).map_or(self.cursor, |cell| cell.at);
        true
    }

    /// Each line ends in an empty cell, for the cursor. The `!` of a command is the prompt's.
    fn rows(&self, width: usize) -> Vec<Vec<Cell>> {
        let (mut rows, mut row, mut used) = (Vec::new(), Vec::<Cell>::new(), 0);
        let graphemes = self.text.grapheme_indices(true).chain([(self.text.len(), "\n")]);
        for (at, grapheme) in graphemes.filter(|it| *it != (0, "!") || !self.is_shell()) {
            let chip = grapheme.chars().next().and_then(|c| self.chip(c));
            let ends_line = grapheme.ends_with('\n');
            let shown = if ends_line { "".into() } else { safe(grapheme) };
            let text = chip.map_or(shown.into_owned(), |chip| chip.label.clone());
            while used > 0 && used + text.width().max(1) > width {
                let space = row.iter().rposition(|cell| cell.text == " ");
                let rest = space.map_or(Vec::new(), |space| row.split_off(space + 1));
                used = rest.iter().map(|cell| cell.text.width()).sum();
                rows.push(std::mem::replace(&mut row, rest));
            }
            used += text.width();
            row.push(Cell { at, text, is_chip: chip.is_some() });
            if ends_line {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
        }
        rows
    }

    fn place(&self, rows: &[Vec<Cell>]) -> (usize, usize) {
        let has_begun = |row: &Vec<Cell>| row.first().is_some_and(|it| it.at <= self.cursor);
        let row = rows.iter().rposition(has_begun).unwrap_or(0);
        let before = rows.get(row).into_iter().flatten().filter(|cell| cell.at < self.cursor);
        (row, before.map(|cell| cell.text.width()).sum())
    }

    pub fn layout(&self, width: usize, theme: &Theme) -> Layout {
        let rows = self.rows(width);
        let spans = |row: &Vec<Cell>| {
            let mut spans = Vec::new();
            for cell in row {
                append(
                    &mut spans,
                    &cell.text,
                    if cell.is_chip { theme.code } else { Style::new() },
                );
            }
            spans
        };
        Layout { cursor: self.place(&rows), rows: rows.iter().map(spans).collect() }
    }
}
