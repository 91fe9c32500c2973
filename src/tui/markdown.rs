//! Markdown as it streams. Each finished line is laid out once, so an answer costs its length.

use pulldown_cmark::{Alignment, Event, Options, Parser, Tag, TagEnd};
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};

use super::code::Code;
use super::text::{Break, Row, append, cells, hang, plain, safe, span, wrap};
use super::theme::Theme;
use crate::event::text::tail;

const MARGIN: &str = "  ";
const QUOTE: &str = "│ ";
/// How much of an unfinished line, and how many rows of an unfinished table, are laid out.
const LIVE_BYTES: usize = 4000;
const LIVE_TABLE_ROWS: usize = 12;
const OPTIONS: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);

type Spans = Vec<Span<'static>>;

#[derive(Default)]
pub struct Markdown {
    unfinished: String,
    fence: Option<Fence>,
    /// A table waits for its last row, which may be the widest.
    table: Vec<String>,
    has_printed: bool,
    /// A blank row comes before whatever follows.
    owes_gap: bool,
}

struct Fence {
    marker: String,
    /// How many block quotes it is in.
    quotes: usize,
    /// Counted from the last of their marks.
    indent: usize,
    code: Code,
}

impl Markdown {
    /// The rows that `text` finishes.
    pub fn push(&mut self, text: &str, width: usize, theme: &Theme) -> Vec<Row> {
        let mut rows = Vec::new();
        for piece in text.split_inclusive('\n') {
            self.unfinished.push_str(piece);
            if piece.ends_with('\n') {
                let line = std::mem::take(&mut self.unfinished);
                self.add_line(line.trim_end_matches(['\r', '\n']), &mut rows, width, theme);
            }
        }
        rows
    }

    pub fn finish(mut self, width: usize, theme: &Theme) -> Vec<Row> {
        let end = if self.unfinished.is_empty() { "" } else { "\n" };
        let mut rows = self.push(end, width, theme);
        self.end_table(&mut rows, width, theme);
        rows
    }

    pub fn has_printed(&self) -> bool {
        self.has_printed
    }

    /// Nothing but white space has come.
    pub fn is_blank(&self) -> bool {
        let is_open = self.fence.is_some() || !self.table.is_empty();
        !self.has_printed && !is_open && self.unfinished.trim().is_empty()
    }

    /// What has come and is not finished.
    pub fn live(&self, width: usize, theme: &Theme) -> Vec<Row> {
        let line = tail(&self.unfinished, LIVE_BYTES).trim_end();
        let (head, body) = self.table.split_at(self.table.len().min(2));
        let latest = &body[body.len().saturating_sub(LIVE_TABLE_ROWS)..];
        let mut rows = table(&[head, latest].concat(), width, theme);
        match &self.fence {
            _ if line.is_empty() || unquoted(line, usize::MAX).1.trim().starts_with("```") => {}
            Some(fence) => {
                let (lead, code) = (fence.lead(width, theme), fence.inside(line).unwrap_or(line));
                rows.extend(hang(&lead, &[plain(fence.unindent(code))], width, Break::Anywhere));
            }
            None if line.trim_start().starts_with('|') && !self.table.is_empty() => {}
            None => rows.extend(prose(line, width, theme)),
        }
        if self.owes_gap && !rows.is_empty() {
            rows.insert(0, Row::default());
        }
        rows
    }

    fn add_line(&mut self, line: &str, rows: &mut Vec<Row>, width: usize, theme: &Theme) {
        let text = line.trim();
        // A block also ends with the quote that it is in.
        if let Some(fence) = &mut self.fence
            && let Some(line) = fence.inside(line)
        {
            if fence.ends_at(line) {
                self.owes_gap |= self.has_printed && fence.quotes == 0;
                self.fence = None;
                return;
            }
            // The terminal wraps code, so that a copy of it has no line break of ours.
            let line = fence.unindent(line);
            let code = [fence.lead(width, theme), fence.code.next_line(line, theme)];
            return self.print(vec![Line::from(code.concat())], rows);
        }
        if text.starts_with('|') {
            return self.table.push(text.to_owned());
        }
        self.end_table(rows, width, theme);
        let (quotes, quoted) = unquoted(line, usize::MAX);
        self.fence = Fence::opened_by(quoted, quotes);
        let marks = line.len() - quoted.len();
        let end = self.fence.as_ref().map_or(line.len(), |fence| marks + fence.indent);
        match (line[marks..end].trim(), quotes) {
            ("", 0) => self.owes_gap = self.has_printed,
            ("", _) if self.fence.is_some() => {}
            _ => self.print(prose(&line[..end], width, theme), rows),
        }
    }

    fn end_table(&mut self, rows: &mut Vec<Row>, width: usize, theme: &Theme) {
        if !self.table.is_empty() {
            let lines = std::mem::take(&mut self.table);
            self.print(table(&lines, width, theme), rows);
        }
    }

    fn print(&mut self, fresh: Vec<Row>, rows: &mut Vec<Row>) {
        if std::mem::take(&mut self.owes_gap) {
            rows.push(Row::default());
        }
        self.has_printed = true;
        rows.extend(fresh);
    }
}

impl Fence {
    fn opened_by(line: &str, quotes: usize) -> Option<Self> {
        let is_item = |mark: &str| match mark.strip_suffix(['.', ')']) {
            Some(number) => number.parse::<u32>().is_ok(),
            None => ["-", "*", "+"].contains(&mark),
        };
        let item = line.trim_start().split_once(' ').filter(|(mark, _)| is_item(mark));
        let text = item.map_or(line, |(_, text)| text).trim_start();
        let mark = text.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
        let language = text.trim_start_matches(mark);
        let marker = text[..text.len() - language.len()].to_owned();
        let opens = marker.len() >= 3 && !language.contains('`');
        let indent = line.len() - text.len();
        opens.then(|| Self { marker, quotes, indent, code: Code::new(language.trim()) })
    }

    /// The line without the marks of the quotes, if it has them all.
    fn inside<'a>(&self, line: &'a str) -> Option<&'a str> {
        let (quotes, rest) = unquoted(line, self.quotes);
        (quotes == self.quotes).then_some(rest)
    }

    fn lead(&self, width: usize, theme: &Theme) -> Spans {
        let bars = span(QUOTE.repeat(self.quotes.min(width / 4)), theme.dim);
        vec![plain(MARGIN), bars, plain(MARGIN)]
    }

    fn ends_at(&self, line: &str) -> bool {
        let rest = line.trim().strip_prefix(&self.marker);
        rest.is_some_and(|rest| rest.chars().all(|c| self.marker.starts_with(c)))
            && indent(line) < self.indent + 4
    }

    fn unindent<'a>(&self, line: &'a str) -> &'a str {
        &line[indent(line).min(self.indent)..]
    }
}

/// How many marks of a block quote the line starts with, up to `most`, and what follows them.
fn unquoted(mut line: &str, most: usize) -> (usize, &str) {
    let mut quotes = 0;
    while quotes < most
        && let Some(rest) = line.trim_start_matches(' ').strip_prefix('>')
    {
        (quotes, line) = (quotes + 1, rest.strip_prefix(' ').unwrap_or(rest));
    }
    (quotes, line)
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// The marks in `__init__` and in `a*b*c` are code that was left unquoted, and stay.
fn events(source: &str) -> impl Iterator<Item = Event<'_>> {
    Parser::new_ext(source, OPTIONS).into_offset_iter().map(move |(event, at)| {
        let marks = match event {
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => 1,
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => 2,
            _ => return event,
        };
        let (marked, in_word) = (&source[at.clone()], |c: char| c.is_ascii_alphanumeric());
        let is_name = marked.starts_with("__") && !marked.contains(' ');
        let is_product =
            source[..at.start].ends_with(in_word) && source[at.end..].starts_with(in_word);
        marked
            .get(..marks)
            .filter(|_| is_name || is_product)
            .map_or(event, |it| Event::Text(it.into()))
    })
}

/// A line that is no code and no table.
fn prose(line: &str, width: usize, theme: &Theme) -> Vec<Row> {
    let line = safe(line);
    let mut lead = vec![plain(MARGIN), plain(" ".repeat(indent(&line).min(width / 3)))];
    let mut inline = Inline::new(theme);
    for event in events(line.trim()) {
        let mark = match event {
            Event::Start(Tag::List(Some(number))) => format!("{number}. "),
            Event::Start(Tag::List(None)) => "• ".into(),
            Event::Start(Tag::BlockQuote(_)) => QUOTE.into(),
            Event::TaskListMarker(done) => if done { "[x] " } else { "[ ] " }.into(),
            Event::Rule => {
                let rule = "─".repeat(width.saturating_sub(cells(&lead)).min(40));
                append(&mut inline.spans, &rule, theme.dim);
                continue;
            }
            other => {
                inline.add(other);
                continue;
            }
        };
        if cells(&lead) < width / 2 {
            lead.push(span(mark, theme.dim));
        }
    }
    if inline.spans.is_empty() && lead.len() == 2 {
        // A link's definition, which the parser keeps to itself.
        inline.spans.push(plain(line.trim()));
    }
    hang(&lead, &inline.spans, width, Break::Words)
}

/// Emphasis, code and links.
struct Inline<'a> {
    theme: &'a Theme,
    spans: Spans,
    /// For each open tag, the style inside it and the address that it leads to.
    open: Vec<(Style, Option<String>)>,
}

impl<'a> Inline<'a> {
    fn new(theme: &'a Theme) -> Self {
        Self { theme, spans: Vec::new(), open: Vec::new() }
    }

    fn add(&mut self, event: Event<'_>) {
        let style = self.open.last().map_or(Style::new(), |(style, _)| *style);
        let with = |modifier| (style.add_modifier(modifier), None);
        match event {
            Event::Start(tag) => self.open.push(match tag {
                Tag::Heading { .. } => (self.theme.accent.patch(self.theme.strong), None),
                Tag::Strong | Tag::TableHead => with(Modifier::BOLD),
                Tag::Emphasis => with(Modifier::ITALIC),
                Tag::Strikethrough => with(Modifier::CROSSED_OUT),
                Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                    (style.add_modifier(Modifier::UNDERLINED), Some(dest_url.into_string()))
                }
                _ => (style, None),
            }),
            Event::End(_) => {
                let address = self.open.pop().and_then(|(_, address)| address);
                let is_shown = |it: &String| self.spans.last().is_some_and(|s| s.content == **it);
                if let Some(address) = address.filter(|it| !is_shown(it)) {
                    self.write(&format!(" ({address})"), self.theme.dim);
                }
            }
            Event::Code(text) if self.theme.code == Style::new() => {
                self.write(&format!("`{text}`"), style);
            }
            Event::Code(text) => self.write(&text, style.patch(self.theme.code)),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.write(&text, style);
            }
            _ => {}
        }
    }

    /// An entity such as `&#27;` has just become a control character.
    fn write(&mut self, text: &str, style: Style) {
        append(&mut self.spans, &safe(text), style);
    }
}

fn table(lines: &[String], width: usize, theme: &Theme) -> Vec<Row> {
    let source: Vec<_> = lines.iter().map(|line| safe(line)).collect();
    let (alignments, rows) = parse_table(&source.join("\n"), theme);
    let room = width.saturating_sub(MARGIN.len() + 2 * alignments.len().saturating_sub(1));
    // The parser drops the cells that a row has too many.
    let bars = |line: &String| line.trim_matches('|').replace("\\|", "").matches('|').count();
    let is_ragged = lines.iter().any(|line| bars(line) >= alignments.len());
    if rows.len() + 1 != lines.len() || is_ragged || room < 6 * alignments.len() {
        return lines.iter().flat_map(|line| prose(line, width, theme)).collect();
    }
    let widest = |n| rows.iter().filter_map(|row| row.get(n)).map(|it: &Spans| cells(it)).max();
    let wanted: Vec<_> = (0..alignments.len()).map(|n| widest(n).unwrap_or(0).max(1)).collect();
    let fits = |most: &usize| wanted.iter().map(|it| it.min(most)).sum::<usize>() <= room;
    let most = (2..=room).rev().find(fits).unwrap_or(2);
    let columns: Vec<_> = wanted.iter().map(|it| most.min(*it)).zip(alignments).collect();
    let rule = columns.iter().map(|(width, _)| vec![span("─".repeat(*width), theme.dim)]);
    let rule: Vec<_> = rule.collect();
    let all = rows.iter().take(1).chain([&rule]).chain(rows.iter().skip(1));
    all.flat_map(|row| table_row(row, &columns)).collect()
}

fn parse_table(source: &str, theme: &Theme) -> (Vec<Alignment>, Vec<Vec<Spans>>) {
    let (mut alignments, mut rows, mut row) = (Vec::new(), Vec::new(), Vec::new());
    let mut inline = Inline::new(theme);
    for event in events(source) {
        match &event {
            Event::Start(Tag::Table(columns)) => alignments.clone_from(columns),
            Event::End(TagEnd::TableCell) => row.push(std::mem::take(&mut inline.spans)),
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => rows.push(std::mem::take(&mut row)),
            _ => {}
        }
        inline.add(event);
    }
    (alignments, rows)
}

fn table_row(row: &[Spans], columns: &[(usize, Alignment)]) -> Vec<Row> {
    let wrapped =
        row.iter().zip(columns).map(|(cell, (width, _))| wrap(cell, *width, Break::Words));
    let wrapped: Vec<_> = wrapped.collect();
    let line = |n| {
        let (mut spans, mut owed) = (Vec::new(), 0);
        for (cell, (width, alignment)) in wrapped.iter().zip(columns) {
            let part: &[Span<'static>] = cell.get(n).map_or(&[], Vec::as_slice);
            let spare = width.saturating_sub(cells(part));
            let before = if *alignment == Alignment::Right { spare } else { 0 };
            spans.push(plain(" ".repeat(owed + MARGIN.len() + before)));
            spans.extend_from_slice(part);
            owed = spare - before;
        }
        Line::from(spans)
    };
    (0..wrapped.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
}
