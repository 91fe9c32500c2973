//! The one picker: some text, numbered rows, and the keys that choose among them.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;

use super::desk::{Action, Response, Screen, Values};
use crate::event::text::one_line;

/// Under this name an action finds the id of the highlighted row.
pub const ROW: &str = "row";
/// Under this name an action finds what was typed.
pub const TYPED: &str = "typed";
const PAGE: usize = 10;
const LONGEST_QUERY: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Dim,
    Good,
    Warn,
    Bad,
}

#[derive(Clone)]
pub struct Row {
    pub id: String,
    pub name: String,
    pub about: String,
    pub state: Option<(Tone, String)>,
    /// Shown only while the row is highlighted.
    pub details: Vec<String>,
    /// A heading, drawn where it differs from that of the row above.
    pub group: &'static str,
    pub action: Action,
}

impl Row {
    pub fn new(name: impl Into<String>, about: impl Into<String>, action: Action) -> Self {
        let (name, about) = (name.into(), about.into());
        Self { id: name.clone(), name, about, state: None, details: Vec::new(), group: "", action }
    }

    pub fn back() -> Self {
        Self::new("Choose another", "", Action::back())
    }

    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: id.into(), ..self }
    }

    pub fn state(self, tone: Tone, text: impl Into<String>) -> Self {
        Self { state: Some((tone, text.into())), ..self }
    }

    pub fn detail(mut self, line: impl Into<String>) -> Self {
        self.details.extend(Some(line.into()).filter(|line| !line.is_empty()));
        self
    }

    pub fn group(self, group: &'static str) -> Self {
        Self { group, ..self }
    }
}

#[derive(Default)]
pub struct Picker {
    pub title: String,
    pub text: String,
    /// What was detected. Letters choose these, so that they never move a row's number.
    pub finds: Option<Finds>,
    pub rows: Vec<Row>,
    /// A letter, its hint, and what it does.
    pub keys: Vec<(char, &'static str, Action)>,
    pub searches: bool,
    /// The last row of a search, which takes the text as it was typed.
    pub as_typed: Option<Row>,
    pub query: String,
    /// A position among the rows that are shown.
    pub highlighted: usize,
    /// The row to start at is not there yet, and the person has chosen no other.
    pub awaits_start: bool,
    pub first_drawn: usize,
    pub text_scroll: usize,
}

pub enum Finds {
    Looking(Vec<Row>),
    All(Vec<Row>),
}

impl From<Picker> for Screen {
    fn from(picker: Picker) -> Self {
        Self::Picker(Box::new(picker))
    }
}

impl Picker {
    pub fn new(title: impl Into<String>, text: impl Into<String>) -> Self {
        Self { title: title.into(), text: text.into(), ..Self::default() }
    }

    pub fn rows(mut self, rows: impl IntoIterator<Item = Row>) -> Self {
        self.rows.extend(rows);
        self
    }

    pub fn key(mut self, letter: char, hint: &'static str, action: Action) -> Self {
        self.keys.push((letter, hint, action));
        self
    }

    pub fn searching(self) -> Self {
        Self { searches: true, ..self }
    }

    pub fn starting_at(self, id: &str) -> Self {
        let start = self.rows.iter().position(|row| row.id == id);
        Self { highlighted: start.unwrap_or(0), awaits_start: start.is_none(), ..self }
    }

    /// Takes over what was typed, and the highlight.
    pub fn go_on_from(&mut self, old: &Self) {
        if self.title != old.title || old.awaits_start {
            return;
        }
        self.awaits_start = false;
        (self.query, self.first_drawn) = (old.query.clone(), old.first_drawn);
        let was = old.shown().get(old.highlighted).map(|row| row.id.clone());
        let same = self.shown().iter().position(|row| Some(&row.id) == was.as_ref());
        match same {
            Some(at) => self.highlighted = at,
            None if !self.query.is_empty() => self.highlighted = self.number().unwrap_or(0),
            None => {}
        }
    }

    pub fn found(&self) -> &[Row] {
        match &self.finds {
            Some(Finds::Looking(rows) | Finds::All(rows)) => rows,
            None => &[],
        }
    }

    /// With no more than nine rows, a digit can be nothing but a whole number.
    pub fn digit_chooses(&self) -> bool {
        !self.searches && self.rows.len() < 10
    }

    /// The position that a typed number names.
    fn number(&self) -> Option<usize> {
        let is_number = self.query.bytes().all(|byte| byte.is_ascii_digit());
        let number: usize = self.query.parse().ok().filter(|_| is_number)?;
        (1..=self.rows.len()).contains(&number).then(|| number - 1)
    }

    /// The rows in the order of their numbers.
    pub fn shown(&self) -> Vec<&Row> {
        if self.query.trim().is_empty() || self.number().is_some() {
            return self.rows.iter().collect();
        }
        let query = self.query.trim().to_lowercase();
        let matches = |row: &&Row| {
            let text = format!("{} {} {}", row.id, row.name, row.about).to_lowercase();
            query.split_whitespace().all(|word| text.contains(word))
        };
        let is_exact = |row: &Row| [&row.id, &row.name].iter().any(|it| it.to_lowercase() == query);
        let mut rows: Vec<_> = self.rows.iter().filter(matches).collect();
        rows.sort_by_key(|row| !is_exact(row));
        let is_listed = rows.first().is_some_and(|row| is_exact(row));
        rows.extend(self.as_typed.as_ref().filter(|_| !is_listed));
        rows
    }

    pub fn press(&mut self, key: KeyEvent) -> Response {
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
        match key.code {
            KeyCode::Esc if self.query.is_empty() => return Response::Back,
            KeyCode::Esc => self.retype(String::new()),
            KeyCode::Enter => return self.choose(self.highlighted),
            KeyCode::Up | KeyCode::BackTab => self.step(-1),
            KeyCode::Down | KeyCode::Tab => self.step(1),
            KeyCode::PageUp => self.page(-1),
            KeyCode::PageDown => self.page(1),
            KeyCode::Home => self.step(isize::MIN),
            KeyCode::End => self.step(isize::MAX),
            KeyCode::Backspace => {
                let end = self.query.grapheme_indices(true).next_back().map_or(0, |(at, _)| at);
                self.retype(self.query[..end].to_owned());
            }
            KeyCode::Char('p') if is_control => self.step(-1),
            KeyCode::Char('n') if is_control => self.step(1),
            KeyCode::Char('u') if is_control => self.retype(String::new()),
            KeyCode::Char(typed) if !is_control => return self.take(typed),
            _ => {}
        }
        Response::Nothing
    }

    fn take(&mut self, typed: char) -> Response {
        if let Some(digit) = typed.to_digit(10).filter(|_| self.digit_chooses()) {
            return self.choose((digit as usize).wrapping_sub(1));
        }
        if self.searches || typed.is_ascii_digit() {
            self.retype(format!("{}{typed}", self.query));
            return Response::Nothing;
        }
        let letter = typed.to_ascii_lowercase();
        match self.keys.iter().find(|(own, ..)| *own == letter) {
            Some((_, _, action)) => Response::Take(action.clone(), self.values()),
            None => self.choose_find((letter as usize).wrapping_sub('a' as usize)),
        }
    }

    pub fn paste(&mut self, text: &str) {
        if self.searches {
            self.retype(format!("{}{}", self.query, one_line(text, LONGEST_QUERY)));
        }
    }

    fn retype(&mut self, query: String) {
        self.query = query.chars().take(LONGEST_QUERY).collect();
        self.highlight(self.number().unwrap_or(0));
    }

    fn highlight(&mut self, position: usize) {
        (self.highlighted, self.awaits_start) = (position, false);
    }

    pub fn step(&mut self, by: isize) {
        if self.number().is_some() {
            self.query.clear();
        }
        let last = self.shown().len().saturating_sub(1);
        self.highlight(self.highlighted.saturating_add_signed(by).min(last));
    }

    /// A card has more text than rows, and there it is the text that scrolls.
    fn page(&mut self, direction: isize) {
        let by = direction * PAGE.cast_signed();
        match self.rows.len() < PAGE {
            true => self.text_scroll = self.text_scroll.saturating_add_signed(by),
            false => self.step(by),
        }
    }

    /// The one way to a row, whether by number, by Enter or by a click.
    pub fn choose(&mut self, position: usize) -> Response {
        let Some(action) = self.shown().get(position).map(|row| row.action.clone()) else {
            return Response::Nothing;
        };
        self.highlight(position);
        let values = self.values();
        if self.number().is_some() {
            self.query.clear();
        }
        Response::Take(action, values)
    }

    pub fn choose_find(&self, position: usize) -> Response {
        let take = |row: &Row| Response::Take(row.action.clone(), Values::new());
        self.found().get(position).map_or(Response::Nothing, take)
    }

    fn values(&self) -> Values {
        let row = self.shown().get(self.highlighted).map(|row| row.id.clone());
        Values::from([(ROW, row.unwrap_or_default()), (TYPED, self.query.clone())])
    }
}
