//! `harness eval`: its flags and its progress.

mod result;

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use result::Scorecard;
use tokio_util::sync::CancellationToken;

use super::run::INTERRUPTED;
use super::scoreboard::ReportArgs;
use super::{Failure, Outcome, print_json, print_table, say, signal, tell, warn};
use crate::config::Env;
use crate::eval::{Conditions, Ledger, Plan, Record, Request, Runner, Split, Start};
use crate::event::text::{counted, one_line};
use crate::measure::html;
use crate::measure::words::time;
use crate::model::Pins;
use crate::spec::{Profile, SandboxMode};

const BAR: &str = "{wide_bar} {pos}/{len}, {eta} left";
const REGRESSED: u8 = 2;

#[derive(Clone, Copy, ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
enum Splits {
    All,
    HeldIn,
    HeldOut,
}

#[derive(Args)]
pub struct EvalArgs {
    /// The task file
    #[arg(long, value_name = "FILE")]
    tasks: PathBuf,
    /// A spec file, or template:NAME. The first is the baseline
    #[arg(long, value_name = "FILE")]
    spec: Vec<String>,
    /// One more spec to compare with the baseline
    #[arg(long, value_name = "FILE")]
    variant: Vec<String>,
    /// Run the tasks. Without it, they are only checked and listed
    #[arg(long)]
    live: bool,
    /// How often each spec tries each task
    #[arg(long, short = 'k', value_name = "N", default_value = "1")]
    trials: NonZeroU32,
    /// How many trials run at once
    #[arg(long, short, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Which tasks to run
    #[arg(long, value_enum, default_value = "all")]
    split: Splits,
    /// Overrides every spec's provider
    #[arg(long)]
    provider: Option<String>,
    /// PROVIDER/MODEL, or a bare model id. Overrides every spec's
    #[arg(long, short)]
    model: Option<String>,
    /// The model that grades by a rubric [default: --model]
    #[arg(long, value_name = "MODEL")]
    judge_model: Option<String>,
    /// Overrides every spec's. What would ask is denied, so tasks that edit need `sandboxed`
    #[arg(long, visible_alias = "approval-mode", value_name = "PROFILE")]
    approval_profile: Option<Profile>,
    /// Overrides every spec's execution_policy.sandbox. With `none`, checks are unconfined too
    #[arg(long)]
    sandbox: Option<SandboxMode>,
    /// The Python edition's flag. It must be every spec's own backend
    #[arg(long, hide = true)]
    runtime: Option<String>,
    /// What is copied for a task with no `workspace` [default: the current folder]
    #[arg(long, value_name = "DIR")]
    working_dir: Option<PathBuf>,
    /// Where results and session logs are kept [default: evals in your state folder]
    #[arg(long, short, alias = "recovery-store", value_name = "DIR")]
    output: Option<PathBuf>,
    /// Go on with the last eval even if it finished: run its crashed trials again, or add more
    #[arg(long)]
    resume: bool,
    /// Start anew even if the last eval was interrupted
    #[arg(long, conflicts_with = "resume")]
    restart: bool,
    /// Do not exit with 2 when a variant regresses
    #[arg(long)]
    allow_regressions: bool,
    #[command(flatten)]
    report: ReportArgs,
}

impl EvalArgs {
    fn plan(&self, env: &Arc<Env>) -> Result<Plan, Failure> {
        let model = Pins::for_run(self.provider.as_deref(), self.model.as_deref(), env);
        let judge = self.judge_model.as_deref().map(|judge| Pins::for_run(None, Some(judge), env));
        let judge = judge.unwrap_or_else(|| model.clone());
        let request = Request {
            tasks: self.tasks.clone(),
            specs: [&self.spec[..], &self.variant].concat(),
            split: match self.split {
                Splits::All => None,
                Splits::HeldIn => Some(Split::HeldIn),
                Splits::HeldOut => Some(Split::HeldOut),
            },
            working_dir: self.working_dir.clone(),
            conditions: Conditions {
                model,
                judge,
                profile: self.approval_profile,
                sandbox: self.sandbox,
            },
        };
        let plan = Plan::new(request, self.trials, env.clone())?;
        let mut specs = plan.contenders.iter().map(|contender| &contender.loaded.spec);
        match specs.find(|spec| self.runtime.as_ref().is_some_and(|it| *it != spec.runtime.backend))
        {
            None => Ok(plan),
            Some(spec) => Err(Failure::new(format!(
                "--runtime: {} runs on `{}`. To measure another, set runtime.backend in a variant.",
                spec.name, spec.runtime.backend
            ))),
        }
    }

    fn start(&self) -> Start {
        match (self.resume, self.restart) {
            (true, _) => Start::Resume,
            (_, true) => Start::Restart,
            _ => Start::Unfinished,
        }
    }
}

pub async fn run(args: EvalArgs, env: Arc<Env>) -> Outcome {
    args.report.check()?;
    let plan = args.plan(&env)?;
    let of_specs = plan.contenders.iter().flat_map(|contender| &contender.loaded.warnings);
    plan.file.warnings.iter().chain(of_specs).for_each(warn);
    if !args.live {
        return preview(&args, &plan);
    }
    let root = args.output.clone().or_else(|| Some(env.state_dir()?.join("evals")));
    let root = root.ok_or_else(|| {
        Failure::new("There is no home folder for the results. Pass --output DIR.")
    })?;
    let mut ledger = Ledger::open(&root, &plan, args.start())?;
    let runner = Runner::new(&plan, &ledger, args.report.html.as_deref()).await?;
    let records = run_trials(runner, &plan, &mut ledger, args.jobs).await?;
    if records.len() < plan.size() {
        let (done, all) = (records.len(), plan.size());
        tell(format_args!(
            "Interrupted after {done} of {all} trials. Run the same command to go on."
        ));
        return Ok(INTERRUPTED.into());
    }
    let card = Scorecard::new(&plan, records)?;
    let (title, json) = (card.title(), card.json(args.split, &ledger.folder));
    ledger.finish(&json, &html::page(&title, &card.report))?;
    args.report.deliver(&title, &card.report, &json)?;
    tell(format_args!("The report and each trial's log are in {}", ledger.folder.display()));
    let regressions = if args.allow_regressions { Vec::new() } else { card.regressions() };
    regressions
        .iter()
        .for_each(|it| tell(format_args!("regression: {it} --allow-regressions accepts that.")));
    match card.fault() {
        Some(fault) => Err(Failure::new(fault)),
        None if regressions.is_empty() => Ok(ExitCode::SUCCESS),
        None => Ok(REGRESSED.into()),
    }
}

fn preview(args: &EvalArgs, plan: &Plan) -> Outcome {
    if args.report.json {
        print_json(&result::skipped(plan, args.split))?;
    } else {
        let tasks = plan.file.tasks.iter().map(|task| [task.id.clone(), task.grading()]);
        print_table(["TASK", "PASSES IF"], tasks)?;
        say("")?;
        print_table(
            ["SPEC", "FROM"],
            plan.contenders.iter().map(|it| [it.name.clone(), it.reference.clone()]),
        )?;
    }
    tell(format_args!("Skipped {}. Pass --live to run them.", counted(plan.size(), "trial")));
    Ok(ExitCode::SUCCESS)
}

/// Each trial is a line on stderr. The bar is drawn only on a terminal.
async fn run_trials(
    runner: Runner<'_>,
    plan: &Plan,
    ledger: &mut Ledger,
    at_once: NonZeroUsize,
) -> Result<Vec<Record>, Failure> {
    let ((mut done, stale), all) = (runner.resumed(ledger), plan.size());
    if done + stale > 0 {
        tell(format_args!("Resuming with {done} of {all} trials done. --restart starts anew."));
    }
    if stale > 0 {
        let stale = counted(stale, "earlier result");
        tell(format_args!(
            "Set aside {stale}: a crash, or a task, spec or workspace that has changed."
        ));
    }
    let bar = ProgressBar::new(all as u64)
        .with_style(ProgressStyle::with_template(BAR)?)
        .with_position(done as u64);
    bar.reset_eta();
    bar.tick();
    let (stop, cancel) = (signal::stop()?, CancellationToken::new());
    let on_signal = cancel.clone();
    tokio::spawn(async move {
        stop.await;
        on_signal.cancel();
    });
    let show = |Record { variant, trial, .. }: &Record| {
        done += 1;
        let (task, variant) = (one_line(&trial.task, 60), one_line(variant, 60));
        let (time, ending) = (time(trial.seconds.unwrap_or_default()), trial.ending());
        bar.suspend(|| tell(format_args!("[{done}/{all}] {task}, {variant}, {time}: {ending}")));
        bar.inc(1);
    };
    let records = runner.run(ledger, at_once, &cancel, show).await;
    bar.finish_and_clear();
    Ok(records?)
}
