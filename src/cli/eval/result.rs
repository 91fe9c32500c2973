//! An eval's verdict, and its JSON, which has the Python edition's keys around our report.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::Splits;
use crate::cli::Failure;
use crate::eval::{Contender, Plan, Record, Task};
use crate::event::text::counted;
use crate::measure::words::listed;
use crate::measure::{Report, Status, Summary, TaskRow, Variant, Verdict};

const MOST_WARNINGS: usize = 10;

pub struct Scorecard<'a> {
    plan: &'a Plan,
    pub report: Report,
}

impl<'a> Scorecard<'a> {
    pub fn new(plan: &'a Plan, records: Vec<Record>) -> Result<Self, Failure> {
        let variant = |Contender { name, reference, .. }: &Contender| {
            let trials = records.iter().filter(|it| it.variant == *name).map(|it| it.trial.clone());
            Variant { name: name.clone(), source: reference.clone(), trials: trials.collect() }
        };
        let variants = plan.contenders.iter().map(variant).collect();
        Ok(Self { plan, report: Report::of(variants, notes(plan, &records))? })
    }

    pub fn title(&self) -> String {
        let file = &self.plan.file;
        let named = ["name", "id"].iter().find_map(|key| file.metadata.get(*key)?.as_str());
        let file_name = file.path.file_name().unwrap_or_default().to_string_lossy();
        format!("Eval: {}", named.unwrap_or(&file_name))
    }

    /// Why the eval counts as failed, whatever the comparison says.
    pub fn fault(&self) -> Option<String> {
        self.report.variants.iter().find_map(fault_of)
    }

    /// A sentence for each variant that has regressed.
    pub fn regressions(&self) -> Vec<String> {
        (1..self.report.variants.len()).filter_map(|column| self.regression(column)).collect()
    }

    fn regression(&self, column: usize) -> Option<String> {
        let comparison = self.report.comparisons.get(column.checked_sub(1)?)?;
        let (variant, baseline) = (&comparison.variant, &comparison.baseline);
        let is_worse =
            matches!(comparison.effect.verdict, Verdict::Worse | Verdict::WorseOnTheseTasks);
        match self.broken_by(column).as_slice() {
            [] => is_worse.then(|| format!("{variant} is worse than {baseline}, beyond noise.")),
            tasks => Some(format!("{variant} failed what {baseline} passed: {}.", listed(tasks))),
        }
    }

    /// With several trials, a task is broken only if none of them disagrees.
    fn broken_by(&self, column: usize) -> Vec<&str> {
        let broken = self.report.tasks.iter().filter(|row| row.gain(column) == -1.0);
        broken.map(|row| row.task.as_str()).collect()
    }

    pub fn json(&self, split: Splits, folder: &Path) -> Value {
        let variants = &self.report.variants;
        let best = variants.iter().rev().max_by(|a, b| a.pass_rate.total_cmp(&b.pass_rate));
        let regressed = (1..variants.len()).filter(|column| self.regression(*column).is_some());
        let regressed: Vec<_> = regressed.map(|column| &variants[column].name).collect();
        let own = json!({
            "live": true,
            "status": if self.fault().is_none() { "passed" } else { "failed" },
            "best": best.map(|best| &best.name),
            "regressed": !regressed.is_empty(),
            "regressed_variants": regressed,
            "variants": (0..variants.len()).map(|column| self.variant(column)).collect::<Vec<_>>(),
            "folder": folder.display().to_string(),
            "report": self.report,
        });
        overlay(skipped(self.plan, split), own)
    }

    fn variant(&self, column: usize) -> Value {
        let variant = &self.report.variants[column];
        let count = |tally| variant.whole(tally).map(|total| total as u64);
        let (input, output) = (count(variant.input_tokens), count(variant.output_tokens));
        let rows = &self.report.tasks;
        let task = |task: &Task| {
            let row = rows.binary_search_by(|row| row.task.cmp(&task.id)).ok()?;
            Some(task_result(task, &rows[row], column))
        };
        json!({
            "harness": variant.name,
            "spec": variant.source,
            "status": if fault_of(variant).is_none() { "passed" } else { "error" },
            "score": variant.pass_rate,
            "passed": variant.passed,
            "failed": variant.failed,
            "errors": variant.crashed,
            "skipped": 0,
            "delta_vs_baseline": variant.pass_rate - self.report.variants[0].pass_rate,
            "regressed": self.regression(column).is_some(),
            "regressions_vs_baseline": self.broken_by(column),
            "duration_seconds": variant.seconds.total,
            "tokens_in": input,
            "tokens_out": output,
            "total_tokens": input.zip(output).map(|(input, output)| input.saturating_add(output)),
            "cost_usd": variant.whole(variant.cost_usd),
            "tasks": self.plan.file.tasks.iter().filter_map(task).collect::<Vec<_>>(),
        })
    }
}

/// The result of an eval that has run nothing.
pub fn skipped(plan: &Plan, split: Splits) -> Value {
    let task = |task: &Task| {
        let reason = "pass --live to run it";
        json!({"id": task.id, "split": task.split, "status": "skipped", "score": 0.0, "reason": reason})
    };
    let tasks: Vec<_> = plan.file.tasks.iter().map(task).collect();
    let variant = |contender: &Contender| {
        json!({
            "harness": contender.name, "spec": contender.reference, "status": "passed", "score": 0.0,
            "passed": 0, "failed": 0, "errors": 0, "skipped": plan.size() / plan.contenders.len(),
            "regressed": false, "tasks": tasks,
        })
    };
    json!({
        "tasks_file": plan.request.tasks.display().to_string(),
        "task_metadata": plan.file.metadata,
        "split": split,
        "task_count": tasks.len(),
        "trials": plan.trials,
        "live": false,
        "status": "passed",
        "baseline": plan.contenders.first().map(|baseline| &baseline.name),
        "best": null,
        "regressed": false,
        "regressed_variants": [],
        "variants": plan.contenders.iter().map(variant).collect::<Vec<_>>(),
    })
}

fn overlay(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}

/// A task's status is that of its worst trial.
fn task_result(task: &Task, row: &TaskRow, column: usize) -> Value {
    let worst = row.trials[column].iter().max_by_key(|trial| trial.status);
    let status =
        worst.map(|it| if it.status == Status::Crashed { "error" } else { it.status.name() });
    json!({
        "id": task.id,
        "split": task.split,
        "status": status,
        "score": row.counts[column].rate(),
        "reason": worst.map(|trial| &trial.reason),
        "run_id": worst.map(|trial| &trial.id),
    })
}

fn fault_of(variant: &Summary) -> Option<String> {
    let (name, crashed) = (&variant.name, counted(variant.crashed, "trial"));
    match variant {
        Summary { crashed: 1.., .. } => {
            Some(format!("{crashed} of {name} crashed. --resume runs crashed trials again."))
        }
        Summary { passed: 0, .. } => Some(format!("{name} passed no task.")),
        _ => None,
    }
}

fn notes(plan: &Plan, records: &[Record]) -> Vec<String> {
    let mut notes = Vec::new();
    for Contender { name, .. } in &plan.contenders {
        let denied: usize =
            records.iter().filter(|it| it.variant == *name).map(|it| it.denied).sum();
        if denied > 0 {
            notes.push(format!(
                "{name} had {} denied, since there is nobody to ask. With --approval-profile \
                 sandboxed, edits and sandboxed commands need no yes.",
                counted(denied, "call")
            ));
        }
    }
    let trivial =
        listed(plan.file.tasks.iter().filter(|task| task.is_trivial()).map(|task| &task.id));
    if !trivial.is_empty() {
        notes.push(format!("Any answer passes these tasks, which have no check: {trivial}."));
    }
    let of_specs: Vec<_> = plan.contenders.iter().flat_map(|it| &it.loaded.warnings).collect();
    let warnings =
        records.iter().flat_map(|it| it.warnings.iter().map(move |text| (&it.variant, text)));
    let warnings: BTreeSet<_> = warnings.filter(|(_, text)| !of_specs.contains(text)).collect();
    notes.extend(warnings.iter().take(MOST_WARNINGS).map(|(name, text)| format!("{name}: {text}")));
    notes
}
