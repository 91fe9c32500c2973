//! A report as one page that needs no script, no network and no other file.

mod markup;
mod plot;

use std::path::Path;

use markup::{Html, html};
use plot::Axis;

use super::words::{self, USAGE, listed, percent, points};
use super::{Comparison, Report, Status, Summary, TaskRow, Trial, Verdict};
use crate::event::text::{counted, dollars};
use crate::spec::document::read_head;

const STYLE: &str = include_str!("style.css");
/// How every page starts.
const OPENING: &str = "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
    <meta name=\"generator\" content=\"SuperQode\">\n";
/// More tied tasks than this are folded away.
const MOST_TIED_SHOWN: usize = 20;

pub fn page(title: &str, report: &Report) -> String {
    let axis = Axis::holding(&report.comparisons);
    let page = html!(
        r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"#
        "\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<title>{0}</title>\n<style>\n{1}</style></head>\n<body><main>\n"
        "<header><h1>{0}</h1><p>{2}</p></header>\n{3}{4}{5}{6}{7}{8}</main></body></html>\n",
        title,
        Html(STYLE.into()),
        report.extent(),
        notes(&report.notes),
        all(&report.comparisons, |it| comparison(it, &axis)),
        scoreboard(report),
        crashes(report),
        tasks(report),
        method(report),
    );
    format!("{OPENING}{}", page.0)
}

/// Whether [`page`] made this file.
pub fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "html" || it == "htm")
        && read_head(path, OPENING.len()).is_ok_and(|head| head == OPENING.as_bytes())
}

fn all<T>(items: impl IntoIterator<Item = T>, each: impl FnMut(T) -> Html) -> Html {
    items.into_iter().map(each).collect()
}

fn notes(notes: &[String]) -> Html {
    let list = || html!("<ul class=\"notes\">{}</ul>\n", all(notes, |it| html!("<li>{}</li>", it)));
    if notes.is_empty() { Html::default() } else { list() }
}

fn comparison(comparison: &Comparison, axis: &Axis) -> Html {
    let Comparison { baseline, variant, effect, .. } = comparison;
    let tone = match effect.verdict {
        Verdict::Better | Verdict::BetterOnTheseTasks => "gain",
        Verdict::Worse | Verdict::WorseOnTheseTasks => "loss",
        Verdict::WithinNoise => "noise",
    };
    html!(
        r#"<section class="card {}"><h2>{} <span>against</span> {}</h2><div class="halves"><div>"#
        r#"<p class="headline"><b>{}</b> points <strong>{}</strong></p><p>{}</p><p>{}</p></div>{}</div>"#
        "<ul>{}</ul></section>\n",
        tone,
        variant,
        baseline,
        points(effect.difference),
        effect.verdict.label(),
        effect.evidence(),
        comparison.explanation(),
        axis.difference(effect),
        all(comparison.details(), |line| html!("<li>{}</li>", line)),
    )
}

fn scoreboard(report: &Report) -> Html {
    let row = |variant: &Summary| {
        let counts = [variant.passed, variant.failed, variant.crashed, variant.timed_out];
        html!(
            "<tr><th scope=\"row\" title=\"{}\">{}<small>{}</small></th>"
            "<td class=\"rate\"><b>{}</b>{}</td>{}{}</tr>\n",
            variant.source,
            variant.name,
            listed(&variant.models),
            percent(variant.pass_rate),
            plot::outcomes(variant),
            all(counts, |count| html!("<td>{}</td>", count)),
            all(variant.usage(), |figure| html!("<td>{}</td>", figure)),
        )
    };
    html!(
        r#"<section><h2>Results</h2><div class="wide"><table class="scores"><thead>"#
        r#"<tr class="groups"><td colspan="2"></td><th colspan="4"><span>Trials</span></th>"#
        r#"<th colspan="4"><span>Mean per trial</span></th><td></td></tr>"#
        r#"<tr><td></td><th class="rate">Pass rate</th><th><i class="key passed"></i>Passed</th>"#
        r#"<th><i class="key failed"></i>Failed</th><th><i class="key crashed"></i>Crashed</th>"#
        "<th>Timed out</th>{}</tr></thead>\n<tbody>{}</tbody></table></div></section>\n",
        all(USAGE, |heading| html!("<th>{}</th>", heading)),
        all(&report.variants, row),
    )
}

fn crashes(report: &Report) -> Html {
    let of_variant = |(column, variant): (usize, &Summary)| {
        all(report.crashes(column), |(reason, trials)| {
            let (count, tasks) = (counted(trials.len(), "trial"), words::tasks_of(&trials));
            html!("<li><b>{}</b>, {}: {}<small>{}</small></li>", variant.name, count, reason, tasks)
        })
    };
    let items = all(report.variants.iter().enumerate(), of_variant);
    match items.0.is_empty() {
        true => items,
        false => html!("<section><h2>Crashes</h2><ul class=\"crashes\">{}</ul></section>\n", items),
    }
}

fn tasks(report: &Report) -> Html {
    let flipped = report.flipped();
    let tied: Vec<_> = report.tasks.iter().filter(|row| !row.has_flipped()).collect();
    let tied_heading = if report.comparisons.is_empty() { "Tasks" } else { "Tasks that tied" };
    let group = |heading: &str, rows: &[&TaskRow], is_open: bool| match rows.len() {
        0 => Html::default(),
        count => html!(
            r#"<details class="tasks"{}><summary><h2>{} <span>{}</span></h2></summary>"#
            r#"<div class="wide"><div style="--variants: {}"><div class="row heading"><span></span>{}</div>"#
            "\n{}</div></div></details>\n",
            if is_open { " open" } else { "" },
            heading,
            count,
            report.variants.len(),
            all(&report.variants, |variant| html!("<span>{}</span>", variant.name)),
            all(rows, |row| task(row, &report.variants)),
        ),
    };
    let shows_tied = flipped.is_empty() || tied.len() <= MOST_TIED_SHOWN;
    html!(
        "{}{}",
        group("Tasks that flipped", &flipped, true),
        group(tied_heading, &tied, shows_tied)
    )
}

/// A line of marks, which opens to the trials.
fn task(row: &TaskRow, variants: &[Summary]) -> Html {
    let cell = |column: usize| {
        let mut statuses: Vec<_> = row.trials[column].iter().map(|trial| trial.status).collect();
        statuses.sort();
        let change = match row.gain(column) * 100.0 {
            0.0 => Html::default(),
            gain => {
                let tone = if gain > 0.0 { "gain" } else { "loss" };
                html!(r#" <b class="{}">{}</b>"#, tone, format!("{gain:+.0}"))
            }
        };
        html!("<span>{} <em>{}</em>{}</span>", all(statuses, mark), row.counts[column], change)
    };
    let trials = |(variant, trials): (&Summary, &Vec<Trial>)| {
        html!("<div><h3>{}</h3><ul>{}</ul></div>", variant.name, all(trials, trial))
    };
    html!(
        "<details><summary class=\"row\"><span>{}</span>{}</summary><div class=\"trials\">{}</div></details>\n",
        row.task,
        all(0..variants.len(), cell),
        all(variants.iter().zip(&row.trials), trials),
    )
}

/// The sign says what the colour does, for those who cannot tell the colours apart.
fn mark(status: Status) -> Html {
    let sign = match status {
        Status::Passed => '✓',
        Status::Failed => '×',
        Status::Crashed => '!',
    };
    html!(r#"<i class="mark {0}" title="{0}">{1}</i>"#, status.name(), sign)
}

fn trial(trial: &Trial) -> Html {
    let facts = [
        trial.seconds.map(words::time),
        trial.tokens().map(|count| format!("{} tokens", words::tokens(count as f64))),
        trial.cost_usd.map(dollars),
        Some(trial.id.clone()).filter(|id| !id.is_empty()),
    ];
    let mut texts = vec![("Answer", &trial.answer), ("Output of the check", &trial.check_output)];
    texts.retain(|(_, text)| !text.is_empty());
    html!(
        "<li>{} {}<small>{}</small>{}</li>",
        mark(trial.status),
        trial.ending(),
        facts.into_iter().flatten().collect::<Vec<_>>().join(" · "),
        all(texts, |(what, text)| html!("<h4>{}</h4><pre>{}</pre>", what, text)),
    )
}

fn method(report: &Report) -> Html {
    let pairing = match report.comparisons.is_empty() {
        true => "",
        false => {
            "A difference is paired by task, in percentage points. Its interval is Student's, over \
             the tasks, or an exact bound if they all agree. Its p-value is from a sign-flip test. \
             It counts as beyond noise when the interval excludes 0 and p is at most 0.05. "
        }
    };
    html!(
        "<footer><p>A pass rate is the mean of the tasks' rates, and a crashed trial does not pass. "
        "{}Open a task to see its trials.</p><p>Made by SuperQode {}.</p></footer>\n",
        pairing,
        env!("CARGO_PKG_VERSION"),
    )
}
