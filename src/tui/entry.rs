//! A tool call in the conversation: while it runs, and once it has ended.

use ratatui::text::Span;

use super::diff::Hunks;
use super::pager::Page;
use super::text::{Break, Row, cells, clip, duration, hang, plain, span, wrap};
use super::theme::Theme;
use crate::event::text::{RESULT_BYTES, counted, tail};
use crate::event::{CallId, Label, Outcome, ToolKind};

const LIVE_LINES: usize = 5;
/// Of output that has ended, this many rows stay from its start and from its end.
const FOLD: (usize, usize) = (2, 5);
const DIFF_ROWS: usize = 60;
const GUTTER: &str = "  │ ";

pub struct Entry {
    pub id: CallId,
    pub label: Label,
    /// When the gate let it through: by the event's clock, and by ours.
    pub started: Option<(f64, f64)>,
    pub was_rejected: bool,
    /// Its dialog has put the diff into the scrollback.
    pub was_printed: bool,
    /// The person ran it, and so wants to read all of it.
    is_theirs: bool,
    printed: String,
}

impl Entry {
    pub fn new(id: CallId, label: Label, is_theirs: bool) -> Self {
        Self {
            id,
            label,
            started: None,
            was_rejected: false,
            was_printed: false,
            is_theirs,
            printed: String::new(),
        }
    }

    pub fn add_output(&mut self, text: &str) {
        self.printed.push_str(text);
        if self.printed.len() > 2 * RESULT_BYTES {
            self.printed = tail(&self.printed, RESULT_BYTES).to_owned();
        }
    }

    pub fn title(&self) -> String {
        let prompt = if self.label.kind == ToolKind::Execute { "$ " } else { "" };
        format!("{prompt}{}", self.label.title)
    }

    pub fn page(&self) -> Option<Page> {
        (!self.printed.is_empty()).then(|| Page::text(self.title(), &self.printed))
    }

    pub fn live(&self, now: f64, width: usize, theme: &Theme) -> Vec<Row> {
        let elapsed = self.started.map(|(_, since)| now - since).filter(|it| *it >= 1.0);
        let time =
            span(elapsed.map_or(String::new(), |it| format!(" {}", duration(it))), theme.dim);
        let mark = span("○ ", if self.started.is_some() { theme.accent } else { theme.dim });
        let mut head = clip(vec![mark, plain(self.title())], width.saturating_sub(time.width()));
        head.push_span(time);
        let latest: Vec<_> = self.printed.lines().rev().take(LIVE_LINES).collect();
        let row = |line| clip(vec![span(GUTTER, theme.dim), span(settled(line), theme.dim)], width);
        std::iter::once(head).chain(latest.into_iter().rev().map(row)).collect()
    }

    /// `at` is the time of the outcome's event.
    pub fn ended(&self, outcome: &Outcome, at: f64, width: usize, theme: &Theme) -> Vec<Row> {
        let mark = if outcome.success { span("✓ ", theme.good) } else { span("✗ ", theme.bad) };
        let hunks = outcome.diff.as_ref().map(Hunks::new);
        let mut head = vec![plain(self.title())];
        head.extend(hunks.iter().flat_map(|hunks| hunks.tally(theme)));
        let took = self.started.map(|(since, _)| at - since).filter(|it| *it >= 1.0);
        head.extend(took.map(|took| span(format!(" {}", duration(took)), theme.dim)));
        head.extend(self.was_rejected.then(|| span(" rejected", theme.dim)));
        let mut rows = hang(&[mark], &head, width, Break::Words);
        let is_quiet = outcome.success && self.label.kind != ToolKind::Execute;
        match hunks {
            Some(_) if self.was_printed => {}
            Some(hunks) => {
                rows.extend(fold(hunks.rows(width, theme), (DIFF_ROWS, 0), width, theme))
            }
            None if is_quiet || self.was_rejected || outcome.output == "[No output]" => {}
            None => rows.extend(self.output(self.result(outcome), width, theme)),
        }
        rows
    }

    /// Some agents stream a command's output, and leave it out of its result.
    pub fn result<'a>(&'a self, outcome: &'a Outcome) -> &'a str {
        if outcome.output.is_empty() { &self.printed } else { &outcome.output }
    }

    fn output(&self, text: &str, width: usize, theme: &Theme) -> Vec<Row> {
        let gutter = [span(GUTTER, theme.dim)];
        let style = if self.is_theirs { Default::default() } else { theme.dim };
        let room = width.saturating_sub(cells(&gutter)).max(2);
        let lines = text.trim_end().lines().skip_while(|line| line.trim().is_empty());
        let rows = lines.flat_map(|line| wrap(&[span(settled(line), style)], room, Break::Words));
        let rows = rows.map(|row: Vec<Span<'static>>| Row::from([&gutter, &row[..]].concat()));
        if self.is_theirs { rows.collect() } else { fold(rows.collect(), FOLD, width, theme) }
    }
}

/// What stays of a line that was drawn over, as a progress bar is.
fn settled(line: &str) -> &str {
    line.trim_end_matches('\r').rsplit('\r').next().unwrap_or(line)
}

pub fn fold(mut rows: Vec<Row>, kept: (usize, usize), width: usize, theme: &Theme) -> Vec<Row> {
    let hidden = kept.0..rows.len().saturating_sub(kept.1);
    if hidden.len() > 1 {
        let note = format!("  … {} · Ctrl+O", counted(hidden.len(), "more line"));
        rows.splice(hidden, [clip(vec![span(note, theme.dim)], width)]);
    }
    rows
}
