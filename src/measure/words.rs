//! Figures and verdicts in words, the same on a terminal and on a page.

use std::collections::BTreeSet;

use super::{Comparison, Count, Effect, Report, Summary, Trial, Verdict};
use crate::event::text::{counted, dollars, one_line};

const MOST_LISTED: usize = 5;
/// The fewest for which a two-sided sign test can reach 5%.
const FEWEST_DIFFERING_TASKS: usize = 6;
const UNKNOWN: &str = "-";

/// The headings of [`Summary::usage`].
pub const USAGE: [&str; 5] = ["Tokens in", "Tokens out", "Time", "Cost", "Cost per pass"];

/// The first few, and how many more there are.
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let first = names.by_ref().take(MOST_LISTED).map(|name| one_line(name.as_ref(), 80));
    let first = first.collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

pub fn tasks_of(trials: &[&Trial]) -> String {
    listed(trials.iter().map(|trial| &trial.task).collect::<BTreeSet<_>>())
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// A difference of two shares, in percentage points.
pub fn points(difference: f64) -> String {
    if difference == 0.0 { "0.0".into() } else { format!("{:+.1}", difference * 100.0) }
}

pub fn tokens(count: f64) -> String {
    match count {
        ..9_999.5 => format!("{count:.0}"),
        ..999_950.0 => format!("{:.1}k", count / 1e3),
        _ => format!("{:.2}M", count / 1e6),
    }
}

pub fn time(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.1} s"),
        _ => format!("{:.1} min", seconds / 60.0),
    }
}

fn evidence(interval: Option<[f64; 2]>, p_value: f64) -> String {
    let p = if p_value < 0.001 { "p < 0.001".into() } else { format!("p = {p_value:.3}") };
    match interval {
        Some([low, high]) => format!("95% interval {} to {}, {p}", points(low), points(high)),
        None => p,
    }
}

impl std::fmt::Display for Count {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.passed, self.trials)
    }
}

impl Trial {
    /// Such as "failed, out of time: reward 0".
    pub fn ending(&self) -> String {
        let late = if self.timed_out { ", out of time" } else { "" };
        let colon = if self.reason.is_empty() { "" } else { ": " };
        format!("{}{late}{colon}{}", self.status.name(), self.reason)
    }
}

impl Verdict {
    pub fn label(self) -> &'static str {
        match self {
            Self::Better => "Better",
            Self::Worse => "Worse",
            Self::BetterOnTheseTasks => "Better on these tasks",
            Self::WorseOnTheseTasks => "Worse on these tasks",
            Self::WithinNoise => "Within noise",
        }
    }
}

impl Effect {
    pub fn evidence(&self) -> String {
        evidence(Some(self.interval), self.p_value)
    }
}

impl Comparison {
    /// What the verdict rests on.
    pub fn explanation(&self) -> String {
        let differing = self.won.len() + self.lost.len();
        let [low, high] = self.effect.interval;
        let holds_without_crashes = self.without_crashes.as_ref().is_some_and(|graded| {
            !graded.within_noise && graded.difference * self.effect.difference > 0.0
        });
        match self.effect.verdict {
            Verdict::WithinNoise if differing == 0 => "No task tells them apart.".into(),
            Verdict::WithinNoise if differing < FEWEST_DIFFERING_TASKS => format!(
                "They differ on only {}, which chance could do{}. More tasks or trials would tell.",
                counted(differing, "task"),
                if low > 0.0 || high < 0.0 {
                    ", and on so few the interval is too narrow"
                } else {
                    ""
                }
            ),
            Verdict::WithinNoise => "Chance alone could give a difference this large.".into(),
            _ if self.has_crashes && !holds_without_crashes => {
                "The difference rests on trials that crashed. Look at their causes first.".into()
            }
            Verdict::Better | Verdict::Worse => {
                "The difference is beyond noise, and should hold on similar tasks.".into()
            }
            Verdict::BetterOnTheseTasks | Verdict::WorseOnTheseTasks => {
                "It is more than the luck of the trials, but too few tasks agree to promise it on \
                 others."
                    .into()
            }
        }
    }

    /// The figures behind the headline, a sentence each.
    pub fn details(&self) -> Vec<String> {
        let (won, lost, tied) = (self.won.len(), self.lost.len(), self.tied);
        let mut lines = vec![format!("Tasks: {won} won, {lost} lost, {tied} tied.")];
        if let Some(here) = self.effect.on_these_tasks {
            lines.push(format!("On these tasks only: {}.", evidence(here.interval, here.p_value)));
        }
        if let Some(effect) = &self.without_crashes {
            let (points, verdict) =
                (points(effect.difference), effect.verdict.label().to_lowercase());
            let evidence = effect.evidence();
            lines.push(format!("Without crashed trials: {points} points ({evidence}), {verdict}."));
        }
        lines
    }
}

impl Summary {
    /// The means per trial, and then the cost of a pass.
    pub fn usage(&self) -> [String; 5] {
        let at_least = if self.whole(self.cost_usd).is_some() { "" } else { "≥ " };
        let per_pass = self.cost_usd.total.filter(|_| self.passed > 0);
        [
            self.input_tokens.mean.map(tokens),
            self.output_tokens.mean.map(tokens),
            self.seconds.mean.map(time),
            self.cost_usd.mean.map(dollars),
            per_pass.map(|total| format!("{at_least}{}", dollars(total / self.passed as f64))),
        ]
        .map(|figure| figure.unwrap_or_else(|| UNKNOWN.into()))
    }
}

impl Report {
    /// Such as "12 tasks, 120 trials, $3.10 in all".
    pub fn extent(&self) -> String {
        let trials = self.variants.iter().map(|variant| variant.trials).sum();
        let cost: Option<f64> = self.variants.iter().map(|it| it.whole(it.cost_usd)).sum();
        let cost = cost.map(|cost| format!(", {} in all", dollars(cost))).unwrap_or_default();
        format!("{}, {}{cost}", counted(self.tasks.len(), "task"), counted(trials, "trial"))
    }
}

/// The names, with a number after each repeat.
pub fn distinct(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut taken: Vec<String> = Vec::new();
    for name in names {
        let numbered = (2..).map(|number| format!("{name} ({number})"));
        taken.extend(std::iter::once(name.clone()).chain(numbered).find(|it| !taken.contains(it)));
    }
    taken
}
