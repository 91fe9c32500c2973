//! Text for a terminal: nothing in it acts, and its width is counted in cells.

use std::borrow::Cow;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub type Row = Line<'static>;

const TAB: &str = "    ";
const CONTROL_PICTURES: u32 = 0x2400;

/// One line, in which each control character shows, as `␛` or `<U+009B>`, and a tab as spaces.
pub fn safe(text: &str) -> Cow<'_, str> {
    // These reorder text on screen, so that a command would not read as it runs.
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let acts = |c: char| c.is_control() || reorders(c) || matches!(c, '\u{2028}' | '\u{2029}');
    if !text.contains(acts) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => shown += TAB,
            '\0'..' ' => shown.extend(char::from_u32(CONTROL_PICTURES + u32::from(c))),
            _ if acts(c) => shown += &format!("<U+{:04X}>", u32::from(c)),
            _ => shown.push(c),
        }
    }
    Cow::Owned(shown)
}

/// For what is approved. To a shell, `a # b` has no comment if its space is a no-break one.
pub fn revealed(text: &str) -> String {
    let (mut shown, mut in_script) = (String::with_capacity(text.len()), false);
    for c in text.chars() {
        // Accents, and the joiners and marks of emoji and of other scripts, do show.
        let combines = matches!(c, '\u{300}'..='\u{36f}') || (in_script && c < '\u{e0000}');
        let hides = !c.is_ascii() && (c.is_whitespace() || (c.width() == Some(0) && !combines));
        match hides {
            true => shown += &format!("<U+{:04X}>", u32::from(c)),
            false => shown.push(c),
        }
        in_script = !c.is_ascii() && !hides;
    }
    shown
}

pub fn span(text: impl AsRef<str>, style: Style) -> Span<'static> {
    Span::styled(safe(text.as_ref()).into_owned(), style)
}

pub fn plain(text: impl AsRef<str>) -> Span<'static> {
    span(text, Style::new())
}

pub fn cells(spans: &[Span<'_>]) -> usize {
    spans.iter().map(|span| span.content.width()).sum()
}

/// Adds to the last span if that has the same style.
pub fn append(spans: &mut Vec<Span<'static>>, text: &str, style: Style) {
    match spans.last_mut() {
        Some(last) if last.style == style => last.content.to_mut().push_str(text),
        _ => spans.push(Span::styled(text.to_owned(), style)),
    }
}

fn graphemes<'a>(spans: &'a [Span<'_>]) -> impl Iterator<Item = (&'a str, Style)> {
    spans.iter().flat_map(|span| span.content.graphemes(true).map(|it| (it, span.style)))
}

/// One row of at most `width` cells, which ends in `…` if something was left off.
pub fn clip(spans: Vec<Span<'static>>, width: usize) -> Row {
    if cells(&spans) <= width {
        return Line::from(spans);
    }
    let (mut kept, mut used) = (Vec::new(), 0);
    for (grapheme, style) in graphemes(&spans).take_while(|_| width > 0) {
        used += grapheme.width();
        append(&mut kept, if used < width { grapheme } else { "…" }, style);
        if used >= width {
            break;
        }
    }
    Line::from(kept)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Break {
    /// At a space where there is one, and the space goes.
    Words,
    /// At the edge, so that every character stays.
    Anywhere,
}

/// Rows of at most `width` cells. There is always one.
pub fn wrap(spans: &[Span<'_>], width: usize, at: Break) -> Vec<Vec<Span<'static>>> {
    let joined = |row: &[(&str, Style)]| {
        let mut spans = Vec::new();
        row.iter().for_each(|(text, style)| append(&mut spans, text, *style));
        spans
    };
    let (mut rows, mut row, mut used) = (Vec::new(), Vec::<(&str, Style)>::new(), 0);
    for (grapheme, style) in graphemes(spans) {
        let overflows = |used: usize| used > 0 && used + grapheme.width() > width;
        if overflows(used) && at == Break::Words && grapheme == " " {
            rows.push(joined(&std::mem::take(&mut row)));
            used = 0;
            continue;
        }
        while overflows(used) {
            let space = row.iter().rposition(|(text, _)| at == Break::Words && *text == " ");
            let space = space.filter(|space| row[..*space].iter().any(|(text, _)| *text != " "));
            let rest = space.map_or(Vec::new(), |space| row.split_off(space + 1));
            rows.push(joined(&row[..space.unwrap_or(row.len())]));
            used = rest.iter().map(|(text, _)| text.width()).sum();
            row = rest;
        }
        used += grapheme.width();
        row.push((grapheme, style));
    }
    if !row.is_empty() || rows.is_empty() {
        rows.push(joined(&row));
    }
    rows
}

/// `body` wrapped beside `lead`, under which the later rows are indented.
pub fn hang(lead: &[Span<'static>], body: &[Span<'_>], width: usize, at: Break) -> Vec<Row> {
    let indent = [Span::raw(" ".repeat(cells(lead)))];
    let rows = wrap(body, width.saturating_sub(cells(lead)).max(2), at).into_iter().enumerate();
    rows.map(|(n, row)| Line::from([if n == 0 { lead } else { &indent }, &row].concat())).collect()
}

/// Text of any number of lines, beside a mark.
pub fn marked(mark: Span<'static>, text: &str, style: Style, width: usize, at: Break) -> Vec<Row> {
    let indent = Span::raw(" ".repeat(mark.content.width()));
    let leads = std::iter::once(mark).chain(std::iter::repeat(indent));
    let rows = |(line, lead)| hang(&[lead], &[span(line, style)], width, at);
    text.lines().zip(leads).flat_map(rows).collect()
}

/// "7s", "2m 05s".
pub fn duration(seconds: f64) -> String {
    match seconds as u64 {
        whole @ ..60 => format!("{whole}s"),
        whole => format!("{}m {:02}s", whole / 60, whole % 60),
    }
}

/// "950", "1.2k", "3.4M".
pub fn amount(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        1000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}
