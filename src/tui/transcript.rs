//! The conversation as a fold over its events. What is finished leaves for the scrollback.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;

use ratatui::style::Style;
use ratatui::text::Span;

use super::entry::{Entry, fold};
use super::markdown::Markdown;
use super::pager::Page;
use super::text::{Break, Row, clip, duration, hang, marked, span};
use super::theme::Theme;
use crate::event::text::{counted, head, one_line, tail};
use crate::event::{
    Answer, CallId, Compaction, Envelope, Event, Level, Message, Outcome, Part, PlanEntry,
    PlanStatus, QUESTION, Stop,
};

/// How much of what was folded can be opened again.
const MOST_PAGES: usize = 100;
const MOST_PAGE_BYTES: usize = 2 << 20;
const PROMPT_ROWS: (usize, usize) = (12, 4);
const PROMPT_BYTES: usize = 20_000;
const LIVE_ENTRIES: usize = 4;
const LIVE_PLAN_ROWS: usize = 5;

pub struct Transcript {
    pub width: usize,
    theme: Theme,
    finished: Vec<Row>,
    /// The last block was one row about a tool, which the next one follows without a gap.
    is_listing: bool,
    answer: Option<Markdown>,
    /// The source of the latest answer.
    pub last_answer: String,
    /// Its start, and its text.
    thought: Option<(f64, String)>,
    open: Vec<Entry>,
    plan: Vec<PlanEntry>,
    turn: Turn,
    pages: VecDeque<Page>,
}

#[derive(Default)]
struct Turn {
    started: f64,
    calls: usize,
    edited: BTreeSet<PathBuf>,
    /// What the person typed, if the turn is a command.
    command: Option<String>,
}

impl Transcript {
    pub fn new(theme: Theme, width: usize) -> Self {
        Self {
            width,
            theme,
            finished: Vec::new(),
            is_listing: false,
            answer: None,
            last_answer: String::new(),
            thought: None,
            open: Vec::new(),
            plan: Vec::new(),
            turn: Turn::default(),
            pages: VecDeque::new(),
        }
    }

    pub fn take_finished(&mut self) -> Vec<Row> {
        std::mem::take(&mut self.finished)
    }

    /// What was folded, the newest last.
    pub fn pages(&self) -> Vec<Page> {
        let thought = self.thought.iter().map(|(_, text)| Page::text("Thinking".into(), text));
        let running = self.open.iter().filter_map(Entry::page);
        self.pages.iter().cloned().chain(thought).chain(running).collect()
    }

    /// The command of a turn that the person began with `!`.
    pub fn typed_command(&self) -> Option<&str> {
        Some(self.turn.command.as_ref()?.strip_prefix('!')?.trim())
    }

    pub fn is_thinking(&self) -> bool {
        self.thought.is_some()
    }

    /// `now` is our own clock.
    pub fn apply(&mut self, envelope: &Envelope, now: f64) {
        let at = envelope.timestamp;
        match &envelope.event {
            Event::MessageDelta { text } => self.answer(text, at),
            Event::ModelThinking { text } => {
                self.end_answer();
                self.thought.get_or_insert((at, String::new())).1.push_str(text);
            }
            Event::ToolStarted { call_id } => {
                self.change(call_id, |entry| entry.started = entry.started.or(Some((at, now))));
            }
            Event::ToolOutput { call_id, text } => self.change(call_id, |it| it.add_output(text)),
            Event::ApprovalResolved { call_id, answer } => {
                self.change(call_id, |entry| entry.was_rejected = *answer == Answer::Reject);
            }
            Event::PlanUpdated { entries } => self.plan.clone_from(entries),
            // These may come in the middle of a sentence.
            Event::MenuChanged(_) | Event::SettingChanged { .. } => {}
            Event::ContextMeasured { .. } | Event::ModelCompleted { .. } => {}
            event => {
                self.end_thought(at);
                self.end_answer();
                self.mark(event, at);
            }
        }
    }

    fn mark(&mut self, event: &Event, at: f64) {
        match event {
            Event::RunStarted { .. } => self.turn = Turn { started: at, ..Turn::default() },
            Event::MessageCreated(Message::User { content }) => {
                content.iter().for_each(|part| match part {
                    Part::Text { text } => self.prompt(text),
                    Part::Image { .. } | Part::Context { .. } => {}
                });
            }
            Event::CommandRequested { text } => {
                self.prompt(text);
                self.turn.command = Some(text.clone());
            }
            Event::ToolRequested { call_id, label, .. } => {
                let is_theirs = self.typed_command().is_some();
                self.open.push(Entry::new(call_id.clone(), label.clone(), is_theirs));
            }
            Event::ToolCompleted { call_id, tool_name, outcome } => {
                self.end_call(call_id, tool_name, outcome, at);
            }
            Event::ArtifactCreated(artifact) => self.say(&artifact.describe()),
            Event::Notice { level: Level::Info, text } => self.note(text),
            Event::Notice { level: Level::Warning, text } => self.warn(text),
            Event::ContextCompacted(Compaction::Prune { .. }) => {
                self.note("Old tool output was removed from the context.");
            }
            Event::ContextCompacted(Compaction::Summary { summary, .. }) => {
                self.keep(Page::text("Summary".into(), summary));
                self.note("A summary replaces the older messages · Ctrl+O");
            }
            event if event.ends_run() => self.end_turn(event, at),
            _ => {}
        }
    }

    pub fn print(&mut self, rows: Vec<Row>) {
        self.finished.push(Row::default());
        self.finished.extend(rows);
        self.is_listing = false;
    }

    /// What a dialog has no room for.
    pub fn print_proposal(&mut self, call: &CallId, rows: Vec<Row>) {
        self.change(call, |entry| entry.was_printed = true);
        self.print(rows);
    }

    pub fn say(&mut self, text: &str) {
        self.print_marked("  ", text, Style::new());
    }

    pub fn note(&mut self, text: &str) {
        self.print_marked("  ", text, self.theme.dim);
    }

    pub fn warn(&mut self, text: &str) {
        self.print_marked("! ", text, self.theme.warn);
    }

    pub fn fail(&mut self, text: &str) {
        self.print_marked("✗ ", text, self.theme.bad);
    }

    fn print_marked(&mut self, mark: &str, text: &str, style: Style) {
        self.print(marked(span(mark, style), text, style, self.width, Break::Words));
    }

    fn prompt(&mut self, text: &str) {
        let Self { width, theme, .. } = *self;
        let start = head(text, PROMPT_BYTES);
        let mut rows = marked(span("❯ ", theme.accent), start, theme.strong, width, Break::Words);
        let whole = rows.len();
        if start.len() < text.len() {
            rows.truncate(PROMPT_ROWS.0);
            rows.push(span(format!("  … {} bytes in all", text.len()), theme.dim).into());
        }
        let rows = fold(rows, PROMPT_ROWS, width, &theme);
        if rows.len() < whole {
            self.keep(Page::text("Your message".into(), text));
        }
        self.print(rows);
    }

    fn answer(&mut self, text: &str, at: f64) {
        self.end_thought(at);
        let answer = self.answer.get_or_insert_default();
        if self.turn.command.is_none() {
            if answer.is_blank() && !text.trim().is_empty() {
                self.last_answer.clear();
            }
            self.last_answer.push_str(text);
        }
        let (has_begun, rows) = (answer.has_printed(), answer.push(text, self.width, &self.theme));
        self.go_on(has_begun, rows);
    }

    fn end_answer(&mut self) {
        if let Some(answer) = self.answer.take() {
            self.go_on(answer.has_printed(), answer.finish(self.width, &self.theme));
        }
    }

    fn go_on(&mut self, has_begun: bool, rows: Vec<Row>) {
        if has_begun || rows.is_empty() { self.finished.extend(rows) } else { self.print(rows) }
    }

    fn end_thought(&mut self, at: f64) {
        let Some((since, text)) = self.thought.take().filter(|it| !it.1.trim().is_empty()) else {
            return;
        };
        let time =
            if at - since < 1.0 { "".into() } else { format!(" for {}", duration(at - since)) };
        let line = format!("∴ Thought{time}: {}", one_line(&text, self.width));
        self.list(vec![clip(vec![span(line, self.theme.dim)], self.width)]);
        self.keep(Page::text("Thought".into(), &text));
    }

    fn change(&mut self, id: &CallId, change: impl FnOnce(&mut Entry)) {
        if let Some(entry) = self.open.iter_mut().find(|entry| entry.id == *id) {
            change(entry);
        }
    }

    fn end_call(&mut self, id: &CallId, tool: &str, outcome: &Outcome, at: f64) {
        let Some(index) = self.open.iter().position(|entry| entry.id == *id) else { return };
        let entry = self.open.remove(index);
        // The plan has a place of its own.
        if tool == "todo_write" && outcome.success {
            return;
        }
        self.turn.calls += usize::from(tool != QUESTION);
        self.turn.edited.extend(outcome.diff.iter().map(|diff| diff.path.clone()));
        self.list(entry.ended(outcome, at, self.width, &self.theme));
        self.keep(match &outcome.diff {
            Some(diff) => Page::diff(entry.title(), diff.clone()),
            None => Page::text(entry.title(), entry.result(outcome)),
        });
    }

    fn list(&mut self, rows: Vec<Row>) {
        let is_short = rows.len() == 1;
        self.go_on(self.is_listing, rows);
        self.is_listing = is_short;
    }

    fn keep(&mut self, page: Page) {
        self.pages.push_back(page);
        let bytes = |pages: &VecDeque<Page>| pages.iter().map(Page::bytes).sum::<usize>();
        while self.pages.len() > MOST_PAGES
            || (self.pages.len() > 1 && bytes(&self.pages) > MOST_PAGE_BYTES)
        {
            self.pages.pop_front();
        }
    }

    fn end_turn(&mut self, ending: &Event, at: f64) {
        let plan = std::mem::take(&mut self.plan);
        if !plan.is_empty() {
            let row = |entry| {
                let (lead, text) = self.plan_entry(entry);
                hang(&[lead], &[text], self.width, Break::Words)
            };
            let heading = self.plan_heading(&plan);
            self.print(std::iter::once(heading).chain(plan.iter().flat_map(row)).collect());
        }
        let Turn { started, calls, edited, command } = std::mem::take(&mut self.turn);
        self.open.clear();
        let stop = match ending {
            Event::RunFailed { error } => return self.fail(error),
            Event::RunCompleted { stop, .. } => *stop,
            _ => Stop::Cancelled,
        };
        if let Some(why) = stop.shortfall() {
            self.warn(why);
        } else if calls > 0 && command.is_none() {
            let time = (at - started >= 1.0).then(|| duration(at - started));
            let files = counted(edited.len(), "file");
            let files = (!edited.is_empty()).then(|| format!("{files} edited (:diff)"));
            let facts = [time, Some(counted(calls, "tool call")), files];
            self.note(&facts.into_iter().flatten().collect::<Vec<_>>().join(" · "));
        }
    }

    fn plan_heading(&self, plan: &[PlanEntry]) -> Row {
        let done = plan.iter().filter(|it| it.status == PlanStatus::Completed).count();
        let progress = span(format!(" {done} of {} done", plan.len()), self.theme.dim);
        vec![span("  Plan", self.theme.strong), progress].into()
    }

    fn plan_entry(&self, entry: &PlanEntry) -> (Span<'static>, Span<'static>) {
        let Theme { accent, strong, dim, good, .. } = self.theme;
        let (mark, style) = match entry.status {
            PlanStatus::Pending => (span("  ○ ", dim), Style::new()),
            PlanStatus::InProgress => (span("  ● ", accent), strong),
            PlanStatus::Completed => (span("  ✓ ", good), dim),
        };
        (mark, span(one_line(&entry.content, 500), style))
    }

    /// The text and the calls that are not finished.
    pub fn live(&self, now: f64) -> Vec<Row> {
        let (width, theme) = (self.width, &self.theme);
        let mut rows = self.answer.as_ref().map_or(Vec::new(), |it| it.live(width, theme));
        if !rows.is_empty() && !self.answer.as_ref().is_some_and(Markdown::has_printed) {
            rows.insert(0, Row::default());
        }
        let mut listed = Vec::new();
        if let Some((_, text)) = &self.thought {
            let latest = one_line(tail(text, 8 * width), usize::MAX);
            listed = marked(span("∴ ", theme.dim), &latest, theme.dim, width, Break::Words);
            listed.drain(..listed.len().saturating_sub(3));
        }
        listed
            .extend(self.open.iter().take(LIVE_ENTRIES).flat_map(|it| it.live(now, width, theme)));
        if let Some(more @ 1..) = self.open.len().checked_sub(LIVE_ENTRIES) {
            listed.push(span(format!("  and {more} more"), theme.dim).into());
        }
        if !listed.is_empty() && (!self.is_listing || !rows.is_empty()) {
            rows.push(Row::default());
        }
        rows.extend(listed);
        rows
    }

    /// The steps around the one in progress.
    pub fn live_plan(&self) -> Vec<Row> {
        if self.plan.is_empty() {
            return Vec::new();
        }
        let next = self.plan.iter().take_while(|it| it.status == PlanStatus::Completed).count();
        let first = next.saturating_sub(1).min(self.plan.len().saturating_sub(LIVE_PLAN_ROWS));
        let row = |entry| clip(<[_; 2]>::from(self.plan_entry(entry)).into(), self.width);
        let steps = self.plan.iter().skip(first).take(LIVE_PLAN_ROWS).map(row);
        [Row::default(), self.plan_heading(&self.plan)].into_iter().chain(steps).collect()
    }
}
