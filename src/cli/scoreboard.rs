//! A report on the terminal, as JSON or as a page, for `harness compare` and `harness eval`.

use std::fs;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::output::print_rows;
use super::{Failure, print_json, say, tell};
use crate::event::text::{counted, one_line};
use crate::measure::words::{USAGE, percent, points, tasks_of};
use crate::measure::{Report, Summary, TaskRow, html};

const NAME_CHARS: usize = 60;
const MOST_CRASH_REASONS: usize = 5;

#[derive(Args)]
pub struct ReportArgs {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Also write the report as one self-contained page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

impl ReportArgs {
    /// Before the work, so that none is done for a page that has nowhere to go.
    pub fn check(&self) -> Result<(), Failure> {
        let Some(path) = &self.html else { return Ok(()) };
        let fault = match std::path::absolute(path)?.parent() {
            _ if path.is_dir() => "is a folder. Name the page to write, such as report.html",
            Some(folder) if !folder.is_dir() => "is in a folder that does not exist",
            _ => return Ok(()),
        };
        Err(Failure::new(format!("--html: {} {fault}.", path.display())))
    }

    pub fn deliver(
        &self,
        title: &str,
        report: &Report,
        json: &impl Serialize,
    ) -> Result<(), Failure> {
        // First, so that a reader who leaves early, as `head` does, costs no page.
        let written =
            self.html.as_ref().map(|path| (path, fs::write(path, html::page(title, report))));
        if self.json { print_json(json) } else { print(report) }?;
        report
            .notes
            .iter()
            .for_each(|note| tell(format_args!("note: {}", one_line(note, usize::MAX))));
        match written {
            Some((path, Err(error))) => Err(Failure::new(format!("{}: {error}", path.display()))),
            Some((path, Ok(()))) => {
                tell(format_args!("Wrote {}", path.display()));
                Ok(())
            }
            None => Ok(()),
        }
    }
}

fn print(report: &Report) -> Result<(), Failure> {
    say(format_args!("{}. Tokens, time and cost are means per trial.\n", report.extent()))?;
    let headings = ["Name", "Pass rate", "Passed", "Failed", "Crashed", "Timed out"];
    let headings = headings.iter().chain(&USAGE).map(|heading| heading.to_uppercase()).collect();
    print_rows(std::iter::once(headings).chain(report.variants.iter().map(scores)))?;
    for comparison in &report.comparisons {
        let (variant, baseline) = (name(&comparison.variant), name(&comparison.baseline));
        let (effect, points) = (&comparison.effect, points(comparison.effect.difference));
        say(format_args!(
            "\n{variant} against {baseline}: {points} points ({})",
            effect.evidence()
        ))?;
        say(format_args!("  {}. {}", effect.verdict.label(), comparison.explanation()))?;
        comparison.details().iter().try_for_each(|line| say(format_args!("  {line}")))?;
    }
    match report.comparisons.is_empty() {
        true => print_tasks("TASK", report.tasks.iter().collect(), report)?,
        false => print_tasks("FLIPPED", report.flipped(), report)?,
    }
    (0..report.variants.len()).try_for_each(|column| print_crashes(report, column))
}

fn name(text: &str) -> String {
    one_line(text, NAME_CHARS)
}

fn scores(variant: &Summary) -> Vec<String> {
    let counts = [variant.passed, variant.failed, variant.crashed, variant.timed_out];
    let cells = [name(&variant.name), percent(variant.pass_rate)].into_iter();
    cells.chain(counts.map(|count| count.to_string())).chain(variant.usage()).collect()
}

fn print_tasks(heading: &str, rows: Vec<&TaskRow>, report: &Report) -> Result<(), Failure> {
    if rows.is_empty() {
        return Ok(());
    }
    let cells = |row: &TaskRow| {
        let cell = |(column, count)| match row.gain(column) {
            0.0 => format!("{count}"),
            gain => format!("{count} {}", if gain > 0.0 { "won" } else { "lost" }),
        };
        std::iter::once(name(&row.task)).chain(row.counts.iter().enumerate().map(cell)).collect()
    };
    let names = report.variants.iter().map(|variant| name(&variant.name));
    let headings = std::iter::once(heading.to_owned()).chain(names).collect();
    say("")?;
    print_rows(std::iter::once(headings).chain(rows.into_iter().map(cells)))
}

fn print_crashes(report: &Report, column: usize) -> Result<(), Failure> {
    let mut crashes: Vec<_> = report.crashes(column).into_iter().collect();
    crashes.sort_by_key(|(_, trials)| std::cmp::Reverse(trials.len()));
    if !crashes.is_empty() {
        say(format_args!("\nCrashed in {}:", name(&report.variants[column].name)))?;
    }
    for (reason, trials) in crashes.iter().take(MOST_CRASH_REASONS) {
        say(format_args!("  {} ({}): {reason}", counted(trials.len(), "trial"), tasks_of(trials)))?;
    }
    match crashes.len().saturating_sub(MOST_CRASH_REASONS) {
        0 => Ok(()),
        more => say(format_args!("  and {}, which --html lists", counted(more, "other reason"))),
    }
}
