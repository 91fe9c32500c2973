//! Variants side by side, on the tasks that all of them have.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::words::listed;
use super::{Count, Effect, Status, Trial, Variant};
use crate::event::text::counted;

#[derive(Debug, Serialize)]
pub struct Report {
    /// The baseline comes first.
    pub variants: Vec<Summary>,
    /// Each later variant against the baseline.
    pub comparisons: Vec<Comparison>,
    pub tasks: Vec<TaskRow>,
    /// What a reader must know before trusting the figures.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Summary {
    pub name: String,
    pub source: String,
    pub models: BTreeSet<String>,
    /// The mean of the tasks' rates, so that each task weighs the same.
    pub pass_rate: f64,
    pub trials: usize,
    pub passed: usize,
    pub failed: usize,
    pub crashed: usize,
    /// Counted as passed or failed too.
    pub timed_out: usize,
    pub input_tokens: Tally,
    pub cached_tokens: Tally,
    pub output_tokens: Tally,
    pub cost_usd: Tally,
    pub seconds: Tally,
}

/// A sum over the trials that report the figure. Unknown is never taken for zero.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Tally {
    pub total: Option<f64>,
    pub mean: Option<f64>,
    pub reported_by: usize,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub baseline: String,
    pub variant: String,
    #[serde(flatten)]
    pub effect: Effect,
    /// The tasks on which the variant passes more often, less often, and how many are left.
    pub won: Vec<String>,
    pub lost: Vec<String>,
    pub tied: usize,
    pub has_crashes: bool,
    /// As if crashed trials had never run. `None` if there are none, or nothing else.
    pub without_crashes: Option<Effect>,
}

#[derive(Debug, Serialize)]
pub struct TaskRow {
    pub task: String,
    /// In the order of the variants.
    pub counts: Vec<Count>,
    pub trials: Vec<Vec<Trial>>,
}

#[derive(Debug, thiserror::Error)]
#[error("There is no task that all of them ran, so nothing can be paired.\n{}", .0.join("\n"))]
pub struct NoCommonTask(Vec<String>);

impl Report {
    pub fn of(mut variants: Vec<Variant>, mut notes: Vec<String>) -> Result<Self, NoCommonTask> {
        let mut by_task: BTreeMap<String, Vec<Vec<Trial>>> = BTreeMap::new();
        let width = variants.len();
        for (column, variant) in variants.iter_mut().enumerate() {
            for trial in std::mem::take(&mut variant.trials) {
                let row = by_task.entry(trial.task.clone());
                row.or_insert_with(|| vec![Vec::new(); width])[column].push(trial);
            }
        }
        let (paired, unpaired): (Vec<_>, Vec<_>) =
            by_task.into_iter().partition(|(_, row)| row.iter().all(|cell| !cell.is_empty()));
        let tasks_of = |column: usize, present: bool| -> Vec<&String> {
            let rows = unpaired.iter().filter(|(_, row)| row[column].is_empty() != present);
            rows.map(|(task, _)| task).collect()
        };
        let columns = variants.iter().enumerate();
        if paired.is_empty() {
            let has =
                |(n, it): (_, &Variant)| format!("  {}: {}", it.name, listed(tasks_of(n, true)));
            return Err(NoCommonTask(columns.map(has).collect()));
        }
        for (column, variant) in columns {
            let absent = tasks_of(column, false);
            if !absent.is_empty() {
                let (name, count) = (&variant.name, counted(absent.len(), "task"));
                notes
                    .push(format!("Left out {count} that {name} did not run: {}.", listed(absent)));
            }
        }
        let tasks: Vec<_> = paired.into_iter().map(TaskRow::of).collect();
        let summary = |(column, variant)| Summary::of(variant, column, &tasks);
        let variants: Vec<_> = variants.into_iter().enumerate().map(summary).collect();
        let comparisons = (1..width).filter_map(|n| Comparison::of(&variants, n, &tasks)).collect();
        notes.extend(caveats(&variants, &tasks));
        Ok(Self { variants, comparisons, tasks, notes })
    }

    /// The tasks on which the variants differ, the largest gain first and the largest loss last.
    pub fn flipped(&self) -> Vec<&TaskRow> {
        let mut rows: Vec<_> = self.tasks.iter().filter(|row| row.has_flipped()).collect();
        rows.sort_by(|a, b| b.mean_gain().total_cmp(&a.mean_gain()));
        rows
    }

    /// One variant's crashed trials, by their reason.
    pub fn crashes(&self, column: usize) -> BTreeMap<&str, Vec<&Trial>> {
        let mut by_reason: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        let trials = self.tasks.iter().flat_map(|row| &row.trials[column]);
        for trial in trials.filter(|trial| trial.status == Status::Crashed) {
            by_reason.entry(&trial.reason).or_default().push(trial);
        }
        by_reason
    }
}

impl TaskRow {
    fn of((task, trials): (String, Vec<Vec<Trial>>)) -> Self {
        Self { task, counts: trials.iter().map(|cell| count(cell.iter())).collect(), trials }
    }

    /// A variant's pass rate less the baseline's.
    pub fn gain(&self, column: usize) -> f64 {
        self.counts[column].rate() - self.counts[0].rate()
    }

    pub fn has_flipped(&self) -> bool {
        (1..self.counts.len()).any(|column| self.gain(column) != 0.0)
    }

    fn mean_gain(&self) -> f64 {
        let width = self.counts.len();
        (1..width).map(|column| self.gain(column)).sum::<f64>() / width as f64
    }
}

fn count<'a>(trials: impl Iterator<Item = &'a Trial>) -> Count {
    trials.fold(Count { passed: 0, trials: 0 }, |count, trial| Count {
        passed: count.passed + u32::from(trial.status == Status::Passed),
        trials: count.trials + 1,
    })
}

impl Summary {
    fn of(variant: Variant, column: usize, tasks: &[TaskRow]) -> Self {
        let trials = || tasks.iter().flat_map(|row| &row.trials[column]);
        let with = |status| trials().filter(|trial| trial.status == status).count();
        let tokens =
            |of: fn(&Trial) -> Option<u64>| Tally::of(trials().filter_map(of).map(|n| n as f64));
        let rates = tasks.iter().map(|row| row.counts[column].rate());
        Self {
            name: variant.name,
            source: variant.source,
            models: trials().filter_map(|trial| trial.model.clone()).collect(),
            pass_rate: rates.sum::<f64>() / tasks.len() as f64,
            trials: trials().count(),
            passed: with(Status::Passed),
            failed: with(Status::Failed),
            crashed: with(Status::Crashed),
            timed_out: trials().filter(|trial| trial.timed_out).count(),
            input_tokens: tokens(|trial| trial.input_tokens),
            cached_tokens: tokens(|trial| trial.cached_tokens),
            output_tokens: tokens(|trial| trial.output_tokens),
            cost_usd: Tally::of(trials().filter_map(|trial| trial.cost_usd)),
            seconds: Tally::of(trials().filter_map(|trial| trial.seconds)),
        }
    }

    /// `None` unless every trial reports the figure: a part would pass for the whole.
    pub fn whole(&self, tally: Tally) -> Option<f64> {
        tally.total.filter(|_| tally.reported_by == self.trials)
    }
}

impl Tally {
    fn of(values: impl Iterator<Item = f64>) -> Self {
        let (sum, reported_by) = values.fold((0.0, 0), |(sum, n), value| (sum + value, n + 1));
        let total = (reported_by > 0).then_some(sum);
        Self { total, mean: total.map(|total| total / reported_by as f64), reported_by }
    }
}

impl Comparison {
    fn of(variants: &[Summary], column: usize, tasks: &[TaskRow]) -> Option<Self> {
        let pairs: Vec<_> = tasks.iter().map(|row| [row.counts[0], row.counts[column]]).collect();
        let graded = |cell: &[Trial]| count(cell.iter().filter(|it| it.status != Status::Crashed));
        let has_crashes = variants[0].crashed + variants[column].crashed > 0;
        let without_crashes = has_crashes.then(|| {
            let pairs = tasks.iter().map(|row| [0, column].map(|n| graded(&row.trials[n])));
            Effect::of(&pairs.filter(|[a, b]| a.trials > 0 && b.trials > 0).collect::<Vec<_>>())
        });
        let named = |wanted: fn(f64) -> bool| -> Vec<_> {
            let rows = tasks.iter().filter(|row| wanted(row.gain(column)));
            rows.map(|row| row.task.clone()).collect()
        };
        let (won, lost) = (named(|gain| gain > 0.0), named(|gain| gain < 0.0));
        Some(Self {
            baseline: variants[0].name.clone(),
            variant: variants[column].name.clone(),
            effect: Effect::of(&pairs)?,
            tied: tasks.len() - won.len() - lost.len(),
            won,
            lost,
            has_crashes,
            without_crashes: without_crashes.flatten(),
        })
    }
}

fn caveats(variants: &[Summary], tasks: &[TaskRow]) -> Vec<String> {
    let mut notes = Vec::new();
    let models: BTreeSet<_> = variants.iter().flat_map(|variant| &variant.models).collect();
    if models.len() > 1 {
        let models = listed(models);
        notes.push(format!(
            "The models differ, so this is not the harness's effect alone: {models}."
        ));
    }
    let trials = || tasks.iter().flat_map(|row| &row.counts).map(|count| count.trials);
    if let Some((least, most)) = trials().min().zip(trials().max()).filter(|(a, b)| a != b) {
        notes.push(format!("Tasks have from {least} to {most} trials. Each task weighs the same."));
    }
    for Summary { name, trials, input_tokens, cost_usd, .. } in variants {
        for (what, known) in
            [("tokens", input_tokens.reported_by), ("a cost", cost_usd.reported_by)]
        {
            if (1..*trials).contains(&known) {
                notes.push(format!("Only {known} of the {trials} trials of {name} report {what}."));
            }
        }
    }
    if variants.len() > 2 {
        let count = variants.len() - 1;
        notes
            .push(format!("Each of the {count} comparisons has its own 5% risk of a false alarm."));
    }
    notes
}
