//! How a command prints and fails.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::event::text::printable;

pub type Outcome = Result<ExitCode, Failure>;

/// Why a command failed. It goes to stderr, with exit code 1.
#[derive(Debug)]
pub enum Failure {
    Message(String),
    /// The reader left, as `head` does; there is nobody to tell.
    ClosedPipe,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self::Message(message.into())
    }

    pub(super) fn report(self) -> ExitCode {
        if let Self::Message(message) = self {
            tell(format_args!("error: {message}"));
        }
        ExitCode::FAILURE
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Message(error.to_string())
    }
}

/// A line on stdout, in which escape codes stay text.
pub fn say(line: impl Display) -> Result<(), Failure> {
    print_exact(&format!("{}\n", printable(&line.to_string())))
}

/// A line on stderr, in which escape codes stay text.
pub fn tell(line: impl Display) {
    // With stderr gone there is no place left to report to.
    writeln!(io::stderr(), "{}", printable(&line.to_string())).ok();
}

pub fn warn(line: impl Display) {
    tell(format_args!("warning: {line}"));
}

pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    print_exact(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Writes to stdout as it is.
pub fn print_exact(text: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Failure::ClosedPipe),
        written => Ok(written?),
    }
}

/// Rows in aligned columns, each cell on one line.
pub fn print_table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<(), Failure> {
    print_rows(std::iter::once(header.map(String::from)).chain(rows).map(Vec::from))
}

/// As [`print_table`], where the number of columns varies.
pub fn print_rows(rows: impl IntoIterator<Item = Vec<String>>) -> Result<(), Failure> {
    let flat = |cell: &String| crate::event::text::one_line(cell, usize::MAX);
    let rows: Vec<Vec<_>> = rows.into_iter().map(|row| row.iter().map(flat).collect()).collect();
    let width = |n| rows.iter().filter_map(|row| row.get(n)).map(|it: &String| it.width()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.width()));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    print_exact(&rows.iter().map(line).collect::<String>())
}
