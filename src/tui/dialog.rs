//! A question from the gate, with everything that a yes allows.

use ratatui::style::Style;

use super::diff::Hunks;
use super::text::{Break, Row, hang, marked, plain, revealed, span};
use super::theme::Theme;
use crate::event::text::counted;
use crate::event::{Answer, Ask, CallId, ToolKind};

/// In seconds. Until the dialog has been up and the keyboard still for this long, it takes no key.
const GUARD: f64 = 0.4;
/// In seconds. Text that follows a digit this soon is the rest of a message.
const WITHIN_WORD: f64 = 1.0;

pub struct Dialog {
    ask: Ask,
    theme: Theme,
    width: usize,
    head: Vec<Row>,
    body: Vec<Row>,
    /// How many rows of the body have gone to the scrollback.
    spilled: Option<usize>,
    selected: usize,
    listens_from: f64,
    /// The digits that have just moved the selection, and the time of the last.
    digits: (String, f64),
    /// The person has moved the selection since they last typed.
    has_focus: bool,
}

impl Dialog {
    pub fn new(ask: Ask, width: usize, theme: Theme, now: f64) -> Self {
        let mut dialog = Self {
            ask,
            theme,
            width,
            head: Vec::new(),
            body: Vec::new(),
            spilled: None,
            selected: 0,
            listens_from: now + GUARD,
            digits: Default::default(),
            has_focus: false,
        };
        dialog.resize(width);
        dialog
    }

    pub fn id(&self) -> &CallId {
        &self.ask.call_id
    }

    pub fn resize(&mut self, width: usize) {
        let (Ask { label, detail, diff, .. }, theme) = (&self.ask, &self.theme);
        let is_command = label.kind == ToolKind::Execute && detail.is_some();
        let title = if is_command { "Run this command" } else { &label.title };
        let mut title = vec![span(title, theme.strong)];
        self.body.clear();
        if let Some(detail) = detail {
            // A return before a line end is part of the command.
            let detail = revealed(detail).replace('\r', "␍");
            for (n, line) in detail.lines().enumerate() {
                // A new line is another command, and must not look like a wrapped one.
                let mark = match (is_command, n) {
                    (true, 0) => "  $ ",
                    (true, _) => "  > ",
                    (false, _) => "  ",
                };
                self.body.extend(hang(
                    &[span(mark, theme.dim)],
                    &[plain(line)],
                    width,
                    Break::Anywhere,
                ));
            }
        }
        if let Some(diff) = diff {
            // A title is cut short, and another agent's may say anything.
            if !label.title.split_once(' ').is_some_and(|(_, file)| diff.path.ends_with(file)) {
                let path = span(revealed(&diff.path.to_string_lossy()), theme.strong);
                self.body.extend(hang(&[plain("  ")], &[path], width, Break::Anywhere));
            }
            let hunks = Hunks::new(diff);
            title.extend(hunks.tally(theme));
            self.body.extend(hunks.rows(width, theme));
        }
        if self.spilled.is_some() {
            self.body.clear();
        }
        self.head = hang(&[span("? ", theme.warn)], &title, width, Break::Words);
        self.width = width;
    }

    pub fn listens(&self, now: f64) -> bool {
        now >= self.listens_from
    }

    /// The person is typing, or has only just come back to the conversation.
    pub fn hold_off(&mut self, now: f64) {
        (self.listens_from, self.has_focus) = (now + GUARD, false);
        self.digits.0.clear();
        // A message may well start with a 2.
        if self.answer() == Answer::AllowAlways {
            self.selected = 0;
        }
    }

    fn choices(&self) -> Vec<(Answer, String)> {
        let always = self.ask.always.iter();
        let always = always.map(|scope| (Answer::AllowAlways, format!("Always allow {scope}")));
        let [once, reject] = [(Answer::AllowOnce, "Allow once"), (Answer::Reject, "Reject")]
            .map(|(answer, name)| (answer, name.to_owned()));
        [once].into_iter().chain(always).chain([reject]).collect()
    }

    pub fn answer(&self) -> Answer {
        self.choices()[self.selected].0
    }

    pub fn step(&mut self, by: isize) {
        let choices = self.choices().len().cast_signed();
        self.selected = (self.selected.cast_signed() + by).rem_euclid(choices).cast_unsigned();
        self.has_focus = true;
        self.digits.0.clear();
    }

    /// False if there is no such choice.
    pub fn select(&mut self, digit: char, now: f64) -> bool {
        let choice = (digit as usize).wrapping_sub('1' as usize);
        let exists = choice < self.choices().len();
        if exists {
            (self.selected, self.has_focus) = (choice, true);
            self.digits = (format!("{}{digit}", self.recent_digits(now)), now);
        }
        exists
    }

    fn recent_digits(&self, now: f64) -> &str {
        if now - self.digits.1 < WITHIN_WORD { &self.digits.0 } else { "" }
    }

    /// The digits that began a message, as `next` shows. A word right after "Reject" is advice.
    pub fn give_back_digits(&mut self, next: char, now: f64) -> String {
        let is_advice = self.answer() == Answer::Reject && next.is_alphabetic();
        let digits = if is_advice { "" } else { self.recent_digits(now) }.to_owned();
        if !digits.is_empty() {
            self.selected = 0;
        }
        digits
    }

    /// A draft is the person's own business, until they turn to the choices or mean it as advice.
    pub fn takes_enter(&self, has_draft: bool) -> bool {
        !has_draft || self.has_focus || self.answer() == Answer::Reject
    }

    /// The title and the body, for the scrollback, once the body has more than `most` rows or the
    /// dialog more than `height`. There it is whole, and the terminal scrolls it.
    pub fn spill(&mut self, most: usize, height: usize) -> Option<Vec<Row>> {
        let fits = || self.head.len() + self.body.len() + self.foot(true).len() < height;
        if self.body.is_empty() || (self.body.len() <= most && fits()) {
            return None;
        }
        self.spilled = Some(self.body.len());
        Some([self.head.clone(), std::mem::take(&mut self.body)].concat())
    }

    fn foot(&self, listens: bool) -> Vec<Row> {
        let (theme, width) = (&self.theme, self.width);
        let mut rows = vec![Row::default()];
        rows.extend(marked(plain("  "), &self.ask.reason, theme.warn, width, Break::Words));
        for (n, (_, name)) in self.choices().into_iter().enumerate() {
            let (mark, style) = match n == self.selected {
                _ if !listens => (' ', theme.dim),
                true => ('›', theme.accent.patch(theme.strong)),
                false => (' ', Style::new()),
            };
            let lead = span(format!("{mark} {}. ", n + 1), style);
            rows.extend(hang(&[lead], &[span(name, style)], width, Break::Words));
        }
        rows
    }

    pub fn view(&self, now: f64, has_draft: bool) -> Vec<Row> {
        let dim = |text: &str| {
            let hints = text.split(" · ").scan(0, |used, hint| {
                *used += hint.chars().count() + 3;
                (*used <= self.width + 1).then_some(hint)
            });
            Row::from(span(format!("  {}", Vec::from_iter(hints).join(" · ")), self.theme.dim))
        };
        let mut rows = [&self.head[..], &self.body].concat();
        let above =
            self.spilled.map(|rows| format!("  ↑ Shown in full above: {}", counted(rows, "line")));
        rows.extend(above.map(|text| span(text, self.theme.accent).into()));
        rows.extend(self.foot(self.listens(now)));
        rows.push(dim(match self.answer() {
            _ if !self.listens(now) => "",
            _ if !self.takes_enter(has_draft) => "↑↓ to answer · Enter sends your draft",
            Answer::AllowOnce => "Enter allows once · ↑↓ choose · Esc stops the turn",
            Answer::AllowAlways => "Enter allows from now on · ↑↓ choose",
            _ if has_draft => "Enter rejects, with your message",
            _ => "Enter rejects · type first to say what to do instead",
        }));
        rows
    }
}
